/* mixer_dropout.cuh - a Mixer's two dropouts and its drop path, as masks on pairs of bf16 values.
 *
 * base/dropout.h defines the decisions. One thread derives each item's seeds, and leaves them in shared
 * memory. The masks only zero values: the kernels apply all the scales at once, to fp32 sums. */
#ifndef MT_CUDA_MIXER_DROPOUT_CUH
#define MT_CUDA_MIXER_DROPOUT_CUH

#include "cuda/kernels/divisor.cuh"
#include "cuda/kernels/dropout.cuh"
#include "cuda/kernels/mixer_lines.cuh"

/* What an item's decisions depend on, beside the step and the salt. */
struct ItemIdentity {
    int32_t sample, slot;
    uint32_t token; /* within its element; 0 if the item is a whole element */
};

/* The seeds of an item's first group in each mask, and whether drop path keeps it: -1 if so, else 0. */
struct ItemSeeds {
    uint32_t hidden, out;
    int8_t path;
};

template <class S> struct alignas(16) Seeds {
    static_assert(S::ITEMS <= BLOCK, "a thread for each item");
    uint32_t hidden[S::ITEMS], out[S::ITEMS];
    int8_t path[S::ITEMS];

    /* In both, `thread` is threadIdx.x, which may be unhoisted. */
    __device__ void set_hidden(unsigned thread, ItemSeeds mine)
    {
        if (thread < S::ITEMS)
            hidden[thread] = mine.hidden;
    }

    __device__ void set_output(unsigned thread, ItemSeeds mine)
    {
        if (thread < S::ITEMS) {
            out[thread] = mine.out;
            path[thread] = mine.path;
        }
    }
};

struct MixerDropout {
    const mt_control *control;
    const int2 *identity;
    Divisor tokens;
    uint32_t hidden_salt, out_salt, path_salt;
    uint32_t thresholds;                /* dropout's, in both halves of the word; 0 without dropout */
    uint32_t path_threshold;            /* 0 without drop path */
    uint32_t hidden_groups, out_groups; /* in one row of each mask */
    float out_scale;                    /* of the second dropout and the drop path together */
    float whole_scale;                  /* of those and the first dropout */

    __device__ bool is_on() const
    {
        return (thresholds | path_threshold) != 0;
    }

    /* Load the identity of this thread's item. This is separate from making the seeds, so that other work
     * can hide the load's latency. */
    template <class S> __device__ ItemIdentity fetch_identity(Extent extent) const
    {
        if (!is_on() || static_cast<int>(threadIdx.x) >= extent.count)
            return {};
        uint32_t item = extent.first + threadIdx.x;
        int2 id = identity[S::OVER_TOKENS ? item : tokens.quotient(item)];
        return {id.x, id.y, S::OVER_TOKENS ? 0 : tokens.remainder(item)};
    }

    template <class S> __device__ ItemSeeds seeds_of(ItemIdentity id, uint32_t step_key) const
    {
        return is_on() && threadIdx.x < S::ITEMS ? derive_seeds(id, step_key) : ItemSeeds{};
    }

    /* Derive all of this thread's seeds, and store them. `thread` is threadIdx.x, which may be unhoisted. */
    template <class S>
    __device__ void set_seeds(Seeds<S> &seeds, unsigned thread, ItemIdentity id, uint32_t step_key) const
    {
        if (thread >= S::ITEMS)
            return;
        ItemSeeds mine = derive_seeds(id, step_key);
        seeds.set_hidden(thread, mine);
        seeds.set_output(thread, mine);
    }

    __device__ ItemSeeds derive_seeds(ItemIdentity id, uint32_t step_key) const
    {
        auto seed = [&](uint32_t salt, uint32_t groups) {
            return mt_drop_seed(mt_element_key(step_key, salt, id.sample, id.slot), id.token * groups);
        };
        bool is_kept = path_threshold == 0 || mt_keeps_path(step_key, path_salt, id.sample, path_threshold);
        return {seed(hidden_salt, hidden_groups), seed(out_salt, out_groups),
                static_cast<int8_t>(is_kept ? -1 : 0)};
    }

    /* The seed of group `group` in the tile's row `first` + `row`. `first` is a multiple of 16, and `row` is
     * below 16. */
    template <class S>
    __device__ uint32_t hidden_seed(const Seeds<S> &seeds, unsigned first, unsigned row, unsigned group) const
    {
        uint32_t seed = seeds.hidden[first / S::ITEM_ROWS + (S::OVER_TOKENS ? 0 : row)];
        return mt_drop_seed(seed,
                            group + (S::OVER_TOKENS ? (first % S::ITEM_ROWS + row) * hidden_groups : 0));
    }

    /* Apply the second dropout and the drop path to this thread's Vector in one pass of a tile. */
    template <class S> __device__ uint4 drop_output(uint4 w, const Seeds<S> &seeds, int pass) const
    {
        using V = Vectors<S>;
        uint32_t seed = mt_drop_seed(seeds.out[V::item(pass)],
                                     V::line_in_item(pass) * out_groups + V::col() / MT_DROP_GROUP);
        uint32_t left = drop_state(seed);
        uint32_t right = drop_state(mt_drop_seed(seed, 1));
        auto path = static_cast<uint32_t>(int32_t{seeds.path[V::item(pass)]});
        auto mask = [&](uint32_t state, bool second) {
            return spread_signs<Halves::LOW_HIGH>(drop_decisions(state, second, thresholds), 0) & path;
        };
        return {w.x & mask(left, false), w.y & mask(left, true), w.z & mask(right, false),
                w.w & mask(right, true)};
    }
};

#endif
