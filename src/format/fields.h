/* fields.h - split a text table into lines and fields, and parse a field as a number. Nothing here
 * allocates. */
#ifndef MT_FORMAT_FIELDS_H
#define MT_FORMAT_FIELDS_H

#include "base/error.h"

/* As a delimiter, MT_BLANKS stands for any run of spaces and tabs. */
enum { MT_MOST_FIELDS = 256, MT_BLANKS = ' ' };

/* A part of some text. It does not end with a NUL. */
typedef struct mt_span {
    const char *start;
    size_t size;
} mt_span;

/* Moves the first line of *rest to *line, without its ending, which may be LF, CRLF or CR. Returns false if
 * *rest is empty. */
bool mt_next_line(mt_span *rest, mt_span *line);

/* The fields of one line, each without its quotes and the blanks around it. */
typedef struct mt_fields {
    int count;  /* the number of fields; MT_MOST_FIELDS + 1 if there are more than `of` holds */
    int filled; /* the number of fields up to the last one that is not empty */
    mt_span of[MT_MOST_FIELDS];
} mt_fields;

/* Splits a line at each `delimiter` that is not inside double quotes. The fields point into the line. */
void mt_split_fields(mt_span line, char delimiter, mt_fields *fields);

typedef enum mt_field_kind { MT_FIELD_MISSING, MT_FIELD_NUMBER, MT_FIELD_TEXT } mt_field_kind;

typedef struct mt_field_value {
    mt_field_kind kind; /* MT_FIELD_MISSING stands for an empty field, NaN, NA, null and the like */
    double number;      /* finite; 0 unless the kind is MT_FIELD_NUMBER */
    char mark;          /* the character that was read as the decimal separator: '.', ',' or 0 for none */
    bool may_group;     /* that character could also be a thousands separator, as in 1,250 */
} mt_field_value;

/* Parses a field in the same way in every locale. A field that is neither missing nor a finite number is
 * text. */
mt_field_value mt_read_field(mt_span field);

#endif
