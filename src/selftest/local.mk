libmixtrain_a_SOURCES += \
	src/selftest/cases.c src/selftest/compare.c src/selftest/graphs.c src/selftest/kernels.c \
	src/selftest/rig.c src/selftest/seed.c src/selftest/selftest.c src/selftest/steps.c \
	src/selftest/trial.c
cli_sources += src/cli/selftest.c
