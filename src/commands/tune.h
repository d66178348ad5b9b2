/* tune.h - have the device time its algorithms for every call of a run, and store the winners.
 *
 * What the cache already holds is not timed again, so a tuning that was cut short goes on from there. */
#ifndef MT_COMMANDS_TUNE_H
#define MT_COMMANDS_TUNE_H

#include "base/figures.h"
#include "base/logger.h"

typedef struct mt_tune_result {
    char device[384];
    mt_figure_list figures;
} mt_tune_result;

/* `result` starts zeroed. */
mt_status mt_tune(const mt_settings *settings, mt_logger logger, mt_tune_result *result, mt_error *err);

#endif
