libmixtrain_a_SOURCES += \
	models/layers/layers.c models/layers/sizes.c
