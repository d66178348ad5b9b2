/* history.h - the columns of a run's log that its chart shows, each kept as a curve.
 *
 * The loss and each of the model's headline metrics have a panel, with lines for training, validation and the
 * EMA. A headline whose name ends with another's is a baseline for it, as constant_velocity_ade is for ade,
 * and joins that panel. The user's best_metric has a panel too, and the learning rate comes last. Only
 * opening and reading allocate. */
#ifndef MT_TRAIN_HISTORY_H
#define MT_TRAIN_HISTORY_H

#include "chart/chart.h"
#include "model/model.h"

/* The first styles of a history's lines. Baselines have later ones. */
enum { MT_STYLE_TRAINING, MT_STYLE_VALIDATION, MT_STYLE_EMA };

typedef struct mt_history {
    const char *model;
    double step;          /* of the last row */
    int count;            /* of each of the three arrays */
    const char **columns; /* their names in the log */
    mt_curve *curves;
    mt_line *lines; /* each has its metric's name as its panel */
} mt_history;

/* Starts an empty history in `heap`, which must outlive it, as must the model and `best_metric`. That is the
 * key's value, and may be NULL. */
mt_status mt_history_open(mt_history *history, const mt_model *model, const char *best_metric, mt_heap *heap,
                          mt_error *err);
/* Adds a row, with a value or mt_no_value() for each of the history's columns. It is an mt_step_reader. */
void mt_history_add_row(void *history, double step, const double *values);
/* Adds a row from the figures of a step and of a validation. Either may be empty. */
void mt_history_add_figures(mt_history *history, int64_t step, mt_figures training, mt_figures valid);
/* Makes `to` hold what `from` does. They must have been opened for the same model and metric. */
void mt_history_copy(mt_history *to, const mt_history *from);
/* Writes its chart to a file that the caller has opened and will finish. */
mt_status mt_history_draw(const mt_history *history, const mt_new_file *file, mt_error *err);

#endif
