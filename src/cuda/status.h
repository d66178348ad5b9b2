/* status.h - turn a CUDA result into an mt_status. */
#ifndef MT_CUDA_STATUS_H
#define MT_CUDA_STATUS_H

#include "base/error.h"

#include <cuda_runtime_api.h>

static inline mt_status mt_cuda_status(cudaError_t result, const char *doing, mt_error *err)
{
    if (result == cudaSuccess)
        return MT_OK;
    if (result == cudaErrorMemoryAllocation)
        return mt_fail(err, MT_NO_MEMORY,
                       "CUDA ran out of memory while %s: lower memory_budget, or free the GPU", doing);
    return mt_fail(err, MT_DEVICE_ERROR, "CUDA failed while %s: %s (%s); CUDA_LOG_FILE=stderr may say more",
                   doing, cudaGetErrorString(result), cudaGetErrorName(result));
}

#define MT_CUDA_TRY(call, doing, err) MT_TRY(mt_cuda_status(call, doing, err))

#endif
