libmixtrain_a_SOURCES += \
	src/graph/arena.c src/graph/call.c src/graph/fuse.c src/graph/gradients.c src/graph/graph.c \
	src/graph/model_spec.c src/graph/occupancy.c src/graph/ops/attention.c src/graph/ops/elementwise.c src/graph/ops/geometry.c \
	src/graph/ops/adaln.c src/graph/ops/decoding.c \
	src/graph/ops/linear.c src/graph/ops/loss.c src/graph/ops/mixer.c src/graph/ops/noise.c \
	src/graph/ops/norm.c src/graph/ops/optimizer.c src/graph/ops/rope.c src/graph/ops/rows.c \
	src/graph/layout.c src/graph/plan.c src/graph/prune.c src/graph/traffic.c \
	src/graph/defer_sums.c src/graph/group.c src/graph/shares.c src/graph/strands.c
