/* criterion.h - the validation metric by which a run's weights are judged, and its direction. */
#ifndef MT_TRAIN_CRITERION_H
#define MT_TRAIN_CRITERION_H

#include "runtime/setup.h"
#include "settings/diff.h"

typedef struct mt_criterion {
    const char *metric;
    bool is_greatest_best; /* else the least value is the best */
} mt_criterion;

/* Returns the name of the metric that `name` is for the weights' EMA; else `name` itself. */
const char *mt_metric_without_ema(const char *name);
/* Follows the keys best_metric and best_direction, and where they leave it open the model. Either key may be
 * NULL. The result points to the name that it was given, or to the model's. */
mt_criterion mt_criterion_of(const mt_model *model, const char *best_metric, const char *best_direction);
/* Refuses a best_metric that a planned run's validation does not report, or that the weights cannot change.
 */
mt_status mt_check_best_metric(const mt_setup *setup, mt_error *err);
/* Adds the keys that best_metric depends on, and that differ from those in `args`, a run's args.json. */
void mt_compare_best_metric_keys(const mt_setup *setup, const json_t *args, mt_settings_diff *differences);
/* Turns a metric into a score's, in which less is better, and back. */
double mt_signed_metric(mt_criterion criterion, double value);
/* The score of a validation's figures. */
mt_score mt_score_of(mt_criterion criterion, mt_figures valid);

#endif
