/* csv.h - named columns of numbers from a text table, as people save one. Allocates: for start-up only.
 *
 * Fields are set apart by tabs, semicolons, bars, commas or blanks, and decimals by points or commas.
 * Titles above the rows, blank rows and # comments are passed over. A header may name the columns in
 * any order and case, among others; without one, a row holds exactly the columns, in order. What
 * could be read in two ways is refused, with its line. */
#ifndef MT_FORMAT_CSV_H
#define MT_FORMAT_CSV_H

#include "base/memory.h"
#include "format/fields.h"

enum { MT_MOST_COLUMNS = 8 };

typedef struct mt_column {
    const char *name;
    /* Headings that mean it, the surest first, with a blank after each: in lower case, and without
     * marks or a unit in brackets. */
    const char *headings;
    bool may_be_text;    /* then only a whole number is one: 1.1 and 1.10 are two names */
    bool may_be_missing; /* then its number is NaN */
} mt_column;

typedef struct mt_cell {
    double number;
    mt_span text; /* empty unless it is text */
} mt_cell;

typedef struct mt_csv {
    int64_t rows;
    mt_cell *cells; /* [rows, columns] */
    int64_t *lines; /* of each row, from 1 */
    /* For notices: a line taken as a title that has a word per column, or 0; comments that look like rows. */
    int64_t doubtful_title, commented_rows;
} mt_csv;

/* A sheet has a row at least, and lies in `heap`. Messages start with the path. */
mt_status mt_csv_load(mt_heap *heap, const char *path, const mt_column *columns, int count, mt_csv *csv,
                      mt_error *err);

#endif
