# The kernels are built once as they are, and again for each wider instruction set.
libmixtrain_a_SOURCES += src/cpu/backend.c src/cpu/instructions.c src/cpu/kept_panels.c src/cpu/processor.c \
	src/cpu/tiles.c $(cpu_kernels)

# These are built once more, on bf16 dot products.
gemm_kernels = src/cpu/kernels/attention.c src/cpu/kernels/gemm.c src/cpu/kernels/linear.c \
	src/cpu/kernels/mixer.c src/cpu/kernels/mixer_grad.c src/cpu/kernels/pack.c src/cpu/kernels/sums.c \
	src/cpu/kernels/table.c

cpu_kernels = $(gemm_kernels) src/cpu/kernels/adaln.c src/cpu/kernels/adamw.c src/cpu/kernels/chains.c \
	src/cpu/kernels/classes.c src/cpu/kernels/decoding.c src/cpu/kernels/elementwise.c \
	src/cpu/kernels/geometry.c src/cpu/kernels/noise.c src/cpu/kernels/rotary.c src/cpu/kernels/rows.c

if HAVE_X86
avx512_flags = -DMT_ISA_HEADER='"cpu/isa/avx512.h"' -mfma -mavx512f -mavx512bw -mavx512vl -mavx512dq
noinst_LIBRARIES += src/libavx2.a src/libavx512.a
src_libavx2_a_SOURCES = $(cpu_kernels)
src_libavx2_a_CFLAGS = $(AM_CFLAGS) -DMT_ISA=avx2 -DMT_ISA_HEADER='"cpu/isa/avx2.h"' -mavx2 -mfma
src_libavx512_a_SOURCES = $(cpu_kernels)
src_libavx512_a_CFLAGS = $(AM_CFLAGS) -DMT_ISA=avx512 $(avx512_flags)
libmixtrain_a_LIBADD += $(src_libavx2_a_OBJECTS) $(src_libavx512_a_OBJECTS)
libmixtrain_a_DEPENDENCIES = $(libmixtrain_a_LIBADD)
endif

if HAVE_X86_BF16
noinst_LIBRARIES += src/libavx512_bf16.a
src_libavx512_bf16_a_SOURCES = $(gemm_kernels)
src_libavx512_bf16_a_CFLAGS = $(AM_CFLAGS) -DMT_ISA=avx512_bf16 -DMT_BF16_DOT=1 $(avx512_flags) -mavx512bf16
libmixtrain_a_LIBADD += $(src_libavx512_bf16_a_OBJECTS)
endif
