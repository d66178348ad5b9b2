# Settings, models/*/*.json, need no listing.
libmixtrain_a_SOURCES += models/registry.c \
	models/diffusion_planner/agents.c models/diffusion_planner/augment.c models/diffusion_planner/boxes.c \
	models/diffusion_planner/config.c models/diffusion_planner/denoiser.c models/diffusion_planner/files.c \
	models/diffusion_planner/graph.c models/diffusion_planner/metrics.c models/diffusion_planner/model.c \
	models/diffusion_planner/sampler.c models/diffusion_planner/smoothing.c \
	models/diffusion_planner/upstream.c \
	models/layers/layers.c models/layers/sizes.c \
	models/patch_mixer/arrays.c models/patch_mixer/clips.c models/patch_mixer/config.c \
	models/patch_mixer/fit.c models/patch_mixer/graph.c models/patch_mixer/model.c \
	models/patch_mixer/synthetic.c models/patch_mixer/tokens.c \
	models/scene_encoder/config.c models/scene_encoder/elements.c models/scene_encoder/encoder.c \
	models/scene_encoder/head.c models/scene_encoder/model.c models/scene_encoder/motion.c \
	models/scene_encoder/normalizer.c models/scene_encoder/plot.c models/scene_encoder/reader.c \
	models/scene_encoder/record.c models/scene_encoder/scene.c models/scene_encoder/synthetic.c \
	models/scene_encoder/tracks.c models/scene_encoder/windows.c \
	models/token_planner/actions.c models/token_planner/graph.c models/token_planner/model.c \
	models/token_planner/vocabulary.c
