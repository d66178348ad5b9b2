libmixtrain_a_SOURCES += \
	src/runtime/algorithm_cache.c src/runtime/engine.c src/runtime/metrics.c src/runtime/sample_outputs.c \
	src/runtime/setup.c src/runtime/sizing.c src/runtime/weights.c
