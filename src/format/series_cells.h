/* series_cells.h - read one cell of a series. Nothing here allocates. */
#ifndef MT_FORMAT_SERIES_CELLS_H
#define MT_FORMAT_SERIES_CELLS_H

#include "format/dates.h"
#include "format/fields.h"

enum { MT_MOMENT_BYTES = 128 }; /* for the text of a time */

/* As mt_read_field, but for what spreadsheets write: it takes marks between thousands and (3.2) for -3.2,
 * errors such as #DIV/0! are missing values, and so are the cells that `missing_values` lists, which may be
 * NULL. Dates are text. */
mt_field_value mt_read_cell(mt_span cell, const char *missing_values);
/* The cell as a time in any order of dates; its form is MT_NO_TIME if it is none. */
mt_moment mt_cell_moment(mt_span cell);
/* Whether a cell of text is a number with something around it, as $5, 12% or 3.5 kW. */
bool mt_is_decorated_number(mt_span cell);

#endif
