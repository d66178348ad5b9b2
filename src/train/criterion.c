#include "train/criterion.h"

#include <stdio.h>

enum { LIST_BYTES = 1500 };

/* The name of the metric that `name` is for the weights' EMA; else `name` itself. */
static const char *without_ema(const char *name)
{
    const size_t length = strlen(MT_EMA_METRIC_PREFIX);
    return strncmp(name, MT_EMA_METRIC_PREFIX, length) == 0 ? name + length : name;
}

mt_criterion mt_criterion_of(const mt_model *model, const char *best_metric, const char *best_direction)
{
    const char *models = model->metrics.best ? model->metrics.best : "loss";
    const char *metric = best_metric ? best_metric : models;
    if (best_direction && strcmp(best_direction, "auto") != 0)
        return (mt_criterion){metric, strcmp(best_direction, "max") == 0};
    if (strcmp(without_ema(metric), models) == 0)
        return (mt_criterion){metric, model->metrics.best_is_greatest};
    return (mt_criterion){metric, strstr(metric, "accuracy") != NULL};
}

mt_status mt_check_best_metric(const mt_setup *setup, mt_error *err)
{
    const mt_model_spec *model_spec = &setup->model_spec;
    const char *wanted = setup->config.best_metric;
    if (!wanted || setup->forward_program < 0)
        return MT_OK;
    char list[LIST_BYTES] = "loss";
    bool is_known = strcmp(without_ema(wanted), "loss") == 0;
    for (const mt_metric *m = model_spec->metrics; m < model_spec->metrics + model_spec->metric_count; m++) {
        if (m->numerator_counter >= 0)
            continue; /* it depends on the data alone */
        is_known |= strcmp(without_ema(wanted), m->name) == 0;
        snprintf(list + strlen(list), sizeof list - strlen(list), ", %s", m->name);
    }
    if (!is_known)
        return mt_fail(err, MT_BAD_INPUT,
                       "best_metric is \"%s\"; expected one of: %s. With use_ema, each may start with %s",
                       wanted, list, MT_EMA_METRIC_PREFIX);
    if (without_ema(wanted) != wanted && setup->ema_program < 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "best_metric is %s, but use_ema is false: set that to true, or use %s", wanted,
                       without_ema(wanted));
    return MT_OK;
}

double mt_signed_metric(mt_criterion criterion, double value)
{
    return criterion.is_greatest_best ? -value : value;
}

mt_score mt_score_of(mt_criterion criterion, mt_figures valid)
{
    return (mt_score){mt_signed_metric(criterion, mt_figure_value(valid, criterion.metric)),
                      (int64_t)mt_figure_value(valid, "skipped_samples")};
}
