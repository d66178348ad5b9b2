libmixtrain_a_SOURCES += \
	src/data/array_files.c src/data/array_set.c src/data/splits.c \
	src/data/buckets.c src/data/collate.c src/data/collection_set.c src/data/file_set.c src/data/files.c \
	src/data/joined_set.c src/data/list_file.c src/data/loader.c src/data/members.c src/data/mix.c \
	src/data/open.c src/data/outage.c src/data/packed_set.c src/data/prefetch.c src/data/reader_pool.c \
	src/data/sample.c src/data/sequence_set.c src/data/set.c src/data/sidecar.c src/data/synthetic_set.c \
	src/data/watch.c
