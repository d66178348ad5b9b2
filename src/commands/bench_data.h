/* bench_data.h - time the loader alone: micro-batches are staged as for training, and dropped. */
#ifndef MT_COMMANDS_BENCH_DATA_H
#define MT_COMMANDS_BENCH_DATA_H

#include "base/figures.h"
#include "base/logger.h"

/* Takes max_steps batches; if that is 0, as many as come in a few seconds. Needs no device. */
mt_status mt_bench_data(const mt_settings *settings, mt_logger logger, mt_figure_list *figures,
                        mt_error *err);

#endif
