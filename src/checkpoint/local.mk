libmixtrain_a_SOURCES += \
	src/checkpoint/checkpoint.c src/checkpoint/folder.c src/checkpoint/start.c
