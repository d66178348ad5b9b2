/* forecaster.h - what sequence_mixer keeps in its state when it forecasts time series.
 *
 * An element of the batch is a group of columns over one window. With mix_columns a window has one group, of
 * all columns. Otherwise each target column is a group by itself, and all share the weights. */
#ifndef MT_SEQUENCE_MIXER_FORECASTER_H
#define MT_SEQUENCE_MIXER_FORECASTER_H

#include "sequence_mixer/window_set.h"

typedef enum mt_window_norm { MT_NORM_STANDARD, MT_NORM_MEAN, MT_NORM_LAST, MT_NORM_NONE } mt_window_norm;

typedef struct mt_forecaster {
    mt_series_columns columns;
    int64_t target_count;
    int64_t *targets;          /* [target_count]: the column of each */
    const char **target_names; /* [target_count] */
    mt_window_set synthetic;   /* has a series only if one of the job's sets is synthetic */
    mt_window_norm norm;
    bool flags_missing; /* a patch also has a 0 or a 1 for each value, which is 1 if that was missing */
    bool trains_on_mae; /* else on mse */

    int64_t groups, group_columns, group_targets; /* in a window, and in each group */
    int64_t patch_count, patch_values;            /* of a group, and in each patch */

    /* Numbers from the batch layout. */
    int axis;    /* of the groups */
    int patches; /* [groups, patch_count, patch_values] */
    int past;    /* [groups, group_targets, time_len], only for linear_path */
    int future;  /* [groups, group_targets, future_len], normalised as the past is */
    int weights; /* of that shape: 0 for a missing value, else what turns its error into standardised units */
    int known, missing, all; /* counters of future values: those in the loss, the others, and both */
} mt_forecaster;

#endif
