/* vector.h - loads, stores and masks in the compiler's vector types, which are LANES floats wide.
 *
 * Every file in this folder is compiled once for each instruction set. MT_ISA_HEADER names that set's header,
 * which is the one place that knows its instructions. It defines LANES and these primitives:
 *
 *   fma_of, sqrt_of          a b + c, and the square root
 *   max_of, min_of           the greater and the lesser of a and b; b if either is NaN
 *   lane_sum                 the sum of a vector's lanes
 *   widen, to_bf16           16-bit lanes zero-extended; floats rounded to nearest, ties to even
 *   pair_products            for lanes that are equal in pairs, each pair's 64-bit product
 *   transpose                a tile of LANES vectors, in place
 *   read_part, write_part    the first bytes of a vector: an even number, and fewer than all
 *   bf16_dot                 only with MT_BF16_DOT: sum plus, in each lane, the products of two bf16 pairs
 *
 * Below, a `count` under LANES reads zeros for the missing lanes and leaves their memory alone; a larger one
 * means LANES. */
#ifndef MT_CPU_VECTOR_H
#define MT_CPU_VECTOR_H

#include "base/dropout.h"
#include "graph/call.h"

#ifndef MT_ISA_HEADER
#define MT_ISA_HEADER "cpu/isa/portable.h"
#endif
#ifndef MT_BF16_DOT
#define MT_BF16_DOT 0
#endif
#include MT_ISA_HEADER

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

ALWAYS_INLINE vec loadf(const void *from)
{
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

ALWAYS_INLINE void storef(float *to, vec x)
{
    memcpy(to, &x, sizeof x);
}

ALWAYS_INLINE vec abs_of(vec x)
{
    return (vec)((uvec)x & 0x7fffffffU);
}

ALWAYS_INLINE float lane_max(vec x)
{
    float most = x[0];
#pragma GCC unroll 16
    for (int lane = 1; lane < LANES; lane++)
        most = x[lane] > most ? x[lane] : most;
    return most;
}

/* A vector, and its first half as LANES bf16 values. */
typedef union half_vector {
    uvec whole;
    hvec first;
} half_vector;

ALWAYS_INLINE hvec load_bf16(const mt_bf16 *from, int64_t count)
{
    if (__builtin_expect(count < LANES, 0))
        return (half_vector){read_part(from, 2 * count)}.first;
    hvec x;
    memcpy(&x, from, sizeof x);
    return x;
}

ALWAYS_INLINE vec load(operand x, int64_t at, int64_t count)
{
    if (x.type != MT_F32)
        return (vec)(widen(load_bf16((const mt_bf16 *)x.data + at, count)) << 16);
    const float *from = (const float *)x.data + at;
    return __builtin_expect(count < LANES, 0) ? (vec)read_part(from, 4 * count) : loadf(from);
}

ALWAYS_INLINE void store_bf16(mt_bf16 *to, int64_t count, hvec x)
{
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(to, &x, sizeof x);
        return;
    }
    half_vector part = {{0}};
    part.first = x;
    write_part(to, part.whole, 2 * count);
}

/* Store the first `count` lanes. To bf16, this rounds as mt_to_bf16 does, except that with MT_BF16_DOT a
 * subnormal becomes 0. */
ALWAYS_INLINE void store(operand y, int64_t at, int64_t count, vec values)
{
    if (y.type != MT_F32)
        store_bf16((mt_bf16 *)y.data + at, count, to_bf16(values));
    else if (__builtin_expect(count >= LANES, 1))
        storef((float *)y.data + at, values);
    else
        write_part((float *)y.data + at, (uvec)values, 4 * count);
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
    transpose(tile);
}

#endif
