/* series.h - read a CSV file with a time column and any number of value columns as a regular grid.
 *
 * docs/time-series.md has the forms of file that are read. What is mended or left out is logged, and what is
 * ambiguous is refused with its line and the key that settles it. Allocates: for start-up only. */
#ifndef MT_FORMAT_SERIES_H
#define MT_FORMAT_SERIES_H

#include "base/logger.h"
#include "base/memory.h"
#include "format/column_names.h"
#include "format/series_types.h"

/* Reads the file into `heap`. With `wanted` NULL, the columns are all those of numbers, in the file's order.
 * Otherwise they are the `wanted_count` of those names, in that order, and a file that lacks one is refused.
 * Messages start with the path. */
mt_status mt_series_load(mt_heap *heap, const char *path, const mt_series_options *options,
                         const char *const *wanted, int64_t wanted_count, const mt_logger *logger,
                         mt_series *series, mt_error *err);

#endif
