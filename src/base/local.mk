libmixtrain_a_SOURCES += \
	src/base/c_locale.c src/base/error.c src/base/figures.c src/base/logger.c src/base/memory.c \
	src/base/pool.c src/base/random.c src/base/ranks.c src/base/sort.c src/base/streaming.c src/base/system.c \
	src/base/version.c
