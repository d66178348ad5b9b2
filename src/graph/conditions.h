/* conditions.h - which rows take which row of an adaptive LayerNorm's modulation. Both back ends compile
 * these functions, so that they cut their work alike.
 *
 * A condition is one row of the modulation, and a run is consecutive rows that share a condition. The work is
 * cut into tasks, one for each sample. A task has a run for each of its sample's conditions, and then one
 * for its share of the padding rows, which have no condition. */
#ifndef MT_GRAPH_CONDITIONS_H
#define MT_GRAPH_CONDITIONS_H

#include "graph/call.h"

typedef struct mt_conditions {
    const int32_t *ranges; /* NULL if one condition serves all rows, which are then cut into equal tasks */
    int64_t tasks, rows;
    int64_t rows_per_task; /* the rows over the tasks, rounded up */
    int64_t per_sample;    /* the conditions of each sample; 0 without ranges */
    int64_t cols;          /* of a condition */
} mt_conditions;

typedef struct mt_condition_run {
    int64_t begin, end;
    int64_t at; /* where the condition starts in the modulation; -1 for padding rows */
} mt_condition_run;

/* `x` is any tensor with the rows that are modulated. */
MT_INLINE mt_conditions mt_conditions_of(const mt_view *modulation, const mt_view *ranges, const mt_view *x)
{
    enum { ROWS_WITHOUT_RANGES = 32 }; /* of one task */
    bool has_ranges = ranges->cols > 0;
    int64_t tasks = has_ranges ? ranges->elements : mt_ceil_div(x->elements, ROWS_WITHOUT_RANGES);
    mt_conditions conditions = {has_ranges ? (const int32_t *)ranges->data : NULL,
                                tasks,
                                x->elements,
                                mt_ceil_div(x->elements, mt_max(tasks, 1)),
                                has_ranges ? modulation->tokens : 0,
                                modulation->cols};
    return conditions;
}

/* Run `index` of a task, from 0 to per_sample inclusive. It may be empty. */
MT_INLINE mt_condition_run mt_run_of(const mt_conditions *c, int64_t task, int64_t index)
{
    mt_condition_run run;
    if (index < c->per_sample) {
        run.begin = c->ranges[2 * task] + index;
        run.end = c->ranges[2 * task + 1];
        run.end = index + 1 < c->per_sample ? mt_min(run.begin + 1, run.end) : run.end;
        run.at = (task * c->per_sample + index) * c->cols;
    } else {
        /* The rows are cut into equal shares, and a task takes the padding that lies in its share. */
        run.begin = mt_max(task * c->rows_per_task, c->ranges ? c->ranges[2 * c->tasks - 1] : 0);
        run.end = mt_min((task + 1) * c->rows_per_task, c->rows);
        run.at = c->ranges ? -1 : 0;
    }
    return run;
}

#endif
