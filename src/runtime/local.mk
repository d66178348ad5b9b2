libmixtrain_a_SOURCES += \
	src/runtime/agreement.c \
	src/runtime/algorithm_cache.c src/runtime/datasets.c src/runtime/device.c src/runtime/engine.c \
	src/runtime/fusion.c \
	src/runtime/host_memory.c src/runtime/inputs.c src/runtime/metrics.c src/runtime/misfit.c \
	src/runtime/other_readers.c src/runtime/pass.c src/runtime/planning.c src/runtime/programs.c \
	src/runtime/resolve.c src/runtime/runtime.c src/runtime/sample_outputs.c src/runtime/setup.c \
	src/runtime/sizing.c src/runtime/split.c src/runtime/validation.c src/runtime/treatments.c src/runtime/weights.c
