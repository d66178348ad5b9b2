#include "train/figures.h"

void mt_figure_add(mt_figure_list *list, const char *name, double value)
{
    if (list->count < MT_MAX_FIGURES)
        list->items[list->count++] = (mt_figure){name, value};
}

mt_figures mt_figures_of(const mt_figure_list *list)
{
    return (mt_figures){list->items, list->count};
}

double mt_figure_value(mt_figures figures, const char *name)
{
    for (size_t i = 0; i < figures.count; i++)
        if (strcmp(figures.items[i].name, name) == 0)
            return figures.items[i].value;
    return NAN;
}

static double denominator(const mt_metric *metric, const double *tallies)
{
    return metric->denominator_tally < 0 ? 1 : tallies[metric->denominator_tally];
}

void mt_totals_add(mt_totals *totals, const mt_blueprint *blueprint, const mt_staged *staged,
                   const mt_report *report)
{
    totals->skipped += staged->skipped_count;
    for (int t = 0; t < MT_MAX_TALLIES; t++)
        totals->tallies[t] += staged->tallies[t];
    for (int m = 0; m < blueprint->metric_count; m++) {
        const mt_metric *metric = &blueprint->metrics[m];
        if (metric->numerator_tally >= 0)
            totals->sums[m] += staged->tallies[metric->numerator_tally];
        /* The device's weights were already divided by the batch's tally. */
        if (metric->numerator_tally == MT_SUMMED_ON_DEVICE)
            totals->sums[m] += (double)report->sums[m] * denominator(metric, staged->batch_tallies);
    }
}

static double metric_value(const mt_totals *totals, const mt_blueprint *blueprint, int index)
{
    double count = denominator(&blueprint->metrics[index], totals->tallies);
    return count > 0 ? totals->sums[index] / count : 0;
}

void mt_totals_list(const mt_totals *totals, const mt_blueprint *blueprint, mt_listing listing,
                    mt_figure_list *list)
{
    double loss = 0;
    for (int m = 0; m < blueprint->metric_count; m++)
        if (blueprint->metrics[m].loss_share != 0)
            loss += blueprint->metrics[m].loss_share * metric_value(totals, blueprint, m);
    mt_figure_add(list, listing == MT_LIST_AVERAGED ? MT_AVERAGED_PREFIX "loss" : "loss", loss);
    for (int m = 0; m < blueprint->metric_count; m++) {
        const mt_metric *metric = &blueprint->metrics[m];
        if (listing == MT_LIST_TRAINING ? metric->only_validates
                                        : listing == MT_LIST_AVERAGED && metric->numerator_tally >= 0)
            continue;
        mt_figure_add(list, listing == MT_LIST_AVERAGED ? metric->averaged_name : metric->name,
                      metric_value(totals, blueprint, m));
    }
}
