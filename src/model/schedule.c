#include "model/schedule.h"

#include <math.h>
#include <string.h>

double mt_learning_rate(const mt_schedule *added, const mt_config *config, int64_t step,
                        int64_t steps_per_epoch)
{
    if (added)
        return added->rate(config, step, steps_per_epoch);
    double warm_steps = round(config->warm_up_epoch * (double)steps_per_epoch);
    if ((double)step < warm_steps)
        return config->learning_rate * (double)(step + 1) / warm_steps;
    double progress =
        ((double)step - warm_steps) / ((double)(config->train_epochs * steps_per_epoch) - warm_steps);
    if (strcmp(config->lr_schedule, "cosine") == 0)
        return config->learning_rate * (1 + cos(M_PI * progress)) / 2;
    if (strcmp(config->lr_schedule, "linear") == 0)
        return config->learning_rate * (1 - progress);
    return config->learning_rate;
}

void mt_warn_of_low_rate(const mt_schedule *added, const mt_config *config, int64_t first_epoch,
                         const mt_logger *logger)
{
    if (!(added && added->warn && added->warn(config, first_epoch, logger)) &&
        config->warm_up_epoch > (double)config->train_epochs)
        mt_log(logger,
               "warm_up_epoch (%g) exceeds train_epochs (%lld), so the rate never reaches learning_rate",
               config->warm_up_epoch, (long long)config->train_epochs);
}
