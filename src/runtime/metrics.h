/* metrics.h - add up the reports of micro-batches, and turn the sums into metrics.
 *
 * A metric is a ratio of two sums over samples. The two are added up apart, in double precision, so the
 * result does not depend on how the samples were batched. */
#ifndef MT_RUNTIME_METRICS_H
#define MT_RUNTIME_METRICS_H

#include "base/figures.h"
#include "data/loader.h"
#include "graph/model_spec.h"

/* Zeroed, it covers no samples. */
typedef struct mt_totals {
    double sums[MT_MAX_METRICS];      /* each metric's numerator */
    double counts[MT_MAX_METRICS];    /* the denominator of each metric that is counted on the host */
    double counters[MT_MAX_COUNTERS]; /* the layout's counters, among which are the denominators */
    int64_t skipped;                  /* bad samples that were left out */
} mt_totals;

/* Adds one micro-batch: its counters, and the sums in its report. */
void mt_totals_add(mt_totals *totals, const mt_model_spec *model_spec, const mt_staged *staged,
                   const mt_report *report);

/* Collective: makes the totals those of all ranks. Each rank has counted all skipped samples already. */
mt_status mt_totals_join_ranks(mt_totals *totals, mt_error *err);

/* Which metrics to list. */
typedef enum mt_listing {
    MT_LIST_TRAINING,   /* all but those that only validation measures */
    MT_LIST_VALIDATION, /* all */
    MT_LIST_EMA         /* those that depend on the weights, under their names for the EMA */
} mt_listing;

/* Appends "loss" and each metric. A ratio whose denominator is 0 is listed as mt_no_value(). */
void mt_totals_list(const mt_totals *totals, const mt_model_spec *model_spec, mt_listing listing,
                    mt_figure_list *list);

#endif
