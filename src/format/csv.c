/* csv.c - choose the delimiter that yields the most numbers, look for a header above the first row, and then
 * read the rows. */
#include "format/csv.h"

#include "base/numeric.h"
#include "format/describe.h"
#include "format/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

enum { LINES_TO_SCORE = 200, MOST_TITLES = 8, HEADING_BYTES = 48, MOST_GIB = 64, NONE = -1 };

/* When two delimiters yield equally many numbers, the earlier one is chosen. */
static const char delimiters[] = {'\t', ';', '|', ',', MT_BLANKS};

typedef struct header {
    int64_t line; /* its line number; 0 if there is no header */
    mt_span text;
    int found, fields;          /* the wanted columns that it names, and all its fields */
    int place[MT_MOST_COLUMNS]; /* for each wanted column, the index of its field, or NONE */
    int repeated;               /* a column that it names twice, or NONE */
} header;

/* What the numbers so far show about how the file uses the point, or the comma. */
typedef struct separator_use {
    bool is_decimal;        /* some number can only be read with it as the decimal separator */
    int64_t ambiguous_line; /* the first line where it could also separate thousands, or 0 */
    mt_span ambiguous;      /* the field in question on that line */
} separator_use;

typedef struct parser {
    const mt_column *columns;
    int count;
    char names[MT_MOST_COLUMNS * HEADING_BYTES]; /* "frame, id, x, y" */
    char delimiter;
    int64_t line;
    mt_fields fields;
    header header;
    /* The latest line above the rows that looks like a header but lacks a column. */
    header partial_header;
    separator_use point, comma;
    mt_csv *csv;
} parser;

static int numbers_in(const mt_fields *fields)
{
    int numbers = 0;
    for (int i = 0; i < mt_min(fields->filled, MT_MOST_FIELDS); i++)
        numbers += mt_read_field(fields->of[i]).kind == MT_FIELD_NUMBER;
    return numbers;
}

static char choose_delimiter(parser *p, mt_span text)
{
    int64_t scores[MT_COUNT(delimiters)] = {0};
    int best = 0;
    mt_span line;
    for (int64_t scored = 0; scored < LINES_TO_SCORE && mt_next_line(&text, &line);) {
        bool is_row = false;
        for (int i = 0; i < MT_COUNT(delimiters); i++) {
            mt_split_fields(line, delimiters[i], &p->fields);
            int numbers = (int)mt_min(numbers_in(&p->fields), p->count);
            scores[i] += numbers;
            is_row |= numbers > 1;
        }
        scored += is_row;
    }
    for (int i = 1; i < MT_COUNT(delimiters); i++)
        best = scores[i] > scores[best] ? i : best;
    return delimiters[best];
}

/* Returns the heading's position in the column's list, where lower is a better match, or NONE. */
static int64_t rank_of(const mt_column *column, mt_span heading)
{
    char word[HEADING_BYTES];
    size_t size = 0;
    for (size_t i = 0; i < heading.size && heading.start[i] != '(' && heading.start[i] != '['; i++)
        if ((isalnum((uint8_t)heading.start[i]) || heading.start[i] & 0x80) && size + 2 < sizeof word)
            word[size++] = (char)tolower((uint8_t)heading.start[i]);
    word[size++] = ' ';
    for (const char *known = column->headings; *known; known = strchr(known, ' ') + 1)
        if (strncmp(known, word, size) == 0)
            return known - column->headings;
    return NONE;
}

/* Reads a line as if it were the header, and finds the wanted columns in it. */
static header parse_header(const parser *p, mt_span line, char delimiter)
{
    mt_fields fields;
    mt_split_fields(line, delimiter, &fields);
    /* With blanks as the delimiter, a unit in brackets or a lone # is split off as a field, but is not a
     * column. */
    int kept = 0;
    for (int i = 0; i < mt_min(fields.filled, MT_MOST_FIELDS); i++) {
        mt_span field = fields.of[i];
        bool is_annotation =
            delimiter == MT_BLANKS && field.size > 0 &&
            (*field.start == '(' || *field.start == '[' || (field.size == 1 && *field.start == '#'));
        fields.of[kept] = field;
        kept += !is_annotation;
    }
    header h = {p->line, line, .fields = kept, .repeated = NONE};
    for (int c = 0; c < p->count; c++) {
        int64_t best = INT64_MAX;
        bool is_repeated = false;
        h.place[c] = NONE;
        for (int i = 0; i < kept; i++) {
            int64_t rank = rank_of(&p->columns[c], fields.of[i]);
            if (rank == NONE || rank > best)
                continue;
            is_repeated = rank == best;
            best = rank;
            h.place[c] = i;
        }
        h.found += h.place[c] != NONE;
        h.repeated = is_repeated ? c : h.repeated;
    }
    return h;
}

