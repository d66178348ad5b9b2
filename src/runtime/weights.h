/* weights.h - the weights on the host: drawn from the seed, read from a file, and written under their names.
 *
 * Weights, gradients, moments and the EMA are each one flat fp32 buffer, in which a parameter lies at its
 * `offset` with rows of its `stride`. Files hold the true shapes, without that padding. Only the weights
 * include the frozen parameters. */
#ifndef MT_RUNTIME_WEIGHTS_H
#define MT_RUNTIME_WEIGHTS_H

#include "runtime/engine.h"

/* Fills a started engine's host copies, ready for mt_engine_upload. The weights are those of the starting
 * file, and any that it lacks are seeded. A job that trains or evaluates a run also gets the EMA, and one
 * that resumes gets the optimiser's state. */
mt_status mt_load_state(mt_engine *engine, mt_error *err);

/* Whether the job branches from a checkpoint in which a parameter that it trains was frozen, and so starts
 * AdamW afresh. Moments of zero under a late step's bias correction would make that parameter's first
 * updates several times too large. The starting file must still be open. */
bool mt_restarts_optimizer(const mt_setup *setup);

/* Fills one entry of `tensors` for each parameter, named prefix + name, that points into `flat`. */
mt_status mt_weights_describe(const mt_model_spec *model_spec, const char *prefix, const float *flat,
                              mt_heap *heap, mt_named_tensor *tensors, mt_error *err);
/* Writes such tensors as a file of weights, with the model's name and normalisation. `steps` is how many
 * optimiser steps made them. */
mt_status mt_weights_write(const mt_setup *setup, const mt_named_tensor *tensors, int64_t steps,
                           const char *path, mt_error *err);

#endif
