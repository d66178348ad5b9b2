/* sizing.h - what a training run or a predictor would take, worked out from its plan without running it. */
#ifndef MT_RUNTIME_SIZING_H
#define MT_RUNTIME_SIZING_H

#include "runtime/setup.h"

/* Appends the figures of `trainer plan`: parameters, memory, and the work of a step. The last are for the
 * bucket of an average micro-batch. A predictor's step is one call, and it has no figure for the host. */
mt_status mt_size_setup(mt_setup *setup, mt_figure_list *figures, mt_error *err);

#endif
