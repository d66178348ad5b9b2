libmixtrain_a_SOURCES += \
	src/selftest/builders.c src/selftest/cases.c src/selftest/decoding_cases.c src/selftest/kernels.c \
	src/selftest/selftest.c src/selftest/steps.c
