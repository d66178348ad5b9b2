libmixtrain_a_SOURCES += \
	src/train/log.c src/train/loop.c src/train/predict.c src/train/recipe.c src/train/records.c \
	src/train/resume.c src/train/run.c src/train/saver.c src/train/skips.c
