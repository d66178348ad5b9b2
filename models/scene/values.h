/* values.h - tests and copies of short runs of floats. A scene takes thousands, so they are inline. */
#ifndef MT_SCENE_VALUES_H
#define MT_SCENE_VALUES_H

#include "base/numeric.h"

enum { MT_QUAD = 4, MT_OCTET = 8 };
typedef float mt_quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef uint32_t mt_quad_bits __attribute__((vector_size(16), aligned(4), may_alias));
/* One register under MT_FOR_AVX2, and two otherwise. No function may take or return one by value. */
typedef float mt_octet __attribute__((vector_size(32), aligned(4), may_alias));
typedef uint64_t mt_octet_pairs __attribute__((vector_size(32), aligned(4), may_alias));

static inline uint32_t mt_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline bool mt_any_bit(mt_quad_bits bits)
{
    uint64_t halves[2];
    memcpy(halves, &bits, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

/* -0 counts as zero. The first value usually decides, unless all are zero. */
static inline bool mt_any_nonzero(const float *values, int64_t count)
{
    if (count > 0 && mt_float_bits(values[0]) << 1)
        return true;
    int64_t i = 0;
    for (; i + MT_QUAD <= count; i += MT_QUAD)
        if (mt_any_bit(*(const mt_quad_bits *)(const void *)(values + i) << 1))
            return true;
    for (; i < count; i++)
        if (mt_float_bits(values[i]) << 1)
            return true;
    return false;
}

/* A finite number times 0 is +0 or -0, and any other is NaN. */
static inline bool mt_all_finite(const float *values, int64_t count)
{
    mt_octet_pairs products = {0};
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + MT_OCTET <= count; i += MT_OCTET)
        products |= (mt_octet_pairs)(*(const mt_octet *)(values + i) * 0.0F);
    uint64_t pair = products[0] | products[1] | products[2] | products[3];
    uint32_t bits = (uint32_t)(pair | pair >> 32);
    for (; i < count; i++)
        bits |= mt_float_bits(values[i] * 0.0F);
    return bits << 1 == 0;
}

/* Copies a row so short that a call to memcpy would cost more than the copy. Its fixed-size moves may overlap
 * each other. */
static inline void mt_copy_row(float *to, const float *from, int64_t count)
{
    enum { PAIR = 2 * MT_QUAD };
    if (count >= PAIR) {
        for (int64_t i = 0; i + PAIR < count; i += PAIR)
            memcpy(to + i, from + i, PAIR * sizeof *to);
        memcpy(to + count - PAIR, from + count - PAIR, PAIR * sizeof *to);
    } else if (count >= MT_QUAD) {
        memcpy(to, from, MT_QUAD * sizeof *to);
        memcpy(to + count - MT_QUAD, from + count - MT_QUAD, MT_QUAD * sizeof *to);
    } else if (count > 0) {
        to[0] = from[0];
        to[count / 2] = from[count / 2];
        to[count - 1] = from[count - 1];
    }
}

#endif
