# MT_X86
# ------
# Can this compiler build the AVX2 and AVX-512 kernels? The program chooses among them at run
# time, so the build machine's own processor does not matter. Gives HAVE_X86 and MT_HAVE_X86.
AC_DEFUN([MT_X86], [
AC_CACHE_CHECK([whether $CC builds x86-64 code with AVX2 and AVX-512], [mt_cv_x86], [
  mt_saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS -mavx2 -mfma -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512bf16"
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#ifndef __x86_64__
#error "another processor"
#endif
#include <immintrin.h>
__m512 probe(__m512 x);
__m512 probe(__m512 x) { return __builtin_cpu_supports("avx512bf16") ? _mm512_dpbf16_ps(x, (__m512bh)x, (__m512bh)x) : x; }
]])], [mt_cv_x86=yes], [mt_cv_x86=no])
  CFLAGS=$mt_saved_CFLAGS
])
AS_IF([test "$mt_cv_x86" = yes], [mt_have_x86=1], [mt_have_x86=0])
AC_DEFINE_UNQUOTED([MT_HAVE_X86], [$mt_have_x86], [1 if the AVX2 and AVX-512 kernels are built, else 0.])
AM_CONDITIONAL([HAVE_X86], [test "$mt_cv_x86" = yes])
])
