/* csv.h - read named columns of numbers from a CSV file or a similar text table, as people save them.
 *
 * The delimiter may be a tab, semicolon, bar, comma or run of blanks, and the decimal separator a point or a
 * comma. Both are detected. Titles above the rows, blank lines and # comments are skipped. A header may name
 * the wanted columns in any order and case, among others. Without a header, a row must hold exactly the
 * wanted columns, in order. Anything ambiguous is refused, with its line number. Allocates: for start-up
 * only. */
#ifndef MT_FORMAT_CSV_H
#define MT_FORMAT_CSV_H

#include "base/memory.h"
#include "format/fields.h"

enum { MT_MOST_COLUMNS = 8 };

/* A column that the caller wants. */
typedef struct mt_column {
    const char *name; /* what messages call the column */
    /* The words that may stand for this column in a header, best match first, each followed by a blank: "x
     * posx ". Write them in lower case and without punctuation. A unit in brackets in the header is
     * ignored. */
    const char *headings;
    /* The column holds labels, so a cell may be text. Only a whole number is then read as a number, since 1.1
     * and 1.10 are different labels. */
    bool may_be_text;
    bool may_be_missing; /* a cell may be empty, "NaN", "NA" or the like; otherwise that is an error */
} mt_column;

typedef struct mt_cell {
    double number; /* NaN if the cell is missing or is text */
    mt_span text;  /* empty unless the cell is text */
} mt_cell;

typedef struct mt_csv {
    int64_t rows;
    mt_cell *cells; /* [rows, columns], with the columns in the caller's order */
    int64_t *lines; /* each row's line number in the file, counted from 1 */
    /* For warnings. doubtful_title is the number of a line that was skipped as a title although it has one
     * word per column, or 0. commented_rows counts the comments that look like rows. */
    int64_t doubtful_title, commented_rows;
} mt_csv;

/* Reads `count` columns, at most MT_MOST_COLUMNS, into *csv. A file with no row is an error. The cells and
 * their text are allocated in `heap`. Messages start with the path. */
mt_status mt_csv_load(mt_heap *heap, const char *path, const mt_column *columns, int count, mt_csv *csv,
                      mt_error *err);

#endif
