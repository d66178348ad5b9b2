#include "format/fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NUMBER_BYTES = 96, LONGEST_BLANK = 3, END_OF_DOS_TEXT = 0x1a };

static mt_span after(mt_span span, size_t bytes)
{
    return (mt_span){span.start + bytes, span.size - bytes};
}

static bool starts_with(mt_span span, const char *prefix)
{
    return span.size >= strlen(prefix) && memcmp(span.start, prefix, strlen(prefix)) == 0;
}

bool mt_next_line(mt_span *rest, mt_span *line)
{
    if (rest->size == 0)
        return false;
    size_t size = 0;
    while (size < rest->size && rest->start[size] != '\n' && rest->start[size] != '\r')
        size++;
    *line = (mt_span){rest->start, size};
    *rest = after(*rest, size);
    *rest = after(*rest, starts_with(*rest, "\r\n") ? 2 : rest->size > 0);
    return true;
}

size_t mt_blank_bytes(mt_span span, char delimiter)
{
    if (span.size == 0 || (*span.start == delimiter && delimiter != MT_BLANKS))
        return 0;
    if (*span.start == ' ' || *span.start == '\t' || *span.start == END_OF_DOS_TEXT)
        return 1;
    if (starts_with(span, "\xc2\xa0"))
        return 2;
    return starts_with(span, "\xef\xbb\xbf") ? 3 : 0;
}

mt_span mt_trim(mt_span span, char delimiter)
{
    for (size_t bytes; (bytes = mt_blank_bytes(span, delimiter));)
        span = after(span, bytes);
    for (size_t bytes = 1; bytes <= LONGEST_BLANK && bytes <= span.size;) {
        bool is_blank = mt_blank_bytes(after(span, span.size - bytes), delimiter) == bytes;
        span.size -= is_blank ? bytes : 0;
        bytes = is_blank ? 1 : bytes + 1;
    }
    return span;
}

static bool is_missing(mt_span field)
{
    static const char *const spellings[] = {"",     "nan",  "-nan", "na", "n/a", "#n/a",
                                            "<na>", "null", "none", "-",  "?"};
    for (int i = 0; i < MT_COUNT(spellings); i++)
        if (field.size == strlen(spellings[i]) && strncasecmp(field.start, spellings[i], field.size) == 0)
            return true;
    return false;
}

static mt_field_value time_or_text(const char *text)
{
    mt_field_value value = {MT_FIELD_TIME};
    value.time = mt_parse_time(text, &value.number);
    return value.time == MT_NO_TIME ? (mt_field_value){MT_FIELD_TEXT} : value;
}

mt_field_value mt_read_field(mt_span field)
{
    static const char digits[] = "0123456789";
    if (is_missing(field))
        return (mt_field_value){MT_FIELD_MISSING};
    const mt_field_value not_a_number = {MT_FIELD_TEXT};
    char text[NUMBER_BYTES] = "-";
    bool has_minus_sign = starts_with(field, "\xe2\x88\x92");
    field = after(field, has_minus_sign ? 3 : 0);
    if (field.size + 2 > sizeof text)
        return not_a_number;
    memcpy(text + has_minus_sign, field.start, field.size);
    size_t size = has_minus_sign + field.size;
    text[size] = '\0';
    if (strspn(text, "0123456789+-.,eE") != size)
        return time_or_text(text);

    mt_field_value value = {MT_FIELD_NUMBER};
    char *whole = text + (text[0] == '-' || text[0] == '+');
    char *mark = whole + strspn(whole, digits);
    if (*mark == '.' || *mark == ',') {
        size_t decimals = strspn(mark + 1, digits);
        if (*mark == ',' && decimals == 0)
            return not_a_number;
        value.mark = *mark;
        value.may_group = mark > whole && mark - whole <= 3 && *whole != '0' && decimals == 3 && !mark[4];
        *mark = '.';
    }
    char *end = NULL;
    value.number = strtod(text, &end);
    return end == text + size && isfinite(value.number) ? value : time_or_text(text);
}
