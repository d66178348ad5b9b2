/* mixer_norm.cuh - LayerNorm and its gradient, on the lines of a Mixer's tile.
 *
 * The variance is the mean square less the squared mean, so padded columns, which hold zeros, add nothing to
 * either sum. Its relative error is about 2^-23 (mean / deviation)^2, which is below bf16's own
 * until the mean is some 180 deviations. The norm's weight and bias are zero in padded columns, and so is its
 * result. Epsilon must be positive, since padded lines have no variance. */
#ifndef MT_CUDA_MIXER_NORM_CUH
#define MT_CUDA_MIXER_NORM_CUH

#include "cuda/kernels/mixer_lines.cuh"

/* Two numbers for each of COUNT lines that LANES lanes share. Each lane holds those of only one line, so
 * one shuffle, and one square root, serves all the lines. */
template <int LANES, int COUNT> struct LinePairs {
    float2 mine;

    /* Add up every lane's terms for each line. A step halves the lines that a lane still holds. */
    static __device__ LinePairs sum(float2 (&terms)[COUNT])
    {
#pragma unroll
        for (int kept = COUNT / 2; kept > 0; kept /= 2) {
            int distance = kept * (LANES / COUNT);
            bool is_upper = (threadIdx.x & distance) != 0;
            auto exchange = [&](float lower, float upper) {
                return (is_upper ? upper : lower) +
                       __shfl_xor_sync(WHOLE_WARP, is_upper ? lower : upper, distance);
            };
#pragma unroll
            for (int i = 0; i < kept; i++)
                terms[i] = {exchange(terms[i].x, terms[i + kept].x), exchange(terms[i].y, terms[i + kept].y)};
        }
        return {{group_sum(terms[0].x, LANES / COUNT), group_sum(terms[0].y, LANES / COUNT)}};
    }

    __device__ float2 of(int line) const
    {
        int lane = line * (LANES / COUNT);
        return {__shfl_sync(WHOLE_WARP, mine.x, lane, LANES), __shfl_sync(WHOLE_WARP, mine.y, lane, LANES)};
    }
};

/* Lines are normalised this many passes at a time. */
constexpr int NORM_PASSES = 4;

/* For each line, the factor and the addend that give it a mean of 0 and a variance of 1. */
template <class S> using Statistics = LinePairs<S::LANES, NORM_PASSES>;

struct MixerNorm {
    const float *weight, *bias; /* null if there is no norm */
    float epsilon, inverse_cols;

    /* This thread's columns of `weight` or `bias`, and zeros beyond the true size. */
    template <class S>
    static __device__ Vector my_columns(const float *parameter, ItemSize size, unsigned thread)
    {
        int first = static_cast<int>(thread % S::LANES * VECTOR);
        if (size.is_whole && parameter) {
            float4 a = *reinterpret_cast<const float4 *>(parameter + first);
            float4 b = *reinterpret_cast<const float4 *>(parameter + first + 4);
            return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
        }
        Vector values;
        int count = parameter ? size.cols - first : 0;
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            values.at[i] = i < count ? (parameter + first)[i] : 0;
        return values;
    }

    /* The statistics of NORM_PASSES passes of x from `first`. */
    template <class S> __device__ Statistics<S> statistics_of(const Vectors<S> &x, int first) const
    {
        float2 sums[NORM_PASSES];
#pragma unroll
        for (int p = 0; p < NORM_PASSES; p++) {
            Vector values = bf16_values(x.words[first + p]);
            sums[p] = {values.at[0], values.at[0] * values.at[0]};
#pragma unroll
            for (int i = 1; i < VECTOR; i++)
                sums[p] = {sums[p].x + values.at[i], fmaf(values.at[i], values.at[i], sums[p].y)};
        }
        float2 total = Statistics<S>::sum(sums).mine;
        float mean = total.x * inverse_cols;
        float variance = fmaxf(fmaf(-mean, total.x, total.y) * inverse_cols, 0.0F);
        float factor = rsqrtf(variance + epsilon);
        return {{factor, -mean * factor}};
    }

    /* Normalise NORM_PASSES passes of x from `first`, in place. */
    template <class S>
    __device__ Statistics<S> apply(Vectors<S> &x, int first, const Vector &my_weight,
                                   const Vector &my_bias) const
    {
        Statistics<S> statistics = statistics_of(x, first);
#pragma unroll
        for (int p = 0; p < NORM_PASSES; p++) {
            float2 line = statistics.of(p);
            Vector values = bf16_values(x.words[first + p]);
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                values.at[i] = fmaf(fmaf(values.at[i], line.x, line.y), my_weight.at[i], my_bias.at[i]);
            x.words[first + p] = bf16_words(values);
        }
        return statistics;
    }

    /* Replace x by its gradient, for passes `first` and `first` + 1, given that of the norm's result. Adds
     * this thread's terms to the parameters' gradients. */
    template <class S>
    __device__ void differentiate(Vectors<S> &x, Tile<S> &dresult, int first, Statistics<S> statistics,
                                  const Vector &my_weight, Vector &dweight, Vector &dbias) const
    {
        Vector standard[2];
        Vector dstandard[2];
        float2 sums[2] = {};
        float factors[2];
#pragma unroll
        for (int p = 0; p < 2; p++) {
            float2 line = statistics.of(first + p);
            factors[p] = line.x;
            standard[p] = bf16_values(x.words[first + p]);
            dstandard[p] = bf16_values(x.in(dresult, first + p));
#pragma unroll
            for (int i = 0; i < VECTOR; i++) {
                float &value = standard[p].at[i];
                float &grad = dstandard[p].at[i];
                value = fmaf(value, line.x, line.y);
                dweight.at[i] = fmaf(grad, value, dweight.at[i]);
                dbias.at[i] += grad;
                grad *= my_weight.at[i];
                sums[p] = {sums[p].x + grad, fmaf(grad, value, sums[p].y)};
            }
        }
        auto totals = LinePairs<S::LANES, 2>::sum(sums);
#pragma unroll
        for (int p = 0; p < 2; p++) {
            float2 total = totals.of(p);
            float share = -factors[p] * inverse_cols;
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                dstandard[p].at[i] = fmaf(dstandard[p].at[i], factors[p],
                                          fmaf(total.y * share, standard[p].at[i], total.x * share));
            x.words[first + p] = bf16_words(dstandard[p]);
        }
    }
};

#endif
