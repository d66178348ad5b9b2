# MT_X86
# ------
# Can this compiler build the kernels for AVX2 and AVX-512, and those for AVX512-BF16? The program
# chooses among them at run time, so the build machine's own processor does not matter. Gives
# HAVE_X86 and MT_HAVE_X86, and the same for X86_BF16.
AC_DEFUN([MT_X86], [
MT_X86_PROBE([X86], [mt_cv_x86], [AVX2 and AVX-512], [], [_mm512_fmadd_ps(x, x, x)])
MT_X86_PROBE([X86_BF16], [mt_cv_x86_bf16], [AVX512-BF16], [-mavx512bf16],
  [__builtin_cpu_supports("avx512bf16") ? _mm512_dpbf16_ps(x, (__m512bh)x, (__m512bh)x) : x])
])

# MT_X86_PROBE(NAME, CACHE-VARIABLE, DESCRIPTION, MORE-FLAGS, EXPRESSION-IN-X)
AC_DEFUN([MT_X86_PROBE], [
AC_CACHE_CHECK([whether $CC builds x86-64 code with $3], [$2], [
  mt_saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS -mavx2 -mfma -mavx512f -mavx512bw -mavx512vl -mavx512dq $4"
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#ifndef __x86_64__
#error "another processor"
#endif
#include <immintrin.h>
__m512 probe(__m512 x);
__m512 probe(__m512 x) { return $5; }
]])], [$2=yes], [$2=no])
  CFLAGS=$mt_saved_CFLAGS
])
AS_IF([test "[$]$2" = yes], [mt_have=1], [mt_have=0])
AC_DEFINE_UNQUOTED([MT_HAVE_$1], [$mt_have], [1 if the kernels for $3 are built, else 0.])
AM_CONDITIONAL([HAVE_$1], [test "[$]$2" = yes])
])
