/* dropout.cuh - an op's dropout decisions, as base/dropout.h defines them. */
#ifndef MT_CUDA_DROPOUT_CUH
#define MT_CUDA_DROPOUT_CUH

#include "base/dropout.h"
#include "cuda/kernels/ptx.cuh"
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

    /* The seed of the group at `place`. */
    __device__ uint32_t seed_at(Place place) const
    {
        return mt_drop_seed(element_key(place.element), place.group);
    }

    /* mt_drop_word, for the group whose seed is `seed`. */
    __device__ static uint32_t word_of(uint32_t seed, bool second)
    {
        return folded_product(folded_product(seed, MT_DROP_STATE_MULTIPLIER),
                              second ? MT_DROP_SECOND_MULTIPLIER : MT_DROP_FIRST_MULTIPLIER);
    }

    /* Whether the level in one half of a word keeps its value. One subtraction compares both levels: a
     * half's top bit is set first, and stays set unless its level is below the threshold. */
    __device__ bool keeps_half(uint32_t word, bool upper) const
    {
        return (((word | 0x80008000U) - threshold * 0x10001U) & (upper ? 0x80000000U : 0x8000U)) != 0;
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

    /* Apply dropout to the Vector whose first group has the seed `seed`, and multiply all of it by `factor`.
     */
    __device__ void drop_from(Vector &vector, uint32_t seed, float factor = 1) const
    {
        float kept = scale * factor;
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            uint32_t word = word_of(mt_drop_seed(seed, i / MT_DROP_GROUP), (i & 2) != 0);
            vector.at[i] *= keeps_half(word, i % 2 != 0) ? kept : 0;
        }
    }

    /* Drop path's factor for `element`: 0, or the scale. */
    __device__ float path_factor(int64_t element) const
    {
        return threshold == 0 || mt_keeps_path(control->step_key, salt, identity[2 * element], threshold)
                   ? scale
                   : 0;
    }
};

inline Dropper dropper_of(const mt_attributes &attributes, const mt_view &control, const mt_view &identity)
{
    return {data_of<const mt_control>(control), data_of<const int32_t>(identity), attributes.salt,
            mt_drop_threshold(attributes.rate), mt_drop_scale(attributes.rate)};
}

/* y = dropout(activation(x)). A key costs as much as a Vector's decisions, so a thread takes several Vectors
 * of one row. */
struct DroppedRows {
    int64_t rows, cols, rows_per_element;
    int64_t lanes; /* the threads that share a row */
    Operand x, y;
    Dropper drop;

    int64_t threads() const
    {
        return rows * lanes;
    }

    template <class Activation> __device__ void run(Activation activation) const
    {
        int64_t row = thread_number() / lanes;
        if (row >= rows)
            return;
        int64_t first = (thread_number() - row * lanes) * VECTOR;
        uint32_t seed = drop.seed_at(place_of(row, first, rows_per_element, cols));
        for (int64_t col = first; col < cols; col += lanes * VECTOR) {
            Vector vector = load_vector(x, row * cols + col, cols - col);
#pragma unroll
            for (float &value : vector.at)
                value = activation(value);
            drop.drop_from(vector, seed);
            store_vector(y, row * cols + col, cols - col, vector);
            seed = mt_drop_seed(seed, static_cast<uint32_t>(lanes) * (VECTOR / MT_DROP_GROUP));
        }
    }
};

/* For a call of x, control, identity -> y. */
inline DroppedRows dropped_rows_of(const mt_call *call)
{
    constexpr int64_t MOST_VECTORS = 4;
    const mt_view &x = call->in[0];
    /* Rows of whole groups have the same mask as one long row. */
    bool is_one_row = x.cols % MT_DROP_GROUP == 0;
    Cut cut = is_one_row ? by_element(x) : by_row(x);
    int64_t vectors =
        mt_min(mt_ceil_div(cut.vectors_per_row(), WARP), MOST_VECTORS); /* once a warp shares the row */
    return {cut.rows,
            cut.width,
            is_one_row ? 1 : x.tokens,
            mt_ceil_div(cut.vectors_per_row(), vectors),
            operand_of(x),
            operand_of(call->out[0]),
            dropper_of(call->attributes, call->in[1], call->in[2])};
}

#endif
