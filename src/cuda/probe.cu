/* probe.cu - the kernel that configure builds to prove a toolkit. It is no part of the program.
 *
 * It goes through the real kernels' headers, so that a toolkit which cannot build them is refused
 * before `make`: the launcher, bf16 conversions, cp.async, ldmatrix, mma and shuffles. */
#include "cuda/kernels/ptx.cuh"

#include <cuda_bf16.h>

namespace
{

struct probe_arguments {
    const uint4 *in;
    __nv_bfloat162 *out;
};

__global__ void __launch_bounds__(BLOCK) probe(probe_arguments k)
{
    uint4 *row = static_cast<uint4 *>(dynamic_shared()) + threadIdx.x;
    copy_async(row, k.in + thread_number(), true);
    copy_commit();
    copy_wait<0>();
    __syncthreads();
    uint32_t a[4], b[4];
    ldmatrix<false>(a, row);
    ldmatrix<true>(b, row);
    float c[4] = {};
    mma(c, a, b[0], b[1]);
    k.out[thread_number()] = __floats2bfloat162_rn(group_sum(c[0], WARP), fast_exp2(c[1]));
}

} // namespace

extern "C" int mt_launch_probe(void)
{
    mt_queue queue = {};
    launch_blocks(&queue, probe, 1, probe_arguments{}, BLOCK, BLOCK * sizeof(uint4));
    return queue.error;
}
