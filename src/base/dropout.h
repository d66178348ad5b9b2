/* dropout.h - dropout's decisions, as host code and GPU kernels both make them.
 *
 * A mask covers a matrix, such as one element's [tokens, cols], and has a key from mt_element_key. Each
 * value gets a level, a 15-bit hash of the key and its place, and is dropped if that is below a threshold.
 *
 * Four adjacent columns of a row form a group, which costs three multiplications: one for the group's state,
 * and one for each of its two words. A word holds the levels of two columns, one in each half, so that a
 * GPU masks a pair of bf16 values at once. Groups never span rows, whatever the number of columns. */
#ifndef MT_BASE_DROPOUT_H
#define MT_BASE_DROPOUT_H

#include "base/random.h"

enum { MT_DROP_GROUP = 4, MT_DROP_LEVELS = 1 << 15 };

/* Odd multipliers with well-mixed bits. The first two are those of the Philox generator. */
#define MT_DROP_STATE_MULTIPLIER 0xd2511f53U
#define MT_DROP_SECOND_MULTIPLIER 0xcd9e8d57U
#define MT_DROP_FIRST_MULTIPLIER MT_MIX_SECOND

/* The two halves of a 64-bit product, combined so that every bit depends on all of x. */
MT_INLINE uint32_t mt_folded_product(uint32_t x, uint32_t multiplier)
{
    uint64_t product = (uint64_t)x * multiplier;
    return (uint32_t)product ^ (uint32_t)(product >> 32);
}

MT_INLINE uint32_t mt_drop_groups_per_row(int64_t cols)
{
    return (uint32_t)mt_ceil_div(cols, MT_DROP_GROUP);
}

/* The seed of a mask's group number `group`, counted row by row. Seeds are linear in that number, so
 * mt_drop_seed(seed, n) is also the seed of the group that lies n further on. */
MT_INLINE uint32_t mt_drop_seed(uint32_t key, uint32_t group)
{
    return key + group * MT_GOLDEN;
}

MT_INLINE uint32_t mt_drop_state(uint32_t seed)
{
    return mt_folded_product(seed, MT_DROP_STATE_MULTIPLIER);
}

/* The levels of a group's first two columns, or of its second two, in the low 15 bits of each half. */
MT_INLINE uint32_t mt_drop_word(uint32_t state, bool second)
{
    return mt_folded_product(state, second ? MT_DROP_SECOND_MULTIPLIER : MT_DROP_FIRST_MULTIPLIER);
}

/* The level of column `col` in the row whose first group has the seed `row_seed`. */
MT_INLINE uint32_t mt_drop_level(uint32_t row_seed, uint32_t col)
{
    uint32_t state = mt_drop_state(mt_drop_seed(row_seed, col / MT_DROP_GROUP));
    return (mt_drop_word(state, (col & 2) != 0) >> (16 * (col & 1))) % MT_DROP_LEVELS;
}

/* The nearest threshold to `rate`, which is in [0, 1). A positive rate drops some values, and keeps some. */
MT_INLINE uint32_t mt_drop_threshold(float rate)
{
    int64_t nearest = ((int64_t)(rate * (2 * MT_DROP_LEVELS)) + 1) / 2;
    return rate > 0 ? (uint32_t)mt_min(mt_max(nearest, 1), MT_DROP_LEVELS - 1) : 0;
}

/* What a kept value is multiplied by: 1 over the true chance of being kept. */
MT_INLINE float mt_drop_scale(float rate)
{
    return (float)MT_DROP_LEVELS / (float)(MT_DROP_LEVELS - mt_drop_threshold(rate));
}

/* Drop path makes one decision for a whole sample: that of the first value of its slot 0. */
MT_INLINE bool mt_keeps_path(uint32_t step_key, uint32_t salt, int32_t sample, uint32_t threshold)
{
    return mt_drop_level(mt_element_key(step_key, salt, sample, 0), 0) >= threshold;
}

#endif
