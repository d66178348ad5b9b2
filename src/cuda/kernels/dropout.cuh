/* dropout.cuh - an op's dropout decisions, as base/dropout.h defines them. */
#ifndef MT_CUDA_DROPOUT_CUH
#define MT_CUDA_DROPOUT_CUH

#include "base/dropout.h"
#include "cuda/kernels/ptx.cuh"
#include "cuda/kernels/values.cuh"

static_assert(VECTOR % MT_DROP_GROUP == 0, "a Vector must hold whole groups");

/* mt_drop_state, for the group whose seed is `seed`. */
__device__ __forceinline__ uint32_t drop_state(uint32_t seed)
{
    return folded_product(seed, MT_DROP_STATE_MULTIPLIER);
}

/* The decisions of a group's first or second two columns: the top bit of a half is set if its column is kept.
 * `thresholds` has the threshold in both halves. One subtraction compares both levels, since setting the top
 * bits first keeps a borrow within its own half. */
__device__ __forceinline__ uint32_t drop_decisions(uint32_t state, bool second, uint32_t thresholds)
{
    uint32_t word = folded_product(state, second ? MT_DROP_SECOND_MULTIPLIER : MT_DROP_FIRST_MULTIPLIER);
    return (word | 0x80008000U) - thresholds;
}

struct Dropper {
    const mt_control *control;
    const int32_t *identity;
    uint32_t salt, threshold;
    float scale;

    __device__ uint32_t key_of(int32_t sample, int32_t slot) const
    {
        return mt_element_key(control->step_key, salt, sample, slot);
    }

    __device__ uint32_t element_key(int64_t element) const
    {
        return key_of(identity[2 * element], identity[2 * element + 1]);
    }

    /* mt_drop_word, for the group whose seed is `seed`. */
    __device__ static uint32_t word_of(uint32_t seed, bool second)
    {
        return folded_product(drop_state(seed),
                              second ? MT_DROP_SECOND_MULTIPLIER : MT_DROP_FIRST_MULTIPLIER);
    }

    /* One decision alone: that of column `col` in the row whose seed is `row_seed`. Its level is compared at
     * the top of a register, where the bits below it cannot change the outcome. */
    __device__ bool keeps(uint32_t row_seed, int64_t col) const
    {
        auto at = static_cast<uint32_t>(col);
        uint32_t word = word_of(mt_drop_seed(row_seed, at / MT_DROP_GROUP), (at & 2) != 0);
        return word << (at & 1 ? 1 : 17) >= threshold << 17;
    }

    /* What to multiply that value by: 0, or the scale. At a rate of 0 nothing is hashed. */
    __device__ float factor(uint32_t row_seed, int64_t col) const
    {
        return threshold == 0 || keeps(row_seed, col) ? scale : 0;
    }
};

inline Dropper dropper_of(const mt_attributes &attributes, const mt_view &control, const mt_view &identity)
{
    return {data_of<const mt_control>(control), data_of<const int32_t>(identity), attributes.salt,
            mt_drop_threshold(attributes.rate), mt_drop_scale(attributes.rate)};
}

#endif
