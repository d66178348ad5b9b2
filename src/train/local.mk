libmixtrain_a_SOURCES += \
	src/train/best.c src/train/charter.c src/train/criterion.c src/train/early_stopping.c src/train/history.c \
	src/train/data_wait.c src/train/introduction.c src/train/log.c src/train/loop.c src/train/masks.c \
	src/train/open.c src/train/predict.c \
	src/train/recipe.c src/train/records.c src/train/resume.c src/train/saver.c src/train/skips.c
