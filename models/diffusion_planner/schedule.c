/* schedule.c - Diffusion Planner's two schedules of the learning rate. Both change it only between epochs,
 * and raise it from a tenth over the warm-up. Then "staged" gives the last ten epochs a tenth and a
 * hundredth, and "epoch_cosine" falls along a cosine. That trainer calls them "constant" and "cosine". */
#include "model/schedule.h"

#include <math.h>
#include <stdio.h>

enum { ENDING = 10 }; /* epochs at a lower rate */

#define WAY_OUT "for the whole rate, give --lr_schedule constant --warm_up_epoch 0"

/* The three functions named "share" give the share of learning_rate in an epoch. */
static double warm_up_share(const mt_config *config, int64_t epoch)
{
    double rising = config->warm_up_epoch - 1;
    return (double)epoch < rising ? 0.1 + 0.9 * (double)epoch / rising : 1;
}

/* In a short run the last ten epochs override the warm-up. */
static double staged_share(const mt_config *config, int64_t epoch)
{
    int64_t left = config->train_epochs - epoch;
    if (left <= ENDING)
        return left <= ENDING / 2 ? 0.01 : 0.1;
    return warm_up_share(config, epoch);
}

static double cosine_share(const mt_config *config, int64_t epoch)
{
    double since = (double)epoch - config->warm_up_epoch;
    double span = fmax((double)config->train_epochs - config->warm_up_epoch, 1);
    return since < 0 ? warm_up_share(config, epoch) : (1 + cos(M_PI * since / span)) / 2;
}

static double staged_rate(const mt_config *config, int64_t step, int64_t steps_per_epoch)
{
    return config->learning_rate * staged_share(config, step / steps_per_epoch);
}

static double cosine_rate(const mt_config *config, int64_t step, int64_t steps_per_epoch)
{
    return config->learning_rate * cosine_share(config, step / steps_per_epoch);
}

/* Warns of a run that lies wholly within the last ten epochs. */
static void warn_of_ending(const mt_config *config, int64_t first_epoch, const mt_logger *logger)
{
    const double rate = config->learning_rate;
    const int64_t last_at_a_tenth = config->train_epochs - ENDING / 2;
    char rates[96];
    if (first_epoch < last_at_a_tenth)
        snprintf(rates, sizeof rates, "%g up to epoch %lld, and then %g", rate / 10,
                 (long long)last_at_a_tenth, rate / 100);
    else
        snprintf(rates, sizeof rates, "%g throughout", rate / 100);
    mt_log(
        logger,
        "lr_schedule staged lowers the rate in the last %d epochs, so with train_epochs %lld this run never "
        "reaches learning_rate (%g): its rate is %s; " WAY_OUT,
        ENDING, (long long)config->train_epochs, rate, rates);
}

static bool warn_of_staged(const mt_config *config, int64_t first_epoch, const mt_logger *logger)
{
    const int64_t last_before_ending = config->train_epochs - ENDING - 1;
    if (first_epoch >= config->train_epochs)
        return false;
    if (first_epoch > last_before_ending) {
        warn_of_ending(config, first_epoch, logger);
        return true;
    }
    const double peak = staged_share(config, last_before_ending);
    if (peak < 1)
        mt_log(logger,
               "lr_schedule staged lowers the rate in the last %d epochs, which cuts the warm-up short: the "
               "rate "
               "peaks at %g, below learning_rate (%g); " WAY_OUT,
               ENDING, config->learning_rate * peak, config->learning_rate);
    return peak < 1;
}

const mt_schedule mt_staged_schedule = {"staged",
                                        "staged is Diffusion Planner's schedule, whose last ten epochs have "
                                        "a tenth and then a hundredth of the rate.",
                                        staged_rate, warn_of_staged};

const mt_schedule mt_epoch_cosine_schedule = {
    "epoch_cosine",
    "epoch_cosine is that trainer's cosine, which has the same warm-up and changes once an epoch.",
    cosine_rate};
