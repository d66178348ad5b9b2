# Settings, models/*/*.json, need no listing.
libmixtrain_a_SOURCES += models/registry.c models/layers/layers.c \
	models/scene_encoder/config.c models/scene_encoder/elements.c models/scene_encoder/encoder.c \
	models/scene_encoder/head.c models/scene_encoder/model.c models/scene_encoder/normalizer.c \
	models/scene_encoder/plot.c models/scene_encoder/record.c models/scene_encoder/scene.c \
	models/scene_encoder/sizes.c models/scene_encoder/synthetic.c
