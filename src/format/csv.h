/* csv.h - read named columns from a CSV file or a similar text table, as people save them.
 *
 * The delimiter may be a tab, semicolon, bar, comma or run of blanks, and the decimal separator a point or a
 * comma. Both are detected. Titles above the rows, blank lines and # comments are skipped. A header may name
 * the wanted columns in any order and case, among others. The caller's `order` takes the place of any header.
 * With neither, a row must hold exactly the required columns. Anything ambiguous is refused, with its line
 * number. Allocates: for start-up only. */
#ifndef MT_FORMAT_CSV_H
#define MT_FORMAT_CSV_H

#include "format/csv_header.h"

/* The cells of one column. Both arrays are NULL if the table lacks the column. */
typedef struct mt_cells {
    double *numbers;    /* NaN for a cell that is missing or is no number. A time is in seconds */
    const char **texts; /* for a column that may_be_text: each cell's text, or NULL for a whole number */
    mt_time_form time;  /* the form that the column's times have */
    char heading[MT_HEADING_BYTES]; /* as the header or `order` writes it; empty with neither */
} mt_cells;

/* Stores the number of a cell whose rows above are stored. Returns NULL, or else why the column cannot hold
 * the value, in words that can follow it. */
const char *mt_cells_put(mt_cells *cells, const mt_column *column, int64_t row, mt_field_value value);
/* Whether a cell that has been put is a label that also needs its text. */
bool mt_cell_is_text(const mt_cells *cells, const mt_column *column, int64_t row);

typedef struct mt_csv {
    int64_t rows;
    mt_cells of[MT_MOST_COLUMNS]; /* in the caller's order */
    int64_t *lines;               /* each row's line number in the file, counted from 1 */
    mt_csv_naming naming;
    int64_t bytes;      /* the memory that the rows take */
    int64_t text_bytes; /* the memory that the file took besides, while it was read */

    /* The rest is for notices. */
    int64_t doubtful_title;       /* a line that was skipped as a title but has one word per column, or 0 */
    int64_t commented_rows;       /* comments that look like rows */
    int64_t long_rows, long_line; /* the rows that take several lines, and where the first starts */
    int64_t unread_fields;        /* the fields of a row that hold no wanted column */
    bool overrides_header;        /* `order` puts the columns elsewhere than the header does */
    /* After a failure: the file is sound, but is a text or a table about something else. */
    bool is_other_table;
    /* After a failure: its header has telling columns, but not the first of the required ones. */
    bool lacks_first_column;
} mt_csv;

/* Reads the columns into *csv, in `heap`. A file with no row is an error. Messages start with the path, or
 * with order_key if `order` is at fault. */
mt_status mt_csv_load(mt_heap *heap, const char *path, const mt_csv_spec *spec, mt_csv *csv, mt_error *err);

#endif
