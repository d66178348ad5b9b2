/* mixer_lines.cuh - move a Mixer's tiles between device and shared memory, with LayerNorm on the way.
 *
 * A thread owns the same Vectors of every tile: one in each pass over the lines, always in the same
 * columns. So it needs no barrier to read what it copied itself. The next tile's x waits in registers:
 * at 128 channels there is no room for another buffer, and the norm needs it there anyway. */
#ifndef MT_CUDA_MIXER_LINES_CUH
#define MT_CUDA_MIXER_LINES_CUH

#include "cuda/kernels/mixer_tiles.cuh"

/* Eight bf16 values as floats. narrowed() rounds them back. */
__device__ __forceinline__ Vector widened(uint4 w)
{
    return {{first_of(w.x), second_of(w.x), first_of(w.y), second_of(w.y), first_of(w.z), second_of(w.z),
             first_of(w.w), second_of(w.w)}};
}

__device__ __forceinline__ uint4 narrowed(const Vector &vector)
{
    const float *v = vector.at;
    return {bf16_pair(v[0], v[1]), bf16_pair(v[2], v[3]), bf16_pair(v[4], v[5]), bf16_pair(v[6], v[7])};
}

__device__ __forceinline__ uint32_t pair_sum(uint32_t a, uint32_t b)
{
    auto as_pair = [](uint32_t word) {
        return __nv_bfloat162(
            __nv_bfloat162_raw{static_cast<uint16_t>(word), static_cast<uint16_t>(word >> 16)});
    };
    __nv_bfloat162_raw sum = __hadd2(as_pair(a), as_pair(b));
    return sum.x | static_cast<uint32_t>(sum.y) << 16;
}

__device__ __forceinline__ uint4 bf16_sum(uint4 a, uint4 b)
{
    return {pair_sum(a.x, b.x), pair_sum(a.y, b.y), pair_sum(a.z, b.z), pair_sum(a.w, b.w)};
}

/* The units that exist in one tile. A tile beyond the last has none. */
struct Extent {
    int64_t first;
    int count;
};

/* This thread's Vectors of a Tile<S, FEATURES>. In device memory a row has `features` values. */
template <class S, int FEATURES> struct Vectors {
    using Shared = Tile<S, FEATURES>;
    static constexpr int LANES = Shared::COLS / VECTOR, PASS_LINES = BLOCK / LANES;
    static constexpr int PASSES = (Shared::LINES + PASS_LINES - 1) / PASS_LINES;
    uint4 words[PASSES];

    static __device__ int col()
    {
        return my_thread() % LANES * VECTOR;
    }

    /* Where eight lanes span several lines, they take lines LANES apart, which share no bank. */
    static __device__ int line(int pass)
    {
        constexpr int TOGETHER = LANES < 8 ? 8 / LANES : 1;
        int n = my_thread() / LANES;
        return pass * PASS_LINES + n / 8 * 8 + n % 8 / TOGETHER + n % TOGETHER * LANES;
    }

    static __device__ bool in_tile(int pass)
    {
        return (pass + 1) * PASS_LINES <= Shared::LINES || line(pass) < Shared::LINES;
    }

    static __device__ int unit(int pass)
    {
        return S::OVER_TOKENS ? line(pass) / FEATURES : line(pass);
    }

    /* The feature of the Vector's first value. */
    static __device__ int feature(int pass)
    {
        return S::OVER_TOKENS ? line(pass) % FEATURES : col();
    }

    static __device__ int row(int pass)
    {
        return S::OVER_TOKENS ? unit(pass) * S::UNIT_ROWS + col() : line(pass);
    }

    static __device__ uint4 &in(Shared &tile, int pass)
    {
        return *reinterpret_cast<uint4 *>(tile.at(line(pass), col()));
    }

    static __device__ bool exists(Extent extent, int features, int pass)
    {
        return unit(pass) < extent.count && feature(pass) < features;
    }

    static __device__ int64_t offset(Extent extent, int features, int pass)
    {
        int within = (unit(pass) * features + feature(pass)) * S::UNIT_ROWS + (S::OVER_TOKENS ? col() : 0);
        return extent.first * (features * S::UNIT_ROWS) + within;
    }

    /* Load this thread's Vectors into registers. Those that do not exist become zeros. */
    __device__ void fetch(const mt_bf16 *from, Extent extent, int features)
    {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            words[pass] = {};
            if (exists(extent, features, pass))
                words[pass] = *reinterpret_cast<const uint4 *>(from + offset(extent, features, pass));
        }
    }

    /* Start copying this thread's Vectors into shared memory. Those that do not exist become zeros. */
    static __device__ void start_copy(Shared &tile, const mt_bf16 *from, Extent extent)
    {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            bool valid = exists(extent, FEATURES, pass);
            copy_async(&in(tile, pass), from + (valid ? offset(extent, FEATURES, pass) : 0), valid);
        }
        copy_commit();
    }

    static __device__ void write(mt_bf16 *to, Extent extent, int features, int pass, uint4 w)
    {
        if (exists(extent, features, pass))
            store_words(to + offset(extent, features, pass), w.x, w.y, w.z, w.w);
    }
};

