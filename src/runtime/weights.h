/* weights.h - the flat fp32 weights on the host: drawn, read and written under their names. */
#ifndef MT_RUNTIME_WEIGHTS_H
#define MT_RUNTIME_WEIGHTS_H

#include "format/safetensors.h"
#include "runtime/setup.h"

/* Seeded initial values, then those of the setup's start, if it has a file. `flat` starts zeroed. */
mt_status mt_weights_start(const mt_setup *setup, float *flat, mt_error *err);
/* Their moving average: the file's where the job goes on from it or judges it, or else `weights`. */
mt_status mt_ema_start(const mt_setup *setup, const float *weights, float *flat, mt_error *err);
/* The start's tensors named prefix + name, one for every parameter. */
mt_status mt_weights_read(const mt_setup *setup, const char *prefix, float *flat, mt_error *err);

/* One entry per parameter, named prefix + name, for values in the flat buffer `flat`. */
mt_status mt_weights_describe(const mt_model_spec *model_spec, const char *prefix, const float *flat,
                              mt_heap *heap, mt_named_tensor *tensors, mt_error *err);
/* `steps` is how many optimiser steps made them. Does not allocate. */
mt_status mt_weights_write(const mt_setup *setup, const mt_named_tensor *tensors, int64_t steps,
                           const char *path, mt_error *err);

#endif
