libmixtrain_a_SOURCES += \
	src/format/algorithm_file.c src/format/algorithm_file.h \
	src/format/array.c src/format/array.h \
	src/format/bytes.h \
	src/format/describe.c src/format/describe.h \
	src/format/file.c src/format/file.h \
	src/format/json.c src/format/json.h \
	src/format/npy.c src/format/npy.h \
	src/format/npz.c src/format/npz.h \
	src/format/packed.c src/format/packed.h src/format/packed_write.c \
	src/format/safetensors.c src/format/safetensors.h src/format/safetensors_write.c \
	src/format/zip.c src/format/zip.h