/* Classifies a line above the rows as the header, a partial header or a title. numpy.savetxt writes a header
 * just as it is given, so the header may have another delimiter than the rows. */
static void note_heading(parser *p, mt_span line, bool is_comment)
{
    header best = parse_header(p, line, p->delimiter);
    for (int i = 0; i < MT_COUNT(delimiters) && best.found < p->count; i++) {
        header other = parse_header(p, line, delimiters[i]);
        bool is_exact = other.found == p->count && other.fields == p->count;
        best = is_exact ? other : best;
    }
    bool has_words = !is_comment && best.fields == p->count;
    bool has_columns = !is_comment && p->delimiter != MT_BLANKS && best.fields >= p->count;
    if (best.found == p->count)
        p->header = best;
    else if (has_columns || (best.found >= 2 && 2 * best.found >= best.fields) ||
             (has_words && best.found > 0))
        p->partial_header = best;
    else if (has_words)
        p->csv->doubtful_title = p->line;
}

static const char *quoted(char room[MT_QUOTE_BYTES], mt_span span)
{
    return mt_quote(room, span.start, span.size);
}

/* At the first row, fixes which field holds each column: as the header says, or else in the caller's
 * order. */
static mt_status resolve_header(parser *p, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    if (p->header.line && p->header.repeated != NONE)
        return mt_fail(err, MT_BAD_INPUT, "line %lld: the header \"%s\" names %s twice: rename one of them",
                       (long long)p->header.line, quoted(quote, p->header.text),
                       p->columns[p->header.repeated].name);
    if (p->header.line) {
        p->csv->doubtful_title = 0;
        return MT_OK;
    }
    for (int c = 0; c < p->count; c++) {
        if (p->partial_header.line && p->partial_header.place[c] == NONE)
            return mt_fail(
                err, MT_BAD_INPUT,
                "line %lld: the header \"%s\" has no column %s: name the columns %s, in any order, or "
                "remove the line if they are just those",
                (long long)p->partial_header.line, quoted(quote, p->partial_header.text), p->columns[c].name,
                p->names);
        p->header.place[c] = c;
    }
    p->header.fields = p->count;
    return MT_OK;
}

static mt_status check_width(const parser *p, mt_span line, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_fields *f = &p->fields;
    if (f->filled <= p->header.fields && f->count >= p->header.fields)
        return MT_OK;
    int found = f->filled > p->header.fields ? f->filled : f->count;
    const char *hint = p->delimiter == ',' && found > p->header.fields
                           ? "; decimal commas need semicolons or tabs between the fields"
                           : "";
    if (p->header.line)
        return mt_fail(err, MT_BAD_INPUT,
                       "line %lld: \"%s\" has %d fields; expected the %d of the header on line %lld%s",
                       (long long)p->line, quoted(quote, line), found, p->header.fields,
                       (long long)p->header.line, hint);
    return mt_fail(
        err, MT_BAD_INPUT,
        "line %lld: \"%s\" has %d fields; expected %d (%s), or a header that names these among others%s",
        (long long)p->line, quoted(quote, line), found, p->count, p->names, hint);
}

static void note_separator(parser *p, mt_field_value value, mt_span field)
{
    separator_use *use = value.mark == ',' ? &p->comma : &p->point;
    use->is_decimal |= value.mark && !value.may_group;
    if (value.may_group && !use->ambiguous_line)
        *use = (separator_use){use->is_decimal, p->line, field};
}

static mt_status add_row(parser *p, mt_span line, mt_error *err)
{
    MT_TRY(check_width(p, line, err));
    for (int c = 0; c < p->count; c++) {
        char quote[MT_QUOTE_BYTES];
        const mt_column *column = &p->columns[c];
        mt_span field = p->fields.of[p->header.place[c]];
        mt_field_value value = mt_read_field(field);
        if (value.kind == MT_FIELD_MISSING && !column->may_be_missing)
            return mt_fail(err, MT_BAD_INPUT,
                           "line %lld: %s is \"%s\", and every row needs one: mend the line or remove it",
                           (long long)p->line, column->name, quoted(quote, field));
        if (value.kind == MT_FIELD_TEXT && !column->may_be_text)
            return mt_fail(
                err, MT_BAD_INPUT,
                "line %lld: %s is \"%s\"; expected a finite number, with no unit and no mark between "
                "thousands: mend the line or remove it",
                (long long)p->line, column->name, quoted(quote, field));
        note_separator(p, value, field);
        bool is_whole = value.number == floor(value.number) && fabs(value.number) < 0x1p53;
        value.kind = column->may_be_text && !is_whole ? MT_FIELD_TEXT : value.kind;
        p->csv->cells[p->csv->rows * p->count + c] =
            (mt_cell){value.kind == MT_FIELD_NUMBER ? value.number : NAN,
                      value.kind == MT_FIELD_TEXT ? field : (mt_span){0}};
    }
    p->csv->lines[p->csv->rows++] = p->line;
    return MT_OK;
}

