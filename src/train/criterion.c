#include "train/criterion.h"

#include "train/log.h"

#include <stdio.h>

enum { LIST_BYTES = 1500 };

const char *mt_metric_without_ema(const char *name)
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
    if (strcmp(mt_metric_without_ema(metric), models) == 0)
        return (mt_criterion){metric, model->metrics.best_is_greatest};
    return (mt_criterion){metric, strstr(metric, "accuracy") != NULL};
}

/* The model's incidental keys that best_metric depends on, ended by NULL; or NULL. */
static const char *const *keys_of_best_metric(const mt_setup *setup)
{
    const mt_model_metrics *metrics = &setup->model->metrics;
    const char *metric = setup->config.best_metric;
    return metric && metrics->keys_of ? metrics->keys_of(mt_metric_without_ema(metric)) : NULL;
}

static bool depends_on_weights(const mt_metric *metric)
{
    return metric->numerator_counter < 0 && metric->denominator_counter != MT_COUNTED_ON_HOST_FROM_DATA;
}

static mt_status refuse_unknown_metric(const mt_setup *setup, const char *list, mt_error *err)
{
    const char *wanted = setup->config.best_metric;
    const char *const *keys = keys_of_best_metric(setup);
    if (keys)
        return mt_fail(err, MT_BAD_INPUT,
                       "best_metric is %s, which validation reports only with %s: set that key, or choose "
                       "another metric",
                       wanted, keys[0]);
    if (strncmp(wanted, MT_VALID_PREFIX, strlen(MT_VALID_PREFIX)) == 0)
        return mt_fail(err, MT_BAD_INPUT, "best_metric is \"%s\"; give it without the log's prefix %s",
                       wanted, MT_VALID_PREFIX);
    return mt_fail(err, MT_BAD_INPUT,
                   "best_metric is \"%s\"; expected one of: %s. With use_ema, each may start with %s", wanted,
                   list, MT_EMA_METRIC_PREFIX);
}

mt_status mt_check_best_metric(const mt_setup *setup, mt_error *err)
{
    const mt_model_spec *model_spec = &setup->model_spec;
    const char *wanted = setup->config.best_metric;
    if (!wanted || setup->forward_program < 0)
        return MT_OK;
    char list[LIST_BYTES] = "loss";
    bool is_known = strcmp(mt_metric_without_ema(wanted), "loss") == 0;
    for (const mt_metric *m = model_spec->metrics; m < model_spec->metrics + model_spec->metric_count; m++) {
        if (!depends_on_weights(m))
            continue;
        is_known |= strcmp(mt_metric_without_ema(wanted), m->name) == 0;
        snprintf(list + strlen(list), sizeof list - strlen(list), ", %s", m->name);
    }
    if (!is_known)
        return refuse_unknown_metric(setup, list, err);
    if (mt_metric_without_ema(wanted) != wanted && setup->ema_program < 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "best_metric is %s, but use_ema is false: set that to true, or use %s", wanted,
                       mt_metric_without_ema(wanted));
    return MT_OK;
}

void mt_compare_best_metric_keys(const mt_setup *setup, const json_t *args, mt_settings_diff *differences)
{
    for (const char *const *name = keys_of_best_metric(setup); name && *name; name++) {
        const json_t *was = json_object_get(args, *name);
        json_t *now = mt_key_to_json(mt_key_find(mt_model_keys(setup->model), *name), setup->model_state);
        char label[128];
        snprintf(label, sizeof label, "%s, on which best_metric depends,", *name);
        if (was && !json_equal(now, was))
            mt_settings_diff_add(differences, label, now, was);
        json_decref(now);
    }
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
