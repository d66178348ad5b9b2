/* tune.h - choose a product's algorithm by timing the candidates that pass the start-up check.
 *
 * Each candidate is captured as a graph of enough repeats to hide the launch. The graphs then take
 * turns, so that a drifting clock rate favours none, and each is judged by its median. Operands are
 * noise, since a card draws less power on constants and so runs faster. */
#ifndef MT_CUDA_TUNE_H
#define MT_CUDA_TUNE_H

#include "cuda/choices.h"

/* Does nothing for a problem that is already decided, or that an offered table decides.
 * Overwrites the call's tensors, and waits. */
mt_status mt_tune_gemm(mt_choices *choices, const mt_call *call, mt_tuning *tuning, mt_error *err);

#endif
