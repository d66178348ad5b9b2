libmixtrain_a_SOURCES += \
	src/model/config.c
