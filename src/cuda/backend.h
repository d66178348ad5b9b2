/* backend.h - the CUDA back end. In a build without CUDA it can size a plan, and refuses to open. */
#ifndef MT_CUDA_BACKEND_H
#define MT_CUDA_BACKEND_H

#include "graph/backend.h"

/* What NVIDIA recommends for cuBLASLt on the newest cards. One size for all keeps plans alike. */
enum { MT_CUDA_WORKSPACE_BYTES = 32 << 20 };

enum { MT_CUDA_QUEUE_DEPTH = 2 };

static inline int64_t mt_cuda_workspace_bytes(const mt_call *call, int threads)
{
    (void)call;
    (void)threads;
    return MT_CUDA_WORKSPACE_BYTES;
}

extern const mt_fusion mt_cuda_fusion;

/* The fields of the back end that a plan needs. */
#define MT_CUDA_SIZING                                                             \
    .name = "cuda", .fusion = &mt_cuda_fusion, .queue_depth = MT_CUDA_QUEUE_DEPTH, \
    .budgeted_workspace = MT_CUDA_WORKSPACE_BYTES, .workspace_bytes = mt_cuda_workspace_bytes

extern const mt_backend mt_cuda_backend;

#endif
