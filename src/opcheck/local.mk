libmixtrain_a_SOURCES += \
	src/opcheck/compare.c src/opcheck/fusion_check.c src/opcheck/graphs.c src/opcheck/miniatures.c \
	src/opcheck/op_check.c src/opcheck/runner.c src/opcheck/seed.c
