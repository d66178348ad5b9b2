/* fields.h - split a text table into lines, and parse a field as a number or a time. Nothing here
 * allocates. */
#ifndef MT_FORMAT_FIELDS_H
#define MT_FORMAT_FIELDS_H

#include "format/iso_time.h"

/* As a delimiter, MT_BLANKS stands for any run of spaces and tabs. */
enum { MT_BLANKS = ' ' };

/* A part of some text. It does not end with a NUL. */
typedef struct mt_span {
    const char *start;
    size_t size;
} mt_span;

/* Moves the first line of *rest to *line, without its ending, which may be LF, CRLF or CR. Returns false if
 * *rest is empty. */
bool mt_next_line(mt_span *rest, mt_span *line);

/* Returns the size in bytes of the blank that `span` starts with, or 0. A no-break space is a blank. So is a
 * byte-order mark, since concatenated files have them in the middle. A tab is none if it is the delimiter. */
size_t mt_blank_bytes(mt_span span, char delimiter);
/* Returns the span without the blanks at its ends. */
mt_span mt_trim(mt_span span, char delimiter);

typedef enum mt_field_kind { MT_FIELD_MISSING, MT_FIELD_NUMBER, MT_FIELD_TIME, MT_FIELD_TEXT } mt_field_kind;

typedef struct mt_field_value {
    mt_field_kind kind; /* MT_FIELD_MISSING stands for an empty field, NaN, NA, ?, null and the like */
    double number;      /* finite; a time's seconds; 0 if the field is missing or is text */
    char mark;          /* the character that was read as the decimal separator: '.', ',' or 0 for none */
    bool may_group;     /* that character could also be a thousands separator, as in 1,250 */
    mt_time_form time;  /* MT_NO_TIME unless the kind is MT_FIELD_TIME */
} mt_field_value;

/* A field that is not missing, a finite number or a time is text. */
mt_field_value mt_read_field(mt_span field);

#endif
