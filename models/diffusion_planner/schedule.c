/* schedule.c - Diffusion Planner's learning rate, "staged". It changes only between epochs: it rises from
 * a tenth over the warm-up, and the last ten epochs have a tenth and then a hundredth. */
#include "model/schedule.h"

enum { ENDING = 10 }; /* epochs at a lower rate */

/* The share of learning_rate in an epoch. In a short run the last ten epochs override the warm-up. */
static double staged_share(const mt_config *config, int64_t epoch)
{
    int64_t left = config->train_epochs - epoch;
    if (left <= ENDING)
        return left <= ENDING / 2 ? 0.01 : 0.1;
    double rising = config->warm_up_epoch - 1;
    return (double)epoch < rising ? 0.1 + 0.9 * (double)epoch / rising : 1;
}

static double rate(const mt_config *config, int64_t step, int64_t steps_per_epoch)
{
    return config->learning_rate * staged_share(config, step / steps_per_epoch);
}

static bool warn(const mt_config *config, const mt_logger *logger)
{
    if (config->train_epochs <= ENDING)
        mt_log(logger,
               "lr_schedule staged lowers the rate in the last %d epochs, so with train_epochs %lld it never "
               "reaches learning_rate",
               ENDING, (long long)config->train_epochs);
    return config->train_epochs <= ENDING;
}

const mt_schedule mt_staged_schedule = {"staged",
                                        "staged is Diffusion Planner's schedule, whose last ten epochs have "
                                        "a tenth and then a hundredth of the rate.",
                                        rate, warn};
