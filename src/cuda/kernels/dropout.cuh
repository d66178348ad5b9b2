/* dropout.cuh - an op's dropout decisions, as base/dropout.h defines them. */
#ifndef MT_CUDA_DROPOUT_CUH
#define MT_CUDA_DROPOUT_CUH

#include "base/dropout.h"
#include "cuda/kernels/values.cuh"

static_assert(VECTOR % MT_DROP_GROUP == 0, "a Vector must hold whole groups");

/* A Vector's element, and the number of its first group in that element's mask. */
struct Place {
    int64_t element;
    uint32_t group;
};

/* A plan has fewer than 2^31 rows, so the division is one of 32 bits. */
__device__ __forceinline__ Place place_of(int64_t row, int64_t col, int64_t tokens, int64_t cols)
{
    auto group = static_cast<uint32_t>(static_cast<uint64_t>(col) / MT_DROP_GROUP);
    if (tokens == 1)
        return {row, group};
    uint32_t element = static_cast<uint32_t>(row) / static_cast<uint32_t>(tokens);
    auto token = static_cast<uint32_t>(row - element * tokens);
    return {element, token * mt_drop_groups_per_row(cols) + group};
}

/* A Cut in which every Vector starts at a group. */
struct MaskedCut : Cut {
    int64_t rows_per_element;

    __device__ Place place_of(Piece p) const
    {
        return ::place_of(p.row, p.col, rows_per_element, width);
    }
};

/* Rows of whole groups have the same mask as one long row. */
inline MaskedCut masked_cut(const mt_view &view)
{
    return view.cols % MT_DROP_GROUP == 0 ? MaskedCut{by_element(view), 1}
                                          : MaskedCut{by_row(view), view.tokens};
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

    /* Whether the level in one half of a word keeps its value. The level is compared at the top of a
     * register, where the bits below it cannot change the outcome. */
    __device__ bool keeps_half(uint32_t word, bool upper) const
    {
        uint32_t levels = word & (MT_DROP_LEVELS - 1) * 0x10001U;
        return (upper ? levels : levels << 16) >= threshold << 16;
    }

    /* One decision alone: that of column `col` in the row whose seed is `row_seed`. */
    __device__ bool keeps(uint32_t row_seed, int64_t col) const
    {
        auto at = static_cast<uint32_t>(col);
        uint32_t word =
            mt_drop_word(mt_drop_state(mt_drop_seed(row_seed, at / MT_DROP_GROUP)), (at & 2) != 0);
        return word << (at & 1 ? 1 : 17) >= threshold << 17;
    }

    /* What to multiply that value by: 0, or the scale. At a rate of 0 nothing is hashed. */
    __device__ float factor(uint32_t row_seed, int64_t col) const
    {
        return threshold == 0 || keeps(row_seed, col) ? scale : 0;
    }

    /* Apply dropout to the Vector at `place`. */
    __device__ void drop_from(Vector &vector, Place place) const
    {
        if (threshold == 0)
            return;
        uint32_t seed = mt_drop_seed(element_key(place.element), place.group);
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            uint32_t word = mt_drop_word(mt_drop_state(mt_drop_seed(seed, i / MT_DROP_GROUP)), (i & 2) != 0);
            vector.at[i] *= keeps_half(word, i % 2 != 0) ? scale : 0;
        }
    }

    /* Apply drop path to a Vector of `element`. */
    __device__ void drop_path_from(Vector &vector, int64_t element) const
    {
        if (threshold == 0)
            return;
        float kept = mt_keeps_path(control->step_key, salt, identity[2 * element], threshold) ? scale : 0;
#pragma unroll
        for (float &value : vector.at)
            value *= kept;
    }
};

inline Dropper dropper_of(const mt_attributes &attributes, const mt_view &control, const mt_view &identity)
{
    return {data_of<const mt_control>(control), data_of<const int32_t>(identity), attributes.salt,
            mt_drop_threshold(attributes.rate), mt_drop_scale(attributes.rate)};
}

#endif
