/* column_sums.cuh - add sums over rows to parameter gradients, in a fixed order.
 *
 * One launch sums each part of the rows into `parts`, and parts.cu adds those to the gradients. A call has
 * one or more groups of `cols` sums. */
#ifndef MT_CUDA_COLUMN_SUMS_CUH
#define MT_CUDA_COLUMN_SUMS_CUH

#include "cuda/kernels/values.cuh"

/* How one launch shares out its sums. A block takes one part of the rows, one group, and one of the
 * `chunks` into which the columns are cut. */
struct SumLayout {
    int64_t rows, cols, groups;
    mt_split split;
    int lanes; /* threads along a row; the block's other threads take other rows */
    int64_t chunks;
};

inline SumLayout sum_layout(const mt_view &dy, const mt_view &parts, int lanes)
{
    return {mt_rows(&dy),
            dy.cols,
            parts.cols / dy.cols,
            mt_split_rows(&dy, &parts),
            lanes,
            mt_ceil_div(dy.cols, lanes * VECTOR)};
}

/* The base of a first launch's terms: it puts each block's sums into `parts`. */
struct ToParts {
    float *parts; /* [part, group, col] */

    __device__ void put(const SumLayout &l, int64_t part, int64_t group, int64_t col, float sum) const
    {
        parts[(part * l.groups + group) * l.cols + col] = sum;
    }
};

/* A Vector of sums from each thread of a block. The spare values put 32 columns in different banks. */
struct BlockSums {
    float at[VECTOR][BLOCK + WARP / VECTOR];

    __device__ void set(const Vector &sum)
    {
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            at[i][threadIdx.x] = sum.at[i];
    }

    /* The total of one column over all the threads that hold it. Call it after a barrier. */
    __device__ float of_column(int column, int lanes) const
    {
        float total = 0;
        for (int thread = column / VECTOR; thread < BLOCK; thread += lanes)
            total += at[column % VECTOR][thread];
        return total;
    }
};

template <class Terms> struct Sums {
    SumLayout layout;
    Terms terms;
};

/* Sums Terms::term over a part of the rows, and hands each sum to Terms::put. It asks for each term
 * exactly once, so `term` may also store it. At most a warp's lanes lie along a row. */
template <class Terms> __global__ void __launch_bounds__(BLOCK) column_sum_kernel(Sums<Terms> k)
{
    __shared__ BlockSums sums;
    const SumLayout &l = k.layout;
    int64_t left = blockIdx.x % l.chunks * l.lanes * VECTOR;
    int64_t group = blockIdx.x / l.chunks % l.groups;
    int64_t part = blockIdx.x / l.chunks / l.groups;
    int64_t col = left + threadIdx.x % l.lanes * VECTOR;
    int64_t end = col < l.cols ? mt_min((part + 1) * l.split.per_part, l.rows) : 0;
    Vector sum = {};
    for (int64_t row = part * l.split.per_part + threadIdx.x / l.lanes; row < end; row += BLOCK / l.lanes) {
        Vector term = k.terms.term(l, row, group, col);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum.at[i] += term.at[i];
    }
    sums.set(sum);
    __syncthreads();
    int column = static_cast<int>(threadIdx.x);
    if (column < l.lanes * VECTOR && left + column < l.cols)
        k.terms.put(l, part, group, left + column, sums.of_column(column, l.lanes));
}

/* Enqueue both launches. The terms have the shape of the call's first input, and their type derives from
 * ToParts. */
template <class Terms> void sum_rows(mt_queue *queue, const mt_call *call, Terms terms)
{
    const mt_view &parts = call->out[call->out_count - 1];
    SumLayout l = sum_layout(call->in[0], parts, lanes_for(call->in[0].cols));
    terms.parts = data_of<float>(parts);
    launch_blocks(queue, column_sum_kernel<Terms>, l.split.parts * l.groups * l.chunks,
                  Sums<Terms>{l, terms});
    mt_launch_finish_sums(queue, call);
}

#endif
