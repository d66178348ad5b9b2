/* mixer_dropout.cuh - a Mixer's two dropouts and its drop path, as masks on pairs of bf16 values.
 *
 * base/dropout.h defines the decisions. One thread derives each item's seeds, and leaves them in shared
 * memory. The masks only zero values: the kernels apply all the scales at once, to fp32 sums. */
#ifndef MT_CUDA_MIXER_DROPOUT_CUH
#define MT_CUDA_MIXER_DROPOUT_CUH

#include "base/dropout.h"
#include "cuda/kernels/mixer_lines.cuh"

/* What an item's decisions depend on, beside the step and the salt. */
struct ItemIdentity {
    int32_t sample, slot;
    uint32_t token; /* within its element; 0 if the item is a whole element */
};

template <class S> struct alignas(16) Seeds {
    static_assert(S::ITEMS <= BLOCK, "a thread for each item");
    uint32_t hidden[S::ITEMS], out[S::ITEMS]; /* of the item's first group in each mask */
    bool keeps_path[S::ITEMS];
};

struct MixerDropout {
    const mt_control *control;
    const int2 *identity;
    uint32_t tokens;
    uint32_t hidden_salt, out_salt, path_salt;
    uint32_t thresholds;                /* dropout's, in both halves of the word; 0 without dropout */
    uint32_t path_threshold;            /* 0 without drop path */
    uint32_t hidden_groups, out_groups; /* in one row of each mask */
    float out_scale;                    /* of the second dropout and the drop path together */
    float whole_scale;                  /* of those and the first dropout */

    template <class S> __device__ bool has_seeds_to_make() const
    {
        return (thresholds | path_threshold) != 0 && threadIdx.x < S::ITEMS;
    }

    /* Load the identity of this thread's item. This is separate from making the seeds, so that other work
     * can hide the load's latency. */
    template <class S> __device__ ItemIdentity fetch_identity(Extent extent) const
    {
        if (!has_seeds_to_make<S>() || static_cast<int>(threadIdx.x) >= extent.count)
            return {};
        uint32_t item = extent.first + threadIdx.x;
        int2 id = identity[S::OVER_TOKENS ? item : item / tokens];
        return {id.x, id.y, S::OVER_TOKENS ? 0 : item % tokens};
    }

    template <class S> __device__ void seed_hidden(Seeds<S> &seeds, uint32_t step_key, ItemIdentity id) const
    {
        if (has_seeds_to_make<S>())
            seeds.hidden[threadIdx.x] = mt_drop_seed(mt_element_key(step_key, hidden_salt, id.sample, id.slot), id.token * hidden_groups);
    }

    template <class S> __device__ void seed_output(Seeds<S> &seeds, uint32_t step_key, ItemIdentity id) const
    {
        if (!has_seeds_to_make<S>())
            return;
        seeds.out[threadIdx.x] = mt_drop_seed(mt_element_key(step_key, out_salt, id.sample, id.slot), id.token * out_groups);
        if (path_threshold != 0)
            seeds.keeps_path[threadIdx.x] = mt_keeps_path(step_key, path_salt, id.sample, path_threshold);
    }

    /* The seed of group `group` in the tile's row `first` + `row`. `first` is a multiple of 16, and `row` is
     * below 16. */
    template <class S>
    __device__ uint32_t hidden_seed(const Seeds<S> &seeds, unsigned first, unsigned row, unsigned group) const
    {
        uint32_t seed = seeds.hidden[first / S::ITEM_ROWS + (S::OVER_TOKENS ? 0 : row)];
        return mt_drop_seed(seed, group + (S::OVER_TOKENS ? (first % S::ITEM_ROWS + row) * hidden_groups : 0));
    }

    /* The decisions of a group's first or second two columns: the top bit of a half is set if its column is
     * kept. Setting those bits first keeps a borrow within its own half. */
    __device__ uint32_t decisions(uint32_t state, bool second) const
    {
        return (mt_drop_word(state, second) | 0x80008000U) - thresholds;
    }

    /* Apply the second dropout and the drop path to this thread's Vectors of a tile. */
    template <class S> __device__ void drop_output(Vectors<S> &y, const Seeds<S> &seeds) const
    {
        if (thresholds != 0)
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass++) {
                uint32_t seed = mt_drop_seed(seeds.out[y.item(pass)], y.line_in_item(pass) * out_groups + y.col() / MT_DROP_GROUP);
                uint32_t left = mt_drop_state(seed);
                uint32_t right = mt_drop_state(mt_drop_seed(seed, 1));
                auto mask = [&](uint32_t state, bool second) { return spread_signs<Halves::LOW_HIGH>(decisions(state, second), 0); };
                uint4 &w = y.words[pass];
                w = {w.x & mask(left, false), w.y & mask(left, true), w.z & mask(right, false), w.w & mask(right, true)};
            }
        if (path_threshold != 0)
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass++)
                y.words[pass] = seeds.keeps_path[y.item(pass)] ? y.words[pass] : uint4{};
    }
};

#endif
