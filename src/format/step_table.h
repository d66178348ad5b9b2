/* step_table.h - read chosen columns of a table of steps, such as a run's train_log.tsv, row by row.
 *
 * The table has tabs between its cells, and a header whose first column is "step". Its writer may still be at
 * work, so a last line without its end is passed over. Allocates, but only for one line at a time. */
#ifndef MT_FORMAT_STEP_TABLE_H
#define MT_FORMAT_STEP_TABLE_H

#include "base/error.h"

/* `values` has a number for each wanted column. It is mt_no_value() where the cell is empty or the table
 * lacks the column, and may be NaN or infinite. `step` is a whole number from 0 to 1e15. */
typedef void mt_step_reader(void *user, double step, const double *values);

/* Calls `reader` with each row's cells in the `count` columns that `names` gives. A name may be repeated. A
 * damaged row is an error that gives its line; the rows before it have been read by then. */
mt_status mt_read_step_table(const char *path, const char *const *names, int count, mt_step_reader *reader,
                             void *user, mt_error *err);

#endif
