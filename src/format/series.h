/* series.h - read a CSV file with a time column and any number of value columns as a regular grid.
 *
 * docs/time-series.md has the forms of file that are read. What is mended or left out is logged, and what is
 * ambiguous is refused with its line and the key that settles it. Allocates: for start-up only. */
#ifndef MT_FORMAT_SERIES_H
#define MT_FORMAT_SERIES_H

#include "base/logger.h"
#include "base/memory.h"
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

/* Reads the file into `heap`. With `wanted` NULL, the columns are all those of numbers, in the file's order.
 * Otherwise they are the `wanted_count` of those names, in that order, and a file that lacks one is refused.
 * Messages start with the path. */
mt_status mt_series_load(mt_heap *heap, const char *path, const mt_series_options *options,
                         const char *const *wanted, int64_t wanted_count, const mt_logger *logger,
                         mt_series *series, mt_error *err);

/* Finds the names of a key's `list` among `count` names: as written, or else in any case. A name may itself
 * hold commas. Writes their indices to `found`, which has room for `count`, and their number to *found_count.
 * An unknown or repeated name is refused, in a message that names `key` and the columns. */
mt_status mt_find_columns(const char *const *names, int64_t count, const char *key, const char *list,
                          int64_t *found, int64_t *found_count, mt_error *err);

#endif
