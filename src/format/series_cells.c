#include "format/series_cells.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { NUMBER_BYTES = 64 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns the size of the word of `words` that the text starts with, or 0. */
static size_t starts_with_any(const char *text, const char *end, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        if ((size_t)(end - text) >= strlen(words[i]) && strncasecmp(text, words[i], strlen(words[i])) == 0)
            return strlen(words[i]);
    return 0;
}

static bool is_spreadsheet_gap(mt_span cell)
{
    static const char *const words[] = {"#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NULL!", "#NAME?",
                                        "#NV",     "#N/D",    "n.a.",  "NaT",   "\\N",    "---",
                                        "--",      "...",     "..",    ".",     "\u2013", "\u2014"};
    return starts_with_any(cell.start, cell.start + cell.size, words, MT_COUNT(words)) == cell.size;
}

/* Reads 1,234.5, 1.234.567, 1 234,5 or 1'234. A point or comma between thousands shows which is decimal. */
static mt_field_value read_grouped(mt_span cell)
{
    static const char *const marks[] = {",", ".", " ", "'", "\u2019", "\u00a0", "\u202f"};
    const mt_field_value text = {MT_FIELD_TEXT};
    const char *at = cell.start, *end = at + cell.size;
    char plain[NUMBER_BYTES];
    size_t size = 0;
    if (cell.size >= sizeof plain)
        return text;
    if (at < end && (*at == '-' || *at == '+'))
        plain[size++] = *at++;
    const size_t sign = size;
    while (at < end && is_digit(*at))
        plain[size++] = *at++;
    const char *mark = at;
    const size_t mark_size = starts_with_any(at, end, marks, MT_COUNT(marks));
    if (size == sign || size > sign + 3 || plain[sign] == '0' || mark_size == 0)
        return text;
    while (at < end && (size_t)(end - at) >= mark_size && memcmp(at, mark, mark_size) == 0) {
        const size_t before = size;
        for (at += mark_size; at < end && is_digit(*at);)
            plain[size++] = *at++;
        if (size != before + 3)
            return text;
    }
    memcpy(plain + size, at, (size_t)(end - at));
    mt_field_value value = mt_read_field((mt_span){plain, size + (size_t)(end - at)});
    value.may_group = false;
    if (*mark == ',' || *mark == '.')
        value.mark = *mark == ',' ? '.' : ',';
    return value.kind == MT_FIELD_NUMBER ? value : text;
}

static mt_field_value read_number(mt_span cell)
{
    const mt_field_value value = mt_read_field(cell);
    return value.kind == MT_FIELD_NUMBER ? value : read_grouped(cell);
}

/* Accounts write -3.2 as (3.2) or as 3.2-. The cell is not empty. */
static mt_field_value read_formatted(mt_span cell)
{
    const char last = cell.start[cell.size - 1];
    const bool has_brackets = *cell.start == '(' && last == ')';
    if (cell.size < 2 || (!has_brackets && last != '-') || !is_digit(cell.start[has_brackets]))
        return read_grouped(cell);
    mt_field_value value = read_number((mt_span){cell.start + has_brackets, cell.size - 1 - has_brackets});
    value.number = -value.number;
    return value;
}

/* A listed number matches however the cell writes it. */
static bool is_listed(const char *list, mt_span cell, mt_field_value value)
{
    for (const char *at = list; at && *at; at += *at == ',') {
        const mt_span word = mt_trim((mt_span){at, strcspn(at, ",")}, MT_BLANKS);
        at += strcspn(at, ",");
        if (word.size == cell.size && strncasecmp(word.start, cell.start, cell.size) == 0)
            return true;
        const mt_field_value listed = value.kind == MT_FIELD_NUMBER ? mt_read_field(word) : value;
        if (listed.kind == MT_FIELD_NUMBER && listed.number == value.number)
            return true;
    }
    return false;
}

mt_field_value mt_read_cell(mt_span cell, const char *missing_values)
{
    mt_field_value value = mt_read_field(cell);
    if (value.kind == MT_FIELD_TEXT || value.kind == MT_FIELD_TIME)
        value = is_spreadsheet_gap(cell) ? (mt_field_value){MT_FIELD_MISSING} : read_formatted(cell);
    return is_listed(missing_values, cell, value) ? (mt_field_value){MT_FIELD_MISSING} : value;
}

mt_moment mt_cell_moment(mt_span cell)
{
    char text[MT_MOMENT_BYTES];
    mt_moment m = {MT_NO_TIME, .needs_order = cell.size < sizeof text};
    snprintf(text, sizeof text, "%.*s", m.needs_order ? (int)cell.size : 0, cell.start);
    for (int order = 0; order < MT_DATE_ORDERS && m.form == MT_NO_TIME && m.needs_order; order++)
        m = mt_read_moment(text, (mt_date_order)order);
    return m;
}

bool mt_is_decorated_number(mt_span cell)
{
    static const char *const signs[] = {"-", "+", "(", "<",      ">",      "=",      "\"",
                                        "'", " ", "$", "\u20ac", "\u00a3", "\u00a5", "\u00a0"};
    const char *at = cell.start, *end = at + cell.size;
    for (size_t size; (size = starts_with_any(at, end, signs, MT_COUNT(signs)));)
        at += size;
    const char *digits = at;
    while (at < end && (is_digit(*at) || *at == '.' || *at == ','))
        at++;
    if (at == digits)
        return false;
    /* An identifier or a range has more digits. */
    while (at < end && !is_digit(*at))
        at++;
    return at == end;
}
