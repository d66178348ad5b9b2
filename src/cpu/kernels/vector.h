/* vector.h - the one place that knows the instruction set.
 *
 * Every file in this folder is compiled once per instruction set, with MT_ISA naming it. The rest
 * is written in the compiler's vector types, LANES floats wide. A `count` below LANES reads zeros
 * for the missing lanes and leaves their memory alone; a larger one means LANES. */
#ifndef MT_CPU_VECTOR_H
#define MT_CPU_VECTOR_H

#include "base/dropout.h"
#include "graph/call.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#include <immintrin.h>
#define LANES 16
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define NEIGHBOURS 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14
#elif defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#define LANES 8
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7
#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#define NEIGHBOURS 1, 0, 3, 2, 5, 4, 7, 6
#else
#define LANES 4
#define LANE_NUMBERS 0, 1, 2, 3
#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#define NEIGHBOURS 1, 0, 3, 2
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
typedef uint16_t hvec __attribute__((vector_size(2 * LANES)));

#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (ivec){lanes})
#endif

/* Floats in memory, fp32 or bf16. */
typedef struct operand {
    void *data;
    mt_dtype type;
} operand;

ALWAYS_INLINE operand operand_of(const mt_view *view)
{
    return (operand){view->data, view->type};
}

ALWAYS_INLINE operand floats_at(float *data)
{
    return (operand){data, MT_F32};
}

ALWAYS_INLINE operand advanced(operand x, int64_t values)
{
    return (operand){(char *)x.data + values * mt_dtype_bytes(x.type), x.type};
}

ALWAYS_INLINE vec splat(float value)
{
    return value - (vec){0};
}

ALWAYS_INLINE ivec lane_numbers(void)
{
    return (ivec){LANE_NUMBERS};
}

ALWAYS_INLINE ivec first_lanes(int64_t count)
{
    return lane_numbers() < (int32_t)mt_max(0, mt_min(count, LANES));
}

/* x in the lanes where `mask` is set, and 0 in the others. */
ALWAYS_INLINE vec only(ivec mask, vec x)
{
    return (vec)(mask & (ivec)x);
}

