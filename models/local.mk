# A line for each folder. Ready settings, models/*/*.json, need no listing.
libmixtrain_a_SOURCES += models/registry.c
include models/layers/local.mk
include models/scene/local.mk
include models/scene_encoder/local.mk
include models/diffusion_planner/local.mk
include models/patch_mixer/local.mk
include models/token_planner/local.mk
include models/sequence_mixer/local.mk
