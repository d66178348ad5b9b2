/* metrics.h - the metrics that micro-batches add up to. */
#ifndef MT_RUNTIME_METRICS_H
#define MT_RUNTIME_METRICS_H

#include "base/figures.h"
#include "data/loader.h"
#include "graph/model_spec.h"

/* Numerators and denominators stay apart, so the result does not depend on how samples were batched. */
typedef struct mt_totals {
    double sums[MT_MAX_METRICS];
    double counters[MT_MAX_COUNTERS];
    int64_t skipped; /* bad samples */
} mt_totals;

void mt_totals_add(mt_totals *totals, const mt_model_spec *model_spec, const mt_staged *staged,
                   const mt_report *report);

typedef enum mt_listing {
    MT_LIST_TRAINING,
    MT_LIST_VALIDATION,
    MT_LIST_EMA /* the validation of the weights' moving average, without what no weight changes */
} mt_listing;

/* Appends "loss" and each metric. A ratio over nothing is 0. */
void mt_totals_list(const mt_totals *totals, const mt_model_spec *model_spec, mt_listing listing,
                    mt_figure_list *list);

#endif
