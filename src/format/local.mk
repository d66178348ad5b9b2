libmixtrain_a_SOURCES += \
	src/format/array.h \
	src/format/file.h \
	src/format/json.h \
	src/format/npz.h \
	src/format/safetensors.h
