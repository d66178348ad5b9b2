libmixtrain_a_SOURCES += \
	src/base/error.c src/base/error.h \
	src/base/memory.c src/base/memory.h \
	src/base/numeric.h
