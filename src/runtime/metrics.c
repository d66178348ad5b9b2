#include "runtime/metrics.h"

#include "base/ranks.h"

_Static_assert(MT_MAX_FIGURES >= 2 * MT_MAX_METRICS + 16,
               "a list holds each metric, its value with EMA, and the figures of a step");

static double denominator(const mt_metric *metric, const double *counters)
{
    return metric->denominator_counter < 0 ? 1 : counters[metric->denominator_counter];
}

void mt_totals_add(mt_totals *totals, const mt_model_spec *model_spec, const mt_staged *staged,
                   const mt_report *report)
{
    totals->skipped += staged->skipped_count;
    for (int t = 0; t < MT_MAX_COUNTERS; t++)
        totals->counters[t] += staged->counters[t];
    for (int m = 0; m < model_spec->metric_count; m++) {
        const mt_metric *metric = &model_spec->metrics[m];
        if (metric->numerator_counter >= 0)
            totals->sums[m] += staged->counters[metric->numerator_counter];
        /* The loader had divided the loss's weights by the whole batch's counter, so undo that. */
        if (metric->numerator_counter == MT_SUMMED_ON_DEVICE)
            totals->sums[m] += (double)report->sums[m] * denominator(metric, staged->batch_counters);
    }
}

mt_status mt_totals_join_ranks(mt_totals *totals, mt_error *err)
{
    static mt_totals all[MT_MAX_RANKS];
    int64_t ranks = 1;
    if (mt_world.count == 1)
        return MT_OK;
    all[0] = *totals;
    MT_TRY(mt_ranks_concatenate(all, &ranks, sizeof *all, err));
    *totals = all[0];
    for (const mt_totals *other = all + 1; other < all + ranks; other++) {
        for (int m = 0; m < MT_MAX_METRICS; m++) {
            totals->sums[m] += other->sums[m];
            totals->counts[m] += other->counts[m];
        }
        for (int t = 0; t < MT_MAX_COUNTERS; t++)
            totals->counters[t] += other->counters[t];
    }
    return MT_OK;
}

static double metric_value(const mt_totals *totals, const mt_model_spec *model_spec, int index)
{
    const mt_metric *metric = &model_spec->metrics[index];
    double count =
        mt_is_counted_on_host(metric) ? totals->counts[index] : denominator(metric, totals->counters);
    return count > 0 ? totals->sums[index] / count : mt_no_value();
}

/* A term with nothing to measure, such as the neighbours' loss where there are none, adds nothing. */
static double loss_value(const mt_totals *totals, const mt_model_spec *model_spec)
{
    double loss = 0;
    int terms = 0;
    for (int m = 0; m < model_spec->metric_count; m++) {
        double value = metric_value(totals, model_spec, m);
        if (model_spec->metrics[m].loss_share != 0 && mt_has_value(value)) {
            loss += model_spec->metrics[m].loss_share * value;
            terms++;
        }
    }
    return terms > 0 ? loss : mt_no_value();
}

static bool is_of_data_alone(const mt_metric *metric)
{
    return metric->numerator_counter >= 0 || metric->denominator_counter == MT_COUNTED_ON_HOST_FROM_DATA;
}

void mt_totals_list(const mt_totals *totals, const mt_model_spec *model_spec, mt_listing listing,
                    mt_figure_list *list)
{
    mt_figure_add(list, listing == MT_LIST_EMA ? MT_EMA_METRIC_PREFIX "loss" : "loss",
                  loss_value(totals, model_spec));
    for (int m = 0; m < model_spec->metric_count; m++) {
        const mt_metric *metric = &model_spec->metrics[m];
        if (listing == MT_LIST_TRAINING ? metric->only_validates
                                        : listing == MT_LIST_EMA && is_of_data_alone(metric))
            continue;
        mt_figure_add(list, listing == MT_LIST_EMA ? metric->ema_name : metric->name,
                      metric_value(totals, model_spec, m));
    }
}
