/* queue.h - the launchers of the GPU kernels, for host code in C. They only enqueue. */
#ifndef MT_CUDA_QUEUE_H
#define MT_CUDA_QUEUE_H

#include "graph/call.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MT_MAX_KERNELS = 128 };

typedef struct mt_queue {
    cudaStream_t stream;
    cudaError_t error; /* the first; launchers do nothing after it */
    /* Kernels load lazily, and take memory when they do. While `loading` is set, launchers only
     * force that, so that it cannot happen during a capture. */
    bool loading;
    const void *loaded[MT_MAX_KERNELS];
    int loaded_count;
} mt_queue;

typedef void mt_launcher(mt_queue *queue, const mt_call *call);

/* The launcher of each op: mt_launch_gelu and so on. The three GEMM ops go to cuBLASLt, and have none. */
#define MT_OP(id, name, ...) mt_launcher mt_launch_##name;
#include "graph/ops.def"

/* Adds a linear call's bias to its output, where cuBLASLt will not. */
mt_launcher mt_launch_add_bias;
/* The weight and bias gradients of a layer_norm_grad call. */
mt_launcher mt_launch_layer_norm_sums;

/* For checking a product. Value i becomes 1 if i / run % period >= first, else 0. */
void mt_launch_fill_ones(mt_queue *queue, const mt_view *view, int64_t run, int64_t period, int64_t first);
/* For timing a product: values spread evenly over [-1, 1). */
void mt_launch_fill_noise(mt_queue *queue, const mt_view *view, uint32_t seed);
/* Sets *flag, on the device, to whether any value differs from `expected`. */
void mt_launch_compare(mt_queue *queue, const mt_view *view, float expected, int32_t *flag);

#ifdef __cplusplus
}
#endif
#endif
