/* enqueue.h - one call, as kernels and products on the stream. */
#ifndef MT_CUDA_ENQUEUE_H
#define MT_CUDA_ENQUEUE_H

#include "cuda/choices.h"

/* Before capture: choose the call's algorithm and load its kernels. */
mt_status mt_cuda_prepare(mt_choices *choices, const mt_call *call, mt_error *err);
/* Allocates nothing and never waits, so it can be captured. */
mt_status mt_cuda_enqueue(const mt_choices *choices, const mt_call *call, mt_error *err);

#endif
