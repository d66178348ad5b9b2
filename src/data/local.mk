libmixtrain_a_SOURCES += \
	src/data/buckets.c src/data/collate.c src/data/loader.c src/data/prefetch.c src/data/sample.c \
	src/data/set.c
