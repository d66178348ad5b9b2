/* window_set.h - time series as a data set. A sample is a window: time_len rows, and the future_len after
 * them.
 *
 *   series_set.c      loads the series, and lists one split's windows
 *   series_splits.c   says which rows a split has, and chooses the sizes that the settings leave open
 *   series_columns.c  the columns' names and scaling, and their record in a checkpoint
 *   series_memory.c   series that come from no file: a program's arrays, and the synthetic one */
#ifndef MT_SEQUENCE_MIXER_WINDOW_SET_H
#define MT_SEQUENCE_MIXER_WINDOW_SET_H

#include "data/kinds.h"
#include "sequence_mixer/forecast_config.h"

/* The columns that a model is trained on. A standardised value is (value - mean) / deviation. */
typedef struct mt_series_columns {
    int64_t count; /* 0 if they are not known yet */
    const char *const *names;
    double *mean, *deviation; /* of the known values in the training rows */
    char step[MT_TIME_BYTES]; /* between two rows, as mt_step_text writes it; "" for arrays */
    bool was_split;           /* the training rows were the first split of their files, not all of them */
} mt_series_columns;

typedef struct mt_scaled_series {
    mt_series raw;
    const char *name; /* of its file, without the set's folder; NULL for arrays */
    int64_t number;   /* among the set's series */
    float *standard;  /* [columns, rows]: the standardised values, and NaN for the missing ones */
} mt_scaled_series;

typedef struct mt_window {
    const mt_scaled_series *series;
    int64_t row; /* the first of its future. It is the series' `rows` for a forecast past the end */
} mt_window;

typedef struct mt_window_set {
    mt_collection collection; /* its count is 0 only for a validation split of no rows */
    mt_series_columns columns;
    int64_t time_len, future_len;
    mt_scaled_series *series;
    int64_t series_count;
    mt_window *windows;
    bool has_missing; /* some value in the split's rows is missing */
    bool is_for_training;
} mt_window_set;

extern const mt_data_format mt_series_format;

/* ---- series_splits.c ---- */

/* The rows [first, end) of a series. */
typedef struct mt_row_span {
    int64_t first, end;
} mt_row_span;

/* Refuses a split_sizes that is neither shares nor numbers of rows. */
mt_status mt_check_split_sizes(const mt_numbers *sizes, const char *origin, mt_error *err);
/* The rows that a split has in a series of `rows`. Sizes that are given in rows may reach past its end. */
mt_row_span mt_rows_of_split(const mt_numbers *sizes, mt_data_split split, int64_t rows, int64_t future_len);
/* The defaults of future_len, time_len and patch_len. */
int64_t mt_usual_future_len(int64_t rows);
int64_t mt_usual_time_len(int64_t training_rows, int64_t future_len);
int64_t mt_usual_patch_len(int64_t time_len);

/* ---- series_columns.c ---- */

/* Sets set->columns from the known values of the set's series: with `sizes`, only those of the training
 * split. */
mt_status mt_fit_columns(mt_window_set *set, const mt_numbers *sizes, mt_heap *heap, const mt_logger *logger,
                         mt_error *err);
/* Fills each series' `standard`. Refuses a value that is too far from the training rows for fp32. */
mt_status mt_standardize(mt_window_set *set, mt_heap *heap, mt_error *err);
/* Gives the index of each column that is forecast. `targets` has room for all the columns. */
mt_status mt_find_targets(const mt_series_columns *columns, const mt_forecast_config *c, int64_t *targets,
                          int64_t *count, mt_error *err);
/* The columns as a checkpoint keeps them, in a new JSON object. */
json_t *mt_columns_record(const mt_series_columns *columns);
/* Reads such a record. If `record` is NULL or of other data than series, columns->count becomes 0. */
mt_status mt_columns_from_record(mt_series_columns *columns, const json_t *record, mt_heap *heap,
                                 mt_error *err);

/* ---- series_memory.c ---- */

/* Makes the set's series from the array x of spec->in_memory: [rows, columns] or [series, rows, columns]. */
mt_status mt_load_series_arrays(mt_window_set *set, const mt_set_spec *spec, mt_error *err);
/* The memory that a set of so many windows takes, if it is made from a predictor's arrays. */
int64_t mt_series_arrays_bytes(const void *model, int64_t most_samples);
/* Makes the one series from which synthetic sets take their windows. The set has its window's sizes, and may
 * have columns. */
mt_status mt_make_synthetic_series(mt_window_set *set, mt_heap *heap, mt_error *err);
mt_window mt_synthetic_window(const mt_window_set *set, mt_source source);

#endif
