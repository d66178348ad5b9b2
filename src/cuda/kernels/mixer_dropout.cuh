/* mixer_dropout.cuh - a Mixer's two dropouts, which make mt_draw's decisions in fewer instructions.
 *
 * A draw is mt_mix32(key + (coordinate + 1) MT_GOLDEN). One thread per row works out that argument for the
 * row's first value, its "seed"; any other value of the row is then an addition away. */
#ifndef MT_CUDA_MIXER_DROPOUT_CUH
#define MT_CUDA_MIXER_DROPOUT_CUH

#include "base/random.h"
#include "cuda/kernels/mixer_lines.cuh"

/* What a row's dropout decisions depend on, beside the step and the salt. */
struct RowIdentity {
    int32_t sample, slot;
    uint32_t row; /* within its element */
};

template <class S> struct alignas(16) Seeds {
    static_assert(S::ROWS <= BLOCK, "a thread per row");
    uint32_t hidden[S::ROWS], out[S::ROWS];
};

struct MixerDropout {
    const mt_control *control;
    const int2 *identity;
    uint32_t tokens, hidden_salt, out_salt, threshold;
    float scale;

    __device__ bool is_on() const
    {
        return threshold != 0;
    }

    /* Load the identity of this thread's row. This is separate from seed_rows, so that other work can hide
     * the load's latency. */
    template <class S> __device__ RowIdentity fetch_identity(Extent extent) const
    {
        int unit = my_thread() / S::UNIT_ROWS;
        if (!is_on() || unit >= extent.count)
            return {};
        auto index = static_cast<uint32_t>(extent.first + unit); /* a plan's rows fit 31 bits */
        int2 id = identity[S::OVER_TOKENS ? index : index / tokens];
        return {id.x, id.y, S::OVER_TOKENS ? threadIdx.x % S::UNIT_ROWS : index % tokens};
    }

    template <class S> __device__ void seed_rows(Seeds<S> &seeds, uint32_t step_key, RowIdentity id) const
    {
        if (!is_on() || my_thread() >= S::ROWS)
            return;
        uint32_t start = (id.row * S::WIDTH + 1) * MT_GOLDEN;
        seeds.hidden[my_thread()] = mt_element_key(step_key, hidden_salt, id.sample, id.slot) + start;
        seeds.out[my_thread()] = mt_element_key(step_key, out_salt, id.sample, id.slot) + start;
    }

    /* The dropout factor, 0 or 1 / (1 - rate), of value `index` in a row. This is mt_mix32 with one shift
     * saved. Its last step, x ^ (x >> 16), changes only the low half, which matters only where the high half
     * equals the threshold's. So the threshold's high half can stand in for the shifted x. */
    __device__ float factor(uint32_t seed, int index) const
    {
        uint32_t x = seed + static_cast<uint32_t>(index) * MT_GOLDEN;
        x = (x ^ (x >> 16)) * MT_MIX_FIRST;
        x = (x ^ (x >> 15)) * MT_MIX_SECOND;
        return (x ^ (threshold >> 16)) >= threshold ? scale : 0;
    }

    /* The dropout factors of this warp's hidden units, for the 16 rows from `row`. */
    template <class S> __device__ Square hidden_factors(const Seeds<S> &seeds, int row) const
    {
        Square factors;
#pragma unroll
        for (int j = 0; j < 2; j++) {
            uint2 pair = *reinterpret_cast<const uint2 *>(&seeds.hidden[row + Square::across(j, 0)]);
#pragma unroll
            for (int i = 0; i < 4; i++)
                factors.at[j][i] = factor(i % 2 ? pair.y : pair.x, my_slice<S>() + Square::down(i));
        }
        return factors;
    }

    template <class S> __device__ void drop_output(Vector &vector, const Seeds<S> &seeds, int pass) const
    {
        using Out = Vectors<S, S::WIDTH>;
        uint32_t seed = seeds.out[Out::row(pass)];
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            vector.at[i] *= factor(seed, Out::feature(pass) + i * (S::OVER_TOKENS ? S::WIDTH : 1));
    }
};

#endif
