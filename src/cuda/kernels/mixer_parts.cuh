/* mixer_parts.cuh - from a thread block's sums in registers to its part of a Mixer's parameter gradients.
 *
 * Several warps, or several lanes, have sums for the same value. Each function adds those up through
 * `scratch`, in a fixed order, and writes only the values that lie within the true sizes. The whole block
 * must call it, and may reuse `scratch` afterwards. `thread` is threadIdx.x, which may be unhoisted. */
#ifndef MT_CUDA_MIXER_PARTS_CUH
#define MT_CUDA_MIXER_PARTS_CUH

#include "cuda/kernels/mixer_weights.cuh"

/* In the backward kernel a warp takes one slice of the hidden units, for the 64 rows of its group. */
constexpr int GROUP_SQUARES = 4;
template <class S> constexpr int GROUPS = WARPS / S::SLICES;

template <class S> __device__ __forceinline__ unsigned my_slice(unsigned thread = threadIdx.x)
{
    return thread / WARP % S::SLICES * SIDE;
}

template <class S> __device__ __forceinline__ unsigned my_group(unsigned thread = threadIdx.x)
{
    return thread / WARP / S::SLICES;
}

template <class S> union PartScratch {
    float matrices[GROUPS<S>][S::WIDTH][S::WIDTH + 4];
    float vectors[BLOCK * VECTOR];
};

/* Where a chunk of a weight's gradient goes. Columns from `cols` up to `stored_cols` become zeros. */
struct PartMatrix {
    float *first;
    int stride, lines, cols, stored_cols;
};

/* `sums` is [this warp's slice, features]. It is written as [units, features], or the other way round if
 * TRANSPOSED. */
template <class S, bool TRANSPOSED>
__device__ __forceinline__ void write_matrix(unsigned thread, PartMatrix to, PartScratch<S> &scratch,
                                             const Square (&sums)[S::SLICES], float scale)
{
    auto &mine = scratch.matrices[my_group<S>(thread)];
#pragma unroll
    for (int n = 0; n < S::SLICES; n++)
#pragma unroll
        for (int i = 0; i < 8; i++) {
            unsigned unit = my_slice<S>(thread) + unit_at(Square::down(0, thread)) + i % 4 / 2;
            unsigned feature = n * SIDE + Square::across(i / 4, i % 4, thread);
            (TRANSPOSED ? mine[feature][unit] : mine[unit][feature]) = sums[n].at[i / 4][i % 4];
        }
    __syncthreads();
#pragma unroll 2
    for (auto line = static_cast<int>(thread / WARP); line < to.lines; line += WARPS)
#pragma unroll
        for (int first = 0; first < S::WIDTH; first += WARP) {
            int col = first + static_cast<int>(thread % WARP);
            float sum = scratch.matrices[0][line][col];
#pragma unroll
            for (int group = 1; group < GROUPS<S>; group++)
                sum += scratch.matrices[group][line][col];
            if (col < to.stored_cols)
                to.first[line * to.stride + col] = col < to.cols ? sum * scale : 0;
        }
    __syncthreads();
}

/* to[i] = `start` plus `scale` times the sum of copies[c][i], for i below `count`. A copy is LENGTH long. */
template <int COPIES, int LENGTH>
__device__ __forceinline__ void add_copies(unsigned thread, float *to, int count, const float *copies,
                                           float scale, float start = 0)
{
    __syncthreads();
    if (static_cast<int>(thread) < count) {
        float sum = 0;
#pragma unroll 8
        for (int c = 0; c < COPIES; c++)
            sum += copies[c * LENGTH + thread];
        to[thread] = fmaf(sum, scale, start);
    }
    __syncthreads();
}

/* `sums` is for this thread's two rows of an mma result, which are two of its warp's 16 features. With
 * BY_POSITION those are hidden units, in the order of mixer_weights.cuh. */
template <class S, bool BY_POSITION>
__device__ __forceinline__ void write_bias(unsigned thread, float *to, int count, PartScratch<S> &scratch,
                                           float2 sums, float scale)
{
    if (thread % 4 == 0)
#pragma unroll
        for (int i = 0; i < 4; i += 2)
            scratch.vectors[thread / WARP * SIDE +
                            (BY_POSITION ? unit_at(Square::down(i, thread)) : Square::down(i, thread))] =
                i == 0 ? sums.x : sums.y;
    add_copies<GROUPS<S>, S::WIDTH>(thread, to, count, scratch.vectors, scale);
}

/* `sums` is for this thread's columns of a line. With `adds`, they are added to what an earlier chunk wrote.
 */
template <class S>
__device__ __forceinline__ void write_columns(unsigned thread, float *to, int count, PartScratch<S> &scratch,
                                              const Vector &sums, bool adds)
{
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        scratch.vectors[thread * VECTOR + i] = sums.at[i];
    add_copies<S::PASS_LINES, S::COLS>(thread, to, count, scratch.vectors, 1,
                                       adds && static_cast<int>(thread) < count ? to[thread] : 0);
}

#endif
