/* figures.h - lists of named numbers, and the metrics that micro-batches add up to. */
#ifndef MT_TRAIN_FIGURES_H
#define MT_TRAIN_FIGURES_H

#include "data/loader.h"
#include "graph/blueprint.h"

enum { MT_MAX_FIGURES = 2 * MT_MAX_METRICS + 16 };

typedef struct mt_figure_list {
    mt_figure items[MT_MAX_FIGURES];
    size_t count;
} mt_figure_list;

void mt_figure_add(mt_figure_list *list, const char *name, double value);
mt_figures mt_figures_of(const mt_figure_list *list);

/* Numerators and denominators stay apart, so the result does not depend on how samples were batched. */
typedef struct mt_totals {
    double sums[MT_MAX_METRICS];
    double tallies[MT_MAX_TALLIES];
    int64_t skipped; /* bad samples */
} mt_totals;

void mt_totals_add(mt_totals *totals, const mt_blueprint *blueprint, const mt_staged *staged,
                   const mt_report *report);

typedef enum mt_listing {
    MT_LIST_TRAINING,
    MT_LIST_VALIDATION,
    MT_LIST_AVERAGED /* the validation of the weights' moving average, without what no weight changes */
} mt_listing;

/* Appends "loss" and each metric. A ratio over nothing is 0. */
void mt_totals_list(const mt_totals *totals, const mt_blueprint *blueprint, mt_listing listing,
                    mt_figure_list *list);

#endif
