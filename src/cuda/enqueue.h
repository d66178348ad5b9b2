/* enqueue.h - put one call on the stream, as our own kernels or as a cuBLASLt GEMM. */
#ifndef MT_CUDA_ENQUEUE_H
#define MT_CUDA_ENQUEUE_H

#include "cuda/choices.h"

/* Choose the call's GEMM algorithm, if it has one, and load its kernels. Do this before capture. */
mt_status mt_cuda_prepare(mt_choices *choices, const mt_call *call, mt_error *err);
/* Enqueue a call that has been prepared. This allocates nothing and never waits, so it can be captured. */
mt_status mt_cuda_enqueue(const mt_choices *choices, const mt_call *call, mt_error *err);

#endif
