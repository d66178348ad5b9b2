/* csv_header.h - find a text table's delimiter, its header, and the line on which its rows start.
 *
 * csv.c hands over each record down to the first row, and then reads the rows itself. */
#ifndef MT_FORMAT_CSV_HEADER_H
#define MT_FORMAT_CSV_HEADER_H

#include "format/describe.h"
#include "format/headings.h"

typedef struct mt_csv_spec {
    mt_columns columns;
    /* The header to use in place of the table's own, such as "id, frame, x, y". May be NULL. */
    const char *order;
    const char *order_key; /* the setting that gives `order`, for messages */
} mt_csv_spec;

/* What says which field holds each column. */
typedef enum mt_csv_naming { MT_BY_POSITION, MT_BY_ORDER, MT_BY_HEADER } mt_csv_naming;

/* What is known so far about how a table is laid out. The caller fills the members down to `peek`. */
typedef struct mt_csv_layout {
    const mt_csv_spec *spec;
    mt_span text;               /* the whole table */
    mt_splitter *peek;          /* for looking at single lines, beside the record that is being read */
    int required;               /* the number of required columns */
    char names[MT_QUOTE_BYTES]; /* of those columns: "frame, id, x, y" */
    char delimiter;
    mt_header order;  /* spec->order, read as a header */
    mt_header header; /* its `line` is 0 if the file has none */
    /* The last line above the rows that looks like a header but lacks a column, or that `order` replaces. */
    mt_header partial_header;
    mt_csv_naming naming;
    int64_t doubtful_title; /* a line that was skipped as a title but has one word per column, or 0 */
    bool overrides_header;  /* `order` puts the columns elsewhere than the header does */
} mt_csv_layout;

/* mt_quote, for a part of the table. */
static inline const char *mt_quote_span(char room[MT_QUOTE_BYTES], mt_span span)
{
    return mt_quote(room, span.start, span.size);
}

/* Reads the spec's order, if it has one, and chooses the delimiter that yields the most numbers. */
mt_status mt_csv_layout_start(mt_csv_layout *layout, mt_error *err);

/* The fields that hold a number. A time counts too, but only once: a title may well hold a date and a
 * time. */
int mt_csv_numbers_in(const mt_fields *record);
/* Whether a record is the first row, given that none above it was. `rest` is the text below it. The test is
 * lenient, since a damaged first row must be reported and not skipped as a title. */
bool mt_csv_is_first_row(const mt_csv_layout *layout, const mt_fields *record, mt_span rest);
/* Classifies a record above the rows, which starts on `line`, as the header, a partial header or a title. */
void mt_csv_note_heading(mt_csv_layout *layout, const mt_fields *record, int64_t line, bool is_comment);
/* Sets `naming`, and leaves in `header` which field holds each column and how many fields a row has. */
mt_status mt_csv_resolve_header(mt_csv_layout *layout, const mt_fields *first_row, mt_error *err);

/* The next two explain why a table gave no row. */
/* Whether it is about something else: it has a header with no telling column, or nothing that looks like rows
 * of the required width. */
bool mt_csv_is_other_table(const mt_csv_layout *layout);
/* Whether it has a header with telling columns, and no column that could be the first required one. A header
 * as wide as `order` does not count, since that names its columns. */
bool mt_csv_lacks_first_column(const mt_csv_layout *layout);

#endif