/* Returns whether the line in p->fields is the first row. The test is lenient, since a damaged first row must
 * be reported and not skipped as a title. */
static bool starts_rows(const parser *p, mt_span rest)
{
    int numbers = numbers_in(&p->fields);
    mt_span line;
    for (int i = 0; !p->header.line && numbers < p->count && i < MOST_TITLES && mt_next_line(&rest, &line);
         i++)
        if (parse_header(p, line, p->delimiter).found == p->count)
            return false;
    if (p->header.line)
        return numbers > 0;
    return numbers >= p->count - 1 || (numbers >= 2 && mt_read_field(p->fields.of[0]).kind != MT_FIELD_TEXT);
}

static mt_status take_line(parser *p, mt_span line, mt_span rest, mt_error *err)
{
    mt_split_fields(line, p->delimiter, &p->fields);
    if (p->fields.filled == 0)
        return MT_OK;
    mt_span first = p->fields.of[0];
    bool is_comment = first.size > 0 && *first.start == '#' && mt_read_field(first).kind == MT_FIELD_TEXT;
    p->csv->commented_rows += is_comment && numbers_in(&p->fields) >= p->count - 1;
    if (p->csv->rows > 0) {
        bool repeats_header = p->header.line && line.size == p->header.text.size &&
                              memcmp(line.start, p->header.text.start, line.size) == 0;
        return is_comment || repeats_header ? MT_OK : add_row(p, line, err);
    }
    if (is_comment || !starts_rows(p, rest)) {
        note_heading(p, line, is_comment);
        return MT_OK;
    }
    MT_TRY(resolve_header(p, err));
    return add_row(p, line, err);
}

/* Refuses a file in which a number such as 1,250 stays ambiguous. Without other evidence the decimal
 * separator is the point, or the comma if the delimiter is the semicolon. */
static mt_status check_separators(parser *p, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    p->comma.is_decimal |= p->delimiter == ';' && !p->point.is_decimal && !p->point.ambiguous_line;
    p->point.is_decimal |= !p->comma.is_decimal;
    const separator_use *use = p->comma.is_decimal ? &p->point : &p->comma;
    if (use->is_decimal || !use->ambiguous_line)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "line %lld: the mark in \"%s\" could be a decimal one or set off thousands: save the table "
        "with decimal points, and no mark between thousands",
        (long long)use->ambiguous_line, quoted(quote, use->ambiguous));
}

static mt_status parse(parser p, char delimiter, mt_span text, mt_error *err)
{
    p.delimiter = delimiter;
    *p.csv = (mt_csv){.cells = p.csv->cells, .lines = p.csv->lines};
    for (mt_span line; mt_next_line(&text, &line);) {
        p.line++;
        if (memchr(line.start, 0, line.size))
            return mt_fail(err, MT_BAD_INPUT, "line %lld: is not text: save the table as CSV, in UTF-8",
                           (long long)p.line);
        MT_TRY(take_line(&p, line, text, err));
    }
    if (p.csv->rows == 0)
        return mt_fail(err, MT_BAD_INPUT, "none of its %lld lines is a row of numbers; expected rows of %s",
                       (long long)p.line, p.names);
    return check_separators(&p, err);
}

mt_status mt_csv_load(mt_heap *heap, const char *path, const mt_column *columns, int count, mt_csv *csv,
                      mt_error *err)
{
    mt_text loaded;
    MT_TRY(mt_text_load(heap, path, "a text table", MOST_GIB, &loaded, err));
    const mt_span text = {loaded.bytes, loaded.size};
    int64_t lines = 0;
    for (mt_span rest = text, line; mt_next_line(&rest, &line);)
        lines += line.size > 0;
    MT_NEW(heap, csv->cells, lines * count, err);
    MT_NEW(heap, csv->lines, lines, err);
    parser p = {columns, count, .csv = csv};
    for (int c = 0; c < count; c++)
        snprintf(p.names + strlen(p.names), HEADING_BYTES, "%s%s", c ? ", " : "", columns[c].name);
    char delimiter = choose_delimiter(&p, text);
    mt_error second;
    /* Columns may be lined up with several tabs, or with tabs and blanks. */
    if (parse(p, delimiter, text, err) == MT_OK ||
        (delimiter == '\t' && parse(p, MT_BLANKS, text, &second) == MT_OK))
        return MT_OK;
    return mt_error_prefix(err, "%s", path);
}
