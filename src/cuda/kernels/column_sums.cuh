/* column_sums.cuh - sums over rows for parameters' gradients, in a fixed order.
 *
 * The bands of a Tiling are the parts of the sum. A thread sums its Vectors as it passes down its band, and
 * the block then adds up its threads' sums. parts.cu adds the parts to the gradients. */
#ifndef MT_CUDA_COLUMN_SUMS_CUH
#define MT_CUDA_COLUMN_SUMS_CUH

#include "cuda/kernels/tiling.cuh"

/* A Vector of sums from each thread of a block. The spare values put 32 columns in different banks. */
struct BlockSums {
    float at[VECTOR][BLOCK + WARP / VECTOR];

    __device__ void set(const Vector &sum)
    {
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            at[i][threadIdx.x] = sum.at[i];
    }

    /* Call put(col, total) for each of the tile's columns. A barrier must come between `set` and this. */
    template <class Put> __device__ void for_each_total(const Tile &tile, Put put) const
    {
        uint32_t width = min(tile.cols - tile.left, tile.lanes * VECTOR);
#pragma unroll 1
        for (uint32_t column = threadIdx.x; column < width; column += BLOCK) {
            const float *terms = &at[column % VECTOR][column / VECTOR];
            float total = 0;
#pragma unroll 4
            for (uint32_t row = 0; row < tile.step; row++)
                total += terms[row * tile.lanes];
            put(tile.left + column, total);
        }
    }
};

/* A call's scratch for partial sums. Each part has one or more groups of sums, with a sum for each column. */
struct Parts {
    float *data;
    int64_t stride;

    __device__ float *of(const Tile &tile, int64_t group) const
    {
        return data + tile.band * stride + group * tile.cols;
    }

    __device__ void put(const Tile &tile, int64_t group, const BlockSums &sums) const
    {
        float *to = of(tile, group);
        sums.for_each_total(tile, [&](uint32_t col, float total) { to[col] = total; });
    }
};

inline Parts parts_of(const mt_call *call)
{
    const mt_view &parts = call->out[call->out_count - 1];
    return {data_of<float>(parts), parts.cols};
}

/* The tiles for a sum over the rows of a call's first input. */
inline Tiling tiling_of_parts(const mt_call *call, int lanes)
{
    return tiling_of(call->in[0], lanes, mt_split_rows(&call->in[0], &call->out[call->out_count - 1]));
}

#endif
