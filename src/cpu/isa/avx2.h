/* avx2.h - the primitives of kernels/vector.h for AVX2 with FMA. */
#ifndef MT_CPU_ISA_AVX2_H
#define MT_CPU_ISA_AVX2_H

#define LANES 8
#include "cpu/isa/types.h"

#include <immintrin.h>

ALWAYS_INLINE vec fma_of(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

ALWAYS_INLINE vec max_of(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

ALWAYS_INLINE vec min_of(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

ALWAYS_INLINE vec sqrt_of(vec x)
{
    return _mm256_sqrt_ps(x);
}

ALWAYS_INLINE float lane_sum(vec x)
{
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

ALWAYS_INLINE uvec widen(hvec x)
{
    return (uvec)_mm256_cvtepu16_epi32((__m128i)x);
}

ALWAYS_INLINE hvec to_bf16(vec x)
{
    __m256i bits = (__m256i)rounded_bits(x);
    return (hvec)_mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
}

ALWAYS_INLINE uvec pair_products(uvec a, uvec b)
{
    return (uvec)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

/* Shuffles that cross the halves of a vector are slow, so each 4 x 4 block is transposed where it lies, and
 * two of the blocks then change places. */
ALWAYS_INLINE void transpose(vec tile[LANES])
{
    vec blocks[LANES];
#pragma GCC unroll 2
    for (int i = 0; i < LANES; i += 4) {
        vec even_low = _mm256_unpacklo_ps(tile[i], tile[i + 2]);
        vec even_high = _mm256_unpackhi_ps(tile[i], tile[i + 2]);
        vec odd_low = _mm256_unpacklo_ps(tile[i + 1], tile[i + 3]);
        vec odd_high = _mm256_unpackhi_ps(tile[i + 1], tile[i + 3]);
        blocks[i] = _mm256_unpacklo_ps(even_low, odd_low);
        blocks[i + 1] = _mm256_unpackhi_ps(even_low, odd_low);
        blocks[i + 2] = _mm256_unpacklo_ps(even_high, odd_high);
        blocks[i + 3] = _mm256_unpackhi_ps(even_high, odd_high);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        tile[i] = _mm256_permute2f128_ps(blocks[i], blocks[i + 4], 0x20);
        tile[i + 4] = _mm256_permute2f128_ps(blocks[i], blocks[i + 4], 0x31);
    }
}

/* The mask of the lanes that lie wholly within the first `bytes`. */
ALWAYS_INLINE ivec whole_lanes(int64_t bytes)
{
    return (ivec){LANE_NUMBERS} < (int32_t)(bytes >> 2);
}

/* Masks are by the lane, so a last half of one is moved apart. A call of memcpy in its place would cost the
 * loop around it all its vector registers. */
ALWAYS_INLINE uvec read_part(const void *from, int64_t bytes)
{
    uvec x = (uvec)_mm256_maskload_epi32(from, (__m256i)whole_lanes(bytes));
    if (bytes & 2) {
        uint16_t last;
        memcpy(&last, (const char *)from + bytes - 2, sizeof last);
        x |= (uvec)((ivec){LANE_NUMBERS} == (int32_t)(bytes >> 2)) & (uint32_t)last;
    }
    return x;
}

ALWAYS_INLINE void write_part(void *to, uvec x, int64_t bytes)
{
    _mm256_maskstore_epi32(to, (__m256i)whole_lanes(bytes), (__m256i)x);
    if (bytes & 2) {
        __m256i lane = _mm256_permutevar8x32_epi32((__m256i)x, _mm256_set1_epi32((int32_t)(bytes >> 2)));
        uint16_t last = (uint16_t)((uvec)lane)[0];
        memcpy((char *)to + bytes - 2, &last, sizeof last);
    }
}

#endif
