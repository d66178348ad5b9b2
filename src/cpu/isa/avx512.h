/* avx512.h - the primitives of kernels/vector.h for AVX-512 (F, BW, DQ and VL), with or without BF16. */
#ifndef MT_CPU_ISA_AVX512_H
#define MT_CPU_ISA_AVX512_H

#define LANES 16
#include "cpu/isa/types.h"

#include <immintrin.h>

ALWAYS_INLINE vec fma_of(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

ALWAYS_INLINE vec max_of(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

ALWAYS_INLINE vec min_of(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

ALWAYS_INLINE vec sqrt_of(vec x)
{
    return _mm512_sqrt_ps(x);
}

ALWAYS_INLINE float lane_sum(vec x)
{
    return _mm512_reduce_add_ps(x);
}

ALWAYS_INLINE uvec widen(hvec x)
{
    return (uvec)_mm512_cvtepu16_epi32((__m256i)x);
}

ALWAYS_INLINE hvec to_bf16(vec x)
{
#if MT_BF16_DOT
    return (hvec)_mm512_cvtneps_pbh(x);
#else
    return (hvec)_mm512_cvtepi32_epi16((__m512i)rounded_bits(x));
#endif
}

#if MT_BF16_DOT
ALWAYS_INLINE vec bf16_dot(vec sum, uvec a, uvec b)
{
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}
#endif

ALWAYS_INLINE uvec pair_products(uvec a, uvec b)
{
    return (uvec)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE void transpose(vec tile[LANES])
{
    transpose_by_zipping(tile);
}

ALWAYS_INLINE uvec read_part(const void *from, int64_t bytes)
{
    return (uvec)_mm512_maskz_loadu_epi8(((uint64_t)1 << bytes) - 1, from);
}

ALWAYS_INLINE void write_part(void *to, uvec x, int64_t bytes)
{
    _mm512_mask_storeu_epi8(to, ((uint64_t)1 << bytes) - 1, (__m512i)x);
}

#endif
