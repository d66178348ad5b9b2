/* series_types.h - a regular series, and the keys that say how series.h reads one from a file. */
#ifndef MT_FORMAT_SERIES_TYPES_H
#define MT_FORMAT_SERIES_TYPES_H

#include "format/series_clock.h"

/* Each member holds the key of its name, which messages advise. NULL is the default. Lists have commas. */
typedef struct mt_series_options {
    const char *time_column;    /* a name, several whose cells are joined (Date,Time), or "none" */
    const char *date_order;     /* auto, dmy, mdy or ymd */
    const char *time_step;      /* "15min", "1 month", a number for plain numbers, or "row" */
    const char *repeated_times; /* refuse, mean, first or last */
    const char *decimal_mark;   /* auto, point or comma */
    const char *missing_values; /* further cells that stand for no value, such as -999 */
    const char *ignore_columns;
} mt_series_options;

typedef struct mt_series {
    int64_t rows, columns;    /* at least 1 each. The rows are one step apart, oldest first */
    const double *values;     /* [rows, columns], each within a float's range; NaN for what is missing */
    const char *const *names; /* [columns]: distinct, not empty, and valid UTF-8 */
    mt_series_clock clock;
    int64_t gap_rows;      /* that the file has no line for */
    int64_t missing_cells; /* in the other rows */
    int64_t bytes;         /* the memory that the series takes */
    int64_t loading_bytes; /* the memory that reading it took besides */
} mt_series;

#endif
