/* launch.cuh - launch a kernel, and reduce within a warp.
 *
 * Every kernel takes one struct as its argument. Grids have one dimension, since only x has room for more
 * than 65,535 blocks. */
#ifndef MT_CUDA_LAUNCH_CUH
#define MT_CUDA_LAUNCH_CUH

#include "cuda/queue.h"

#include <cuda_runtime.h>

constexpr int BLOCK = 256;
constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffU;

/* From sm_100 on, ptxas needs a few more registers for the same code. So as not to spill there, some kernels
 * give up a little overlap. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000
constexpr bool SPARES_REGISTERS = true;
#else
constexpr bool SPARES_REGISTERS = false;
#endif

/* Make CUDA load the kernel now, and opt in to its dynamic shared memory, as more than 48 KiB requires.
 * Once is enough, since a kernel always takes the same amount. */
template <class Arguments> void load_kernel(mt_queue *queue, void (*kernel)(Arguments), int shared_bytes)
{
    const void *address = reinterpret_cast<const void *>(kernel);
    for (int i = 0; i < queue->loaded_count; i++)
        if (queue->loaded[i] == address)
            return;
    cudaFuncAttributes attributes;
    queue->error = cudaFuncGetAttributes(&attributes, kernel);
    if (queue->error == cudaSuccess && shared_bytes > 0)
        queue->error =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    if (queue->error == cudaSuccess && queue->loaded_count < MT_MAX_KERNELS)
        queue->loaded[queue->loaded_count++] = address;
}

template <class Arguments>
void launch_blocks(mt_queue *queue, void (*kernel)(Arguments), int64_t blocks, Arguments arguments,
                   unsigned threads = BLOCK, int shared_bytes = 0)
{
    if (queue->error != cudaSuccess || blocks == 0)
        return;
    void *pointers[] = {&arguments};
    /* Through CUDA 12.5, cudaLaunchKernel takes a `const T *`, and cannot deduce T from a kernel. */
    using Kernel = void(Arguments);
    if (queue->loading)
        load_kernel(queue, kernel, shared_bytes);
    else if (blocks > INT32_MAX)
        queue->error = cudaErrorInvalidConfiguration;
    else
        queue->error = cudaLaunchKernel<Kernel>(kernel, dim3(static_cast<unsigned>(blocks)), dim3(threads),
                                                pointers, static_cast<size_t>(shared_bytes), queue->stream);
}

template <class Arguments>
void launch_threads(mt_queue *queue, void (*kernel)(Arguments), int64_t threads, Arguments arguments)
{
    launch_blocks(queue, kernel, mt_ceil_div(threads, BLOCK), arguments);
}

/* Enqueue a fill with zeros. */
inline void launch_clear(mt_queue *queue, void *memory, int64_t bytes)
{
    if (queue->error == cudaSuccess && !queue->loading && bytes > 0)
        queue->error = cudaMemsetAsync(memory, 0, static_cast<size_t>(bytes), queue->stream);
}

/* This thread's index in the whole grid, for blocks of BLOCK threads. */
__device__ __forceinline__ int64_t thread_number()
{
    return static_cast<int64_t>(blockIdx.x) * BLOCK + threadIdx.x;
}

/* The sum over each aligned group of `lanes` lanes, which is a power of two. The whole warp must call it. */
__device__ __forceinline__ float group_sum(float value, int lanes)
{
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

/* The maximum over each aligned group of `lanes` lanes. The whole warp must call it. */
__device__ __forceinline__ float group_max(float value, int lanes)
{
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

#endif