/* One fp32 value per column, in shared memory, laid out so that lanes read adjacent words. */
template <int LANES> struct ColumnValues {
    float4 halves[2][LANES];

    __device__ void fill(const float *from)
    {
        int i = my_thread();
        if (i < 2 * LANES)
            halves[i % 2][i / 2] = reinterpret_cast<const float4 *>(from)[i];
    }

    __device__ Vector mine() const
    {
        float4 a = halves[0][my_thread() % LANES];
        float4 b = halves[1][my_thread() % LANES];
        return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    }
};

/* LayerNorm over a line, which LANES lanes share. */
template <int LANES> struct LineNorm {
    ColumnValues<LANES> weight, bias;

    static __device__ float line_mean(float sum)
    {
        return group_sum(sum, LANES) * (1.0F / (LANES * VECTOR));
    }

    /* Shift and scale the line to a mean of 0 and a variance of 1. Returns 1 / deviation. */
    static __device__ float standardise(Vector &x, float epsilon)
    {
        float sum = 0;
#pragma unroll
        for (float value : x.at)
            sum += value;
        float mean = line_mean(sum);
        float squares = 0;
#pragma unroll
        for (float &value : x.at) {
            value -= mean;
            squares = fmaf(value, value, squares);
        }
        float inverse_deviation = rsqrtf(line_mean(squares) + epsilon);
#pragma unroll
        for (float &value : x.at)
            value *= inverse_deviation;
        return inverse_deviation;
    }

    __device__ uint4 apply(uint4 words, float epsilon) const
    {
        Vector x = widened(words);
        standardise(x, epsilon);
        Vector y = bias.mine();
        Vector w = weight.mine();
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            y.at[i] = fmaf(x.at[i], w.at[i], y.at[i]);
        return narrowed(y);
    }

    /* Returns dx, and adds to the parameters' gradients. */
    __device__ uint4 differentiate(uint4 dy, uint4 words, float epsilon, Vector &dweight, Vector &dbias) const
    {
        Vector x = widened(words);
        float inverse_deviation = standardise(x, epsilon);
        Vector d = widened(dy);
        Vector w = weight.mine();
        float sum = 0;
        float along = 0;
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            dweight.at[i] = fmaf(d.at[i], x.at[i], dweight.at[i]);
            dbias.at[i] += d.at[i];
            d.at[i] *= w.at[i];
            sum += d.at[i];
            along = fmaf(d.at[i], x.at[i], along);
        }
        sum = line_mean(sum) * inverse_deviation;
        along = line_mean(along) * inverse_deviation;
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            d.at[i] = fmaf(d.at[i], inverse_deviation, -fmaf(along, x.at[i], sum));
        return narrowed(d);
    }
};

/* Put the MLP's input into `tile`: x, normalised if the form is residual. */
template <class S, class In = Vectors<S, S::IN>>
__device__ __forceinline__ void place_input(Tile<S, S::IN> &tile, const Vectors<S, S::IN> &x,
                                            const LineNorm<In::LANES> &norm, float epsilon)
{
#pragma unroll
    for (int pass = 0; pass < In::PASSES; pass++) {
        if constexpr (S::RESIDUAL)
            In::in(tile, pass) = norm.apply(x.words[pass], epsilon);
        else if (In::in_tile(pass))
            In::in(tile, pass) = x.words[pass];
    }
}

#endif
