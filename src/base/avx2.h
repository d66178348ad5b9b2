/* avx2.h - compile a hot loop of host code a second time, for processors with AVX2.
 *
 * Give a wrapper MT_FOR_AVX2, which inlines all that it calls, and call it if mt_has_avx2. It gets no fused
 * multiply-add, so both forms give the same bits. Elsewhere than on x86-64 the wrapper is never called. */
#ifndef MT_BASE_AVX2_H
#define MT_BASE_AVX2_H

#include <stdbool.h>

#if MT_HAVE_X86
#define MT_FOR_AVX2 __attribute__((target("avx2"), flatten))
#else
#define MT_FOR_AVX2
#endif

static inline bool mt_has_avx2(void)
{
#if MT_HAVE_X86
    return __builtin_cpu_supports("avx2");
#else
    return false;
#endif
}

#endif
