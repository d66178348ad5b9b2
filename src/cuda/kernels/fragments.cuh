/* fragments.cuh - mma operands from 16 x 16 blocks of bf16 in shared memory.
 *
 * `block` is the block's first value and `stride` the values between its stored rows. A stride of
 * a multiple of 16, plus 8, puts the eight rows of each tile in different banks. */
#ifndef MT_CUDA_FRAGMENTS_CUH
#define MT_CUDA_FRAGMENTS_CUH

#include "cuda/kernels/ptx.cuh"
#include "cuda/kernels/values.cuh"

constexpr int SKEW = 8;

/* The row and the column of a block at which this lane points ldmatrix. The block's four tiles are taken
 * downwards first if DOWN_FIRST, and else across first. */
template <bool DOWN_FIRST> __device__ __forceinline__ int block_row()
{
    int lane = static_cast<int>(threadIdx.x % WARP);
    return DOWN_FIRST ? lane % 16 : lane % 8 + 8 * (lane / 16);
}

template <bool DOWN_FIRST> __device__ __forceinline__ int block_col()
{
    int lane = static_cast<int>(threadIdx.x % WARP);
    return DOWN_FIRST ? 8 * (lane / 16) : 8 * (lane / 8 % 2);
}

template <bool TRANSPOSED, bool DOWN_FIRST>
__device__ __forceinline__ void load_block(uint32_t (&r)[4], const mt_bf16 *block, int stride)
{
    ldmatrix<TRANSPOSED>(r, block + block_row<DOWN_FIRST>() * stride + block_col<DOWN_FIRST>());
}

/* Load mma's A operand, which is stored as [m][k], or as [k][m] if K_MAJOR. */
template <bool K_MAJOR>
__device__ __forceinline__ void load_a(uint32_t (&a)[4], const mt_bf16 *block, int stride)
{
    load_block<K_MAJOR, !K_MAJOR>(a, block, stride);
}

/* Load two B operands side by side, into b[0..1] and b[2..3]. They are stored as [n][k], or as [k][n] if
 * K_MAJOR. */
template <bool K_MAJOR>
__device__ __forceinline__ void load_b(uint32_t (&b)[4], const mt_bf16 *block, int stride)
{
    load_block<K_MAJOR, K_MAJOR>(b, block, stride);
}

/* Round two results that lie side by side to bf16, as the A operand of the next mma. */
__device__ __forceinline__ void as_a(uint32_t (&a)[4], const float (&left)[4], const float (&right)[4])
{
    a[0] = bf16_pair(left[0], left[1]);
    a[1] = bf16_pair(left[2], left[3]);
    a[2] = bf16_pair(right[0], right[1]);
    a[3] = bf16_pair(right[2], right[3]);
}

#endif
