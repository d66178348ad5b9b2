/* backend.h - the CUDA back end. In a build without CUDA it can size a plan, and refuses to open. */
#ifndef MT_CUDA_BACKEND_H
#define MT_CUDA_BACKEND_H

#include "graph/backend.h"

/* The size of cuBLASLt's workspace, as NVIDIA recommends it for the newest cards. Every card gets this size,
 * so that a plan does not depend on the card. */
enum { MT_CUDA_WORKSPACE_BYTES = 32 << 20 };

/* Micro-batches that the host may queue before it waits for the oldest: mt_backend's queue_depth. */
enum { MT_CUDA_QUEUE_DEPTH = 2 };

static inline int64_t mt_cuda_workspace_bytes(const mt_call *call, int threads)
{
    (void)call;
    (void)threads;
    return MT_CUDA_WORKSPACE_BYTES;
}

/* The fused ops that the GPU kernels offer, and the sizes that they take. */
extern const mt_fusion mt_cuda_fusion;

/* Initialises the members of mt_cuda_backend that sizing a plan needs, in builds with and without CUDA. */
#define MT_CUDA_SIZING                                                                                      \
    .name = "cuda", .fusion = &mt_cuda_fusion, .queue_depth = MT_CUDA_QUEUE_DEPTH, .overlaps_copies = true, \
    .budgeted_workspace = MT_CUDA_WORKSPACE_BYTES, .workspace_bytes = mt_cuda_workspace_bytes

extern const mt_backend mt_cuda_backend;

#endif
