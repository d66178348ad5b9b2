# Headers need no listing: the distribution takes all of them.
libmixtrain_a_SOURCES += \
	src/base/error.c src/base/memory.c src/base/pool.c src/base/random.c src/base/system.c \
	src/base/voice.c \
	src/settings/key.c src/settings/settings.c \
	src/graph/arena.c src/graph/blueprint.c src/graph/fuse.c src/graph/gradients.c src/graph/graph.c \
	src/graph/layout.c src/graph/plan.c src/graph/traffic.c \
	src/graph/ops/attention.c src/graph/ops/elementwise.c src/graph/ops/geometry.c src/graph/ops/linear.c \
	src/graph/ops/loss.c src/graph/ops/mixer.c src/graph/ops/noise.c src/graph/ops/norm.c \
	src/graph/ops/optimizer.c src/graph/ops/rope.c src/graph/ops/rows.c \
	src/cpu/backend.c src/cpu/tiles.c $(cpu_kernels) \
	src/data/ladder.c src/data/loader.c src/data/pack.c src/data/prefetch.c src/data/sample.c \
	src/data/set.c \
	src/tokenizer/dct.c src/tokenizer/decode.c src/tokenizer/encode.c src/tokenizer/files.c \
	src/tokenizer/fit.c src/tokenizer/job.c src/tokenizer/job_files.c src/tokenizer/merge.c \
	src/tokenizer/symbols.c src/tokenizer/vocabulary.c \
	src/train/bench.c src/train/bench_data.c src/train/checkpoint.c src/train/config.c \
	src/train/engine.c src/train/figures.c src/train/folder.c src/train/log.c src/train/loop.c \
	src/train/mishaps.c src/train/outcome.c \
	src/train/pack_set.c src/train/predict.c src/train/predict_files.c \
	src/train/probe.c src/train/recipe.c src/train/records.c src/train/resume.c src/train/reuse.c \
	src/train/run.c src/train/saver.c src/train/setup.c src/train/sizing.c src/train/start.c \
	src/train/tune.c src/train/weights.c

trainer_SOURCES += $(cli_sources)
cli_sources = src/cli/arguments.c src/cli/display.c src/cli/help.c src/cli/main.c src/cli/signals.c \
	src/cli/tokenize.c

## The CPU kernels are built once as they are, and again for each wider instruction set.

cpu_kernels = src/cpu/kernels/adamw.c src/cpu/kernels/attention.c src/cpu/kernels/chains.c \
	src/cpu/kernels/classes.c src/cpu/kernels/elementwise.c src/cpu/kernels/geometry.c src/cpu/kernels/noise.c \
	src/cpu/kernels/gemm.c src/cpu/kernels/linear.c src/cpu/kernels/mixer.c src/cpu/kernels/rows.c \
	src/cpu/kernels/rotary.c src/cpu/kernels/sums.c src/cpu/kernels/table.c

if HAVE_X86
noinst_LIBRARIES += src/libavx2.a src/libavx512.a
src_libavx2_a_SOURCES = $(cpu_kernels)
src_libavx2_a_CFLAGS = $(AM_CFLAGS) -DMT_ISA=avx2 -mavx2 -mfma
src_libavx512_a_SOURCES = $(cpu_kernels)
src_libavx512_a_CFLAGS = $(AM_CFLAGS) -DMT_ISA=avx512 -mfma -mavx512f -mavx512bw -mavx512vl -mavx512dq
libmixtrain_a_LIBADD += $(src_libavx2_a_OBJECTS) $(src_libavx512_a_OBJECTS)
libmixtrain_a_DEPENDENCIES = $(libmixtrain_a_LIBADD)
endif

## The CUDA back end

cuda_kernels = src/cuda/kernels/activate.cu src/cuda/kernels/adamw.cu src/cuda/kernels/attention.cu \
	src/cuda/kernels/column_sums.cu src/cuda/kernels/elementwise.cu src/cuda/kernels/flash.cu \
	src/cuda/kernels/flash_grad.cu src/cuda/kernels/mixer.cu src/cuda/kernels/mixer_grad.cu \
	src/cuda/kernels/classes.cu src/cuda/kernels/geometry.cu src/cuda/kernels/noise.cu \
	src/cuda/kernels/norm.cu src/cuda/kernels/residual.cu src/cuda/kernels/rows.cu \
	src/cuda/kernels/rotary.cu src/cuda/kernels/totals.cu src/cuda/kernels/verify.cu

libmixtrain_a_SOURCES += src/cuda/fusion.c
EXTRA_DIST += src/cuda/probe.cu

if HAVE_CUDA
libmixtrain_a_SOURCES += src/cuda/backend.c src/cuda/card.c src/cuda/choices.c src/cuda/enqueue.c \
	src/cuda/lt.c src/cuda/product.c src/cuda/stored.c src/cuda/tune.c $(cuda_kernels)
else
libmixtrain_a_SOURCES += src/cuda/absent.c
endif
