/* tune.h - choose a GEMM's algorithm by timing the candidates that pass the start-up check.
 *
 * Each candidate is captured in a CUDA graph, repeated often enough to hide the cost of the launch. The
 * graphs are timed in turn for several rounds, so that a drifting clock rate favours none, and their median
 * times are compared. The operands are random, since on constants a card draws less power and runs faster. */
#ifndef MT_CUDA_TUNE_H
#define MT_CUDA_TUNE_H

#include "cuda/choices.h"

/* Chooses the fastest algorithm for a GEMM call, and adds to the totals in *tuning. Times nothing if the
 * problem has an algorithm already, or gets one from the run's record or the cache. Overwrites the call's
 * tensors and waits for the device. */
mt_status mt_tune_gemm(mt_choices *choices, const mt_call *call, mt_tuning *tuning, mt_error *err);

#endif
