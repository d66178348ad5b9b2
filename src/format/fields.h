/* fields.h - the lines of a text table, the fields of a line, and the number in a field. */
#ifndef MT_FORMAT_FIELDS_H
#define MT_FORMAT_FIELDS_H

#include "base/error.h"

enum { MT_MOST_FIELDS = 256, MT_BLANKS = ' ' }; /* the delimiter that stands for any run of blanks */

typedef struct mt_span {
    const char *start;
    size_t size;
} mt_span;

/* Takes the first line off `rest`. It may end in LF, CRLF or CR. False if none is left. */
bool mt_next_line(mt_span *rest, mt_span *line);

/* Each is without its quotes and the blanks around it. */
typedef struct mt_fields {
    int count;  /* may exceed MT_MOST_FIELDS */
    int filled; /* up to the last that is not empty */
    mt_span of[MT_MOST_FIELDS];
} mt_fields;

void mt_split_fields(mt_span line, char delimiter, mt_fields *fields);

typedef enum mt_field_kind { MT_FIELD_MISSING, MT_FIELD_NUMBER, MT_FIELD_TEXT } mt_field_kind;

typedef struct mt_field_value {
    mt_field_kind kind; /* missing: empty, NaN, NA, null and the like */
    double number;      /* finite */
    char mark;          /* '.' or ',' if it has either, which was taken as the decimal one */
    bool may_group;     /* the mark could as well set off thousands, as in 1,250 */
} mt_field_value;

mt_field_value mt_read_field(mt_span field);

#endif
