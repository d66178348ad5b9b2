libmixtrain_a_SOURCES += \
	models/patch_mixer/clips.c models/patch_mixer/config.c \
	models/patch_mixer/fit.c models/patch_mixer/graph.c models/patch_mixer/memory.c models/patch_mixer/model.c \
	models/patch_mixer/clip_set.c models/patch_mixer/scale.c models/patch_mixer/synthetic.c models/patch_mixer/tokens.c
libmixtrain_a_SOURCES += \
	models/patch_mixer/clip_format.c models/patch_mixer/clip_pack.c models/patch_mixer/clip_pack_write.c \
	models/patch_mixer/image_list.c models/patch_mixer/image_set.c
libmixtrain_a_SOURCES += \
	models/patch_mixer/augment.c models/patch_mixer/classes.c models/patch_mixer/thumbnail.c models/patch_mixer/view.c
