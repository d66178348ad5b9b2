libmixtrain_a_SOURCES += \
	src/commands/bench.c src/commands/bench_data.c src/commands/pack.c src/commands/predict.c \
	src/commands/probe.c src/commands/tune.c
