/* queue.h - the launchers of the GPU kernels, as host code in C calls them. A launcher only enqueues work
 * on a stream: it never allocates or waits, so it can be captured in a CUDA graph. */
#ifndef MT_CUDA_QUEUE_H
#define MT_CUDA_QUEUE_H

#include "graph/call.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Kernels that a queue remembers as loaded. Any more are just loaded again. */
enum { MT_MAX_KERNELS = 128 };

typedef struct mt_queue {
    cudaStream_t stream;
    cudaError_t error; /* the first error; once it is set, launchers do nothing */
    /* CUDA loads a kernel at its first use, and takes device memory to do so. While `loading` is set,
     * launchers load their kernels and launch nothing, so that no load happens during a capture. */
    bool loading;
    const void *loaded[MT_MAX_KERNELS];
    int loaded_count;
} mt_queue;

/* If the op has `takes_groups`, its launcher also enqueues the calls that follow by `next`. */
typedef void mt_launcher(mt_queue *queue, const mt_call *call);

/* The launcher of each op: mt_launch_gelu and so on. The three GEMM ops go to cuBLASLt, and have none. */
#define MT_OP(id, name, ...) mt_launcher mt_launch_##name;
#include "graph/ops.def"

/* The last launch of an op with `row_sums` and scratch: adds each call's parts to its gradients, unless it
 * has `leaves_parts`. */
mt_launcher mt_launch_finish_sums;
/* Adds the bias of an MT_OP_LINEAR call to its result, for when cuBLASLt's epilogue cannot. */
mt_launcher mt_launch_add_bias;

/* For checking a GEMM: set value i of `view` to 1 if i / run % period >= first, and else to 0. */
void mt_launch_fill_ones(mt_queue *queue, const mt_view *view, int64_t run, int64_t period, int64_t first);
/* For timing a GEMM: fill `view` with values that are uniform in [-1, 1). */
void mt_launch_fill_noise(mt_queue *queue, const mt_view *view, uint32_t seed);
/* Set *flag, which is in device memory, to whether any value of `view` differs from `expected`. */
void mt_launch_compare(mt_queue *queue, const mt_view *view, float expected, int32_t *flag);

#ifdef __cplusplus
}
#endif
#endif
