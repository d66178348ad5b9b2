# The slowest to compile come first, so that a parallel build does not end by waiting for them.
cuda_kernels = src/cuda/kernels/mixer_grad.cu src/cuda/kernels/mixer.cu \
	src/cuda/kernels/activate.cu src/cuda/kernels/adamw.cu src/cuda/kernels/attention.cu \
	src/cuda/kernels/column_sums.cu src/cuda/kernels/elementwise.cu src/cuda/kernels/flash.cu \
	src/cuda/kernels/flash_grad.cu \
	src/cuda/kernels/classes.cu src/cuda/kernels/geometry.cu src/cuda/kernels/noise.cu \
	src/cuda/kernels/adaln.cu \
	src/cuda/kernels/parts.cu src/cuda/kernels/small_linear.cu \
	src/cuda/kernels/decoding.cu src/cuda/kernels/losses.cu \
	src/cuda/kernels/norm.cu src/cuda/kernels/residual.cu src/cuda/kernels/rows.cu \
	src/cuda/kernels/pool.cu src/cuda/kernels/rotary.cu src/cuda/kernels/totals.cu \
	src/cuda/kernels/verify.cu

libmixtrain_a_SOURCES += src/cuda/fusion.c

if HAVE_CUDA
libmixtrain_a_SOURCES += src/cuda/backend.c src/cuda/card.c src/cuda/choices.c src/cuda/enqueue.c \
	src/cuda/library.c src/cuda/lt.c src/cuda/gemm.c src/cuda/stored.c src/cuda/tune.c $(cuda_kernels)
else
libmixtrain_a_SOURCES += src/cuda/absent.c
endif

if HAVE_NCCL
libmixtrain_a_SOURCES += src/cuda/exchange.c
endif
