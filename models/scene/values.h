/* values.h - tests and copies of short runs of floats. A scene takes thousands, so they are inline. */
#ifndef MT_SCENE_VALUES_H
#define MT_SCENE_VALUES_H

#include "base/numeric.h"

enum { MT_QUAD = 4 };
typedef float mt_quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef uint32_t mt_quad_bits __attribute__((vector_size(16), aligned(4), may_alias));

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

/* Only an exponent of all ones carries into the sign bit when one is added to it. */
static inline bool mt_all_finite(const float *values, int64_t count)
{
    const uint32_t exponent = 0x7f800000U;
    const uint32_t one = 0x00800000U;
    mt_quad_bits carries = {0};
    int64_t i = 0;
    for (; i + 2 * MT_QUAD <= count; i += 2 * MT_QUAD) {
        const mt_quad_bits *bits = (const void *)(values + i);
        carries |= ((bits[0] & exponent) + one) | ((bits[1] & exponent) + one);
    }
    uint32_t carry = carries[0] | carries[1] | carries[2] | carries[3];
    for (; i < count; i++)
        carry |= (mt_float_bits(values[i]) & exponent) + one;
    return carry >> 31 == 0;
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
