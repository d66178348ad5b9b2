/* sizing.h - what a training run would take, worked out without running it or needing a GPU. */
#ifndef MT_RUNTIME_SIZING_H
#define MT_RUNTIME_SIZING_H

#include "runtime/setup.h"

/* The figures of `trainer plan`. Those per step are for the bucket of an average micro-batch. */
mt_status mt_size_run(const mt_settings *settings, mt_logger logger, mt_figure_list *figures, mt_error *err);
/* The same for a setup that is already planned. */
mt_status mt_size_setup(mt_setup *setup, mt_figure_list *figures, mt_error *err);
/* mt_setup_plan for the back end that the settings choose, which need not be present. */
mt_status mt_plan_without_device(mt_setup *setup, mt_error *err);

#endif
