/* array_table.h - read a table whose columns are arrays in memory, as csv.h reads one from a file.
 *
 * The arrays' names stand for the header, and are matched in the same way. A column has one axis, and holds
 * numbers of any type or text. Text is read as a file's cells are. NaN and NULL stand for an empty cell. */
#ifndef MT_FORMAT_ARRAY_TABLE_H
#define MT_FORMAT_ARRAY_TABLE_H

#include "format/csv.h"
#include "format/named_arrays.h"

/* Reads the columns into *csv, in `heap`, and allocates nothing else. Its `lines` count the rows from 0, and
 * its texts may be the caller's own. A table with no row is an error. */
mt_status mt_array_table_load(mt_heap *heap, const mt_arrays *arrays, const mt_columns *columns, mt_csv *csv,
                              mt_error *err);

#endif
