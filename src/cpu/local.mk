# The kernels are built once as they are, and again for each wider instruction set.
libmixtrain_a_SOURCES += src/cpu/backend.c src/cpu/tiles.c $(cpu_kernels)

cpu_kernels = src/cpu/kernels/adamw.c src/cpu/kernels/attention.c src/cpu/kernels/chains.c \
	src/cpu/kernels/classes.c src/cpu/kernels/elementwise.c src/cpu/kernels/geometry.c src/cpu/kernels/noise.c \
	src/cpu/kernels/decoding.c \
	src/cpu/kernels/gemm.c src/cpu/kernels/linear.c src/cpu/kernels/mixer.c src/cpu/kernels/rows.c \
	src/cpu/kernels/rotary.c src/cpu/kernels/sums.c src/cpu/kernels/table.c \
	src/cpu/kernels/adaln.c

if HAVE_X86
noinst_LIBRARIES += src/libavx2.a src/libavx512.a
src_libavx2_a_SOURCES = $(cpu_kernels)
src_libavx2_a_CFLAGS = $(AM_CFLAGS) -DMT_ISA=avx2 -mavx2 -mfma
src_libavx512_a_SOURCES = $(cpu_kernels)
src_libavx512_a_CFLAGS = $(AM_CFLAGS) -DMT_ISA=avx512 -mfma -mavx512f -mavx512bw -mavx512vl -mavx512dq
libmixtrain_a_LIBADD += $(src_libavx2_a_OBJECTS) $(src_libavx512_a_OBJECTS)
libmixtrain_a_DEPENDENCIES = $(libmixtrain_a_LIBADD)
endif
