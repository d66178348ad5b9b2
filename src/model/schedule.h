/* schedule.h - the learning rate of each step.
 *
 * Three schedules are built in. Each rises linearly over warm_up_epoch epochs, and then stays constant or
 * falls to 0 along a cosine or a line. A registry may add others, which any model can then use. */
#ifndef MT_MODEL_SCHEDULE_H
#define MT_MODEL_SCHEDULE_H

#include "base/logger.h"
#include "model/config.h"

/* A schedule that a registry adds. */
typedef struct mt_schedule {
    const char *name; /* the value of lr_schedule that selects it */
    const char *help; /* a sentence for that key's help */
    /* The rate of an optimiser step, counted from 0. */
    double (*rate)(const mt_config *config, int64_t step, int64_t steps_per_epoch);
    /* Warns if these settings keep the rate below learning_rate from `first_epoch` on, and returns whether it
     * did. May be NULL. */
    bool (*warn)(const mt_config *config, int64_t first_epoch, const mt_logger *logger);
} mt_schedule;

/* In both, `added` is the registry's schedule that lr_schedule names, or NULL for a built-in one. */

/* The rate of an optimiser step, counted from 0. */
double mt_learning_rate(const mt_schedule *added, const mt_config *config, int64_t step,
                        int64_t steps_per_epoch);
/* Tells the user if the run is too short for the rate ever to reach learning_rate. `first_epoch` counts from
 * 0, and is above that for a run that branches from another. */
void mt_warn_of_low_rate(const mt_schedule *added, const mt_config *config, int64_t first_epoch,
                         const mt_logger *logger);

#endif
