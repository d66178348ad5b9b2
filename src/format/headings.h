/* headings.h - find the columns that a caller wants among the words of a table's header. */
#ifndef MT_FORMAT_HEADINGS_H
#define MT_FORMAT_HEADINGS_H

#include "format/splitter.h"

enum { MT_MOST_COLUMNS = 8, MT_NO_COLUMN = -1, MT_HEADING_BYTES = 48 };

/* A column that the caller wants. */
typedef struct mt_column {
    const char *name; /* what messages call the column */
    /* The words that may stand for this column in a header, best match first, each followed by a blank: "x
     * posx ". Write them in lower case and without punctuation. A unit in brackets in the header is
     * ignored. */
    const char *headings;
    /* The column holds labels, so a cell may be text. Only a whole number then counts as a number, since 1.1
     * and 1.10 are different labels. */
    bool may_be_text;
    bool may_be_time;    /* a cell may be an ISO 8601 date or time */
    bool may_be_missing; /* a cell may be empty, "NaN", "?" or the like; otherwise that is an error */
    bool is_telling;     /* a table whose header names no such column is about something else */
    /* For a required column, the index of an optional one that may take its place, or 0. Either all the
     * substitutes are read or none, and they are read only if a column that has one is lacking. */
    int substitute;
} mt_column;

typedef struct mt_columns {
    const mt_column *of;
    int count;    /* at most MT_MOST_COLUMNS */
    int required; /* the first so many; the others are optional */
} mt_columns;

/* What a record says if it is read as a header. */
typedef struct mt_header {
    int64_t line; /* its line number, which is for the caller to fill in */
    mt_span text;
    int64_t fields;             /* the columns that it has, wanted or not */
    int place[MT_MOST_COLUMNS]; /* for each wanted column, the index of its field, or MT_NO_COLUMN */
    int found;                  /* how many of the required columns it names, or has substitutes for */
    int lacking;                /* the first column that it needs and lacks, or MT_NO_COLUMN */
    int repeated;               /* a column that it needs and names twice, or MT_NO_COLUMN */
    bool is_telling;            /* it names a column that is_telling */
    char heading[MT_MOST_COLUMNS][MT_HEADING_BYTES]; /* the text at each `place`, with its unit */
} mt_header;

/* Returns a heading's position among `words`, which are written as a column's `headings` are, or -1. */
int64_t mt_heading_rank(const char *words, mt_span heading);
/* `delimiter` is the one that split the fields. */
mt_header mt_read_header(const mt_columns *columns, const mt_fields *fields, char delimiter);

#endif
