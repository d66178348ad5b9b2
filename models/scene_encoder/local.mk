libmixtrain_a_SOURCES += \
	models/scene_encoder/head.c models/scene_encoder/model.c models/scene_encoder/tracks.c \
	models/scene_encoder/windows.c
