/* row_dropout.cuh - dropout and drop path together, for kernels that pass down a Tile.
 *
 * A row's key costs more than a Vector's decisions, so one thread derives it for all. Dropping only zeroes
 * values: a kernel applies the row's factor where that costs least. At a rate of 0 no key is derived. */
#ifndef MT_CUDA_ROW_DROPOUT_CUH
#define MT_CUDA_ROW_DROPOUT_CUH

#include "cuda/kernels/dropout.cuh"
#include "cuda/kernels/tiling.cuh"

/* What dropout and drop path do to one Vector. */
struct VectorMask {
    uint32_t seed;       /* of its first group */
    uint32_t thresholds; /* dropout's, in both halves of the word; 0 without dropout */
    float factor;        /* of the values that are kept; 0 if drop path drops the row */

    /* The decisions of the values 2 `pair` and 2 `pair` + 1. */
    __device__ uint32_t decisions(int pair) const
    {
        return drop_decisions(drop_state(mt_drop_seed(seed, pair / 2)), pair % 2 != 0, thresholds);
    }

    /* Zero the values that are dropped. */
    __device__ void drop(Vector &vector) const
    {
        if (thresholds == 0)
            return;
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            uint32_t both = decisions(i / 2);
            uint32_t mask = i % 2 ? spread_signs<Halves::HIGH_HIGH>(both, both)
                                  : spread_signs<Halves::LOW_LOW>(both, both);
            vector.at[i] = __uint_as_float(__float_as_uint(vector.at[i]) & mask);
        }
    }

    /* The loaded values, with zeros for those that are dropped. */
    template <Vectorization VECTORIZATION> __device__ Vector kept(Loaded<VECTORIZATION> loaded) const
    {
        if constexpr (VECTORIZATION != Vectorization::WHOLE_BF16) {
            drop(loaded.vector);
        } else if (thresholds != 0) {
            auto mask = [&](int pair) { return spread_signs<Halves::LOW_HIGH>(decisions(pair), 0); };
            uint4 &w = loaded.words;
            w = {w.x & mask(0), w.y & mask(1), w.z & mask(2), w.w & mask(3)};
        }
        return loaded.values();
    }
};

/* The seed of a row's first group, and the row's factor. */
struct alignas(8) RowMask {
    uint32_t seed;
    float factor;
};

using RowMasks = RowTable<RowMask>;

struct RowDropout {
    Dropper values; /* its scale includes that of drop path */
    uint32_t path_salt, path_threshold;
    Divisor tokens;
    uint32_t groups_per_row;

    __device__ RowMask of_row(uint32_t row) const
    {
        if ((values.threshold | path_threshold) == 0)
            return {0, 1};
        uint32_t element = tokens.quotient(row);
        uint32_t token = row - element * tokens.divisor;
        int32_t sample = values.identity[2 * int64_t{element}];
        bool is_kept =
            path_threshold == 0 || mt_keeps_path(values.control->step_key, path_salt, sample, path_threshold);
        return {mt_drop_seed(values.element_key(element), token * groups_per_row),
                is_kept ? values.scale : 0};
    }

    /* The whole block must call this in every pass. */
    __device__ __forceinline__ VectorMask at(const Tile &tile, Spot spot, RowMasks &masks) const
    {
        RowMask mask = masks.at(tile, spot, [&](uint32_t row) { return of_row(row); });
        return {mt_drop_seed(mask.seed, tile.col / MT_DROP_GROUP), values.threshold * 0x10001U, mask.factor};
    }
};

/* For a call whose last two inputs are the control record and the identities of its first input. */
inline RowDropout row_dropout_of(const mt_call *call)
{
    const mt_view *control = &call->in[call->in_count - 2];
    mt_attributes a = call->attributes;
    if (a.per_sample) {
        a.path_rate = a.rate;
        a.path_salt = a.salt;
        a.rate = 0;
    }
    Dropper values = dropper_of(a, control[0], control[1]);
    values.scale *= mt_drop_scale(a.path_rate);
    return {values, a.path_salt, mt_drop_threshold(a.path_rate), divisor_of(call->in[0].tokens),
            mt_drop_groups_per_row(call->in[0].cols)};
}

#endif