ALWAYS_INLINE vec choose(ivec mask, vec yes, vec no)
{
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

ALWAYS_INLINE vec loadf(const float *from)
{
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

ALWAYS_INLINE void storef(float *to, vec x)
{
    memcpy(to, &x, sizeof x);
}

#if LANES == 16

ALWAYS_INLINE vec fma_of(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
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

ALWAYS_INLINE hvec narrow(uvec x)
{
    return (hvec)_mm512_cvtepi32_epi16((__m512i)x);
}

/* In both operands, the two lanes of each pair must be equal. The pair gets their 64-bit product. */
ALWAYS_INLINE uvec pair_products(uvec a, uvec b)
{
    return (uvec)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE void read_part(void *to, const void *from, int64_t bytes, size_t room)
{
    __m512i x = _mm512_maskz_loadu_epi8(((uint64_t)1 << bytes) - 1, from);
    memcpy(to, &x, room);
}

ALWAYS_INLINE void write_part(void *to, const void *from, int64_t bytes, size_t room)
{
    __m512i x = _mm512_setzero_si512();
    memcpy(&x, from, room);
    _mm512_mask_storeu_epi8(to, ((uint64_t)1 << bytes) - 1, x);
}

#else
#if LANES == 8

ALWAYS_INLINE vec fma_of(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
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

ALWAYS_INLINE hvec narrow(uvec x)
{
    return (hvec)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                                  _mm256_extracti128_si256((__m256i)x, 1));
}

ALWAYS_INLINE uvec pair_products(uvec a, uvec b)
{
    return (uvec)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

#else

ALWAYS_INLINE vec fma_of(vec a, vec b, vec c)
{
    return a * b + c;
}

ALWAYS_INLINE vec sqrt_of(vec x)
{
    return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

ALWAYS_INLINE float lane_sum(vec x)
{
    return (x[0] + x[2]) + (x[1] + x[3]);
}

ALWAYS_INLINE uvec widen(hvec x)
{
    return __builtin_convertvector(x, uvec);
}

ALWAYS_INLINE hvec narrow(uvec x)
{
    return __builtin_convertvector(x, hvec);
}

ALWAYS_INLINE uvec pair_products(uvec a, uvec b)
{
    typedef uint64_t pairs __attribute__((vector_size(4 * LANES)));
    return (uvec)(pairs){(uint64_t)a[0] * b[0], (uint64_t)a[2] * b[2]};
}

#endif

ALWAYS_INLINE void read_part(void *to, const void *from, int64_t bytes, size_t room)
{
    memset(to, 0, room);
    memcpy(to, from, (size_t)bytes);
}

ALWAYS_INLINE void write_part(void *to, const void *from, int64_t bytes, size_t room)
{
    (void)room;
    memcpy(to, from, (size_t)bytes);
}

#endif

/* `room` is the size of a whole vector in memory. */
ALWAYS_INLINE void read_lanes(void *to, const void *from, int64_t count, size_t room)
{
    if (__builtin_expect(count >= LANES, 1))
        memcpy(to, from, room);
    else
        read_part(to, from, count * (int64_t)(room / LANES), room);
}

ALWAYS_INLINE void write_lanes(void *to, const void *from, int64_t count, size_t room)
{
    if (__builtin_expect(count >= LANES, 1))
        memcpy(to, from, room);
    else
        write_part(to, from, count * (int64_t)(room / LANES), room);
}

ALWAYS_INLINE vec load(operand x, int64_t at, int64_t count)
{
    if (x.type == MT_F32) {
        vec values;
        read_lanes(&values, (const float *)x.data + at, count, sizeof values);
        return values;
    }
    hvec halves;
    read_lanes(&halves, (const mt_bf16 *)x.data + at, count, sizeof halves);
    return (vec)(widen(halves) << 16);
}

/* Store the first `count` lanes. To bf16, this rounds as mt_to_bf16 does. */
ALWAYS_INLINE void store(operand y, int64_t at, int64_t count, vec values)
{
    if (y.type == MT_F32) {
        write_lanes((float *)y.data + at, &values, count, sizeof values);
        return;
    }
    uvec bits = (uvec)values;
    uvec rounded = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
    uvec is_nan = (uvec)((ivec)(bits & 0x7fffffffU) > 0x7f800000);
    hvec halves = narrow((rounded & ~is_nan) | (is_nan & 0x7fffU));
    write_lanes((mt_bf16 *)y.data + at, &halves, count, sizeof halves);
}

ALWAYS_INLINE void store_one(operand y, int64_t at, float value)
{
    if (y.type == MT_F32)
        ((float *)y.data)[at] = value;
    else
        ((mt_bf16 *)y.data)[at] = mt_to_bf16(value);
}

ALWAYS_INLINE void add_to(operand sums, int64_t at, int64_t count, vec values)
{
    store(sums, at, count, values + load(sums, at, count));
}

ALWAYS_INLINE void copy_values(operand to, operand from, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES)
        store(to, i, count - i, load(from, i, count - i));
}

ALWAYS_INLINE void clear_values(operand to, int64_t count)
{
    memset(to.data, 0, (size_t)(count * mt_dtype_bytes(to.type)));
}

/* tile[j] becomes column j of the first `rows` x `cols` values at x, whose rows are `stride` apart. */
ALWAYS_INLINE void load_transposed(vec tile[LANES], operand x, int64_t stride, int64_t rows, int64_t cols)
{
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        tile[i] = i < rows && cols > 0 ? load(x, i * stride, cols) : splat(0);
        /* Interleaving the two halves, log2(LANES) times, transposes. */
#pragma GCC unroll 4
    for (int done = 1; done < LANES; done *= 2) {
        vec zipped[LANES];
#pragma GCC unroll 8
        for (int64_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(tile[i], tile[i + LANES / 2], ZIP_LOW);
            zipped[2 * i + 1] = SHUFFLE(tile[i], tile[i + LANES / 2], ZIP_HIGH);
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            tile[i] = zipped[i];
    }
}

#endif
