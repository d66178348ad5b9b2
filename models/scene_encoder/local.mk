libmixtrain_a_SOURCES += \
	models/scene_encoder/clock.c models/scene_encoder/column_order.c models/scene_encoder/crowd.c \
	models/scene_encoder/globe.c models/scene_encoder/head.c models/scene_encoder/model.c \
	models/scene_encoder/paths.c models/scene_encoder/table.c models/scene_encoder/tally.c \
	models/scene_encoder/tracks.c models/scene_encoder/windows.c
