/* programs.h - build a job's graphs from the model's forward graph.
 *
 *   gradient program   forward, backward and, if the job trains, AdamW
 *   forward program    forward with the prediction's outputs, for validation and prediction
 *   EMA program        the forward program again, reading the weights' exponential moving average */
#ifndef MT_RUNTIME_PROGRAMS_H
#define MT_RUNTIME_PROGRAMS_H

#include "runtime/setup.h"

/* Builds those that the job's options call for, in place of any that it has. `fusion` is the back end's
 * fused ops, or NULL for plain ops only. */
mt_status mt_build_programs(mt_setup *setup, const mt_fusion *fusion, mt_error *err);

#endif
