# Settings, models/*/*.json, need no listing.
libmixtrain_a_SOURCES += models/registry.c
libmixtrain_a_SOURCES += \
	models/layers/layers.c models/layers/sizes.c
libmixtrain_a_SOURCES += \
	models/scene/config.c models/scene/elements.c models/scene/encoder.c models/scene/motion.c \
	models/scene/normalizer.c models/scene/plot.c models/scene/reader.c models/scene/record.c \
	models/scene/scene.c models/scene/synthetic.c
libmixtrain_a_SOURCES += \
	models/scene_encoder/head.c models/scene_encoder/model.c models/scene_encoder/tracks.c \
	models/scene_encoder/windows.c
libmixtrain_a_SOURCES += \
	models/diffusion_planner/agents.c models/diffusion_planner/augment.c models/diffusion_planner/boxes.c \
	models/diffusion_planner/config.c models/diffusion_planner/denoiser.c models/diffusion_planner/files.c \
	models/diffusion_planner/graph.c models/diffusion_planner/metrics.c models/diffusion_planner/model.c \
	models/diffusion_planner/sampler.c models/diffusion_planner/smoothing.c \
	models/diffusion_planner/upstream.c
libmixtrain_a_SOURCES += \
	models/patch_mixer/arrays.c models/patch_mixer/clips.c models/patch_mixer/config.c \
	models/patch_mixer/fit.c models/patch_mixer/graph.c models/patch_mixer/model.c \
	models/patch_mixer/synthetic.c models/patch_mixer/tokens.c
libmixtrain_a_SOURCES += \
	models/token_planner/actions.c models/token_planner/graph.c models/token_planner/model.c \
	models/token_planner/vocabulary.c
