/* csv.c - choose the delimiter that yields the most numbers, look for a header above the first row, and then
 * read the rows. */
#include "format/csv.h"

#include "base/numeric.h"
#include "format/describe.h"
#include "format/text.h"

#include <math.h>
#include <stdio.h>

enum { LINES_TO_SCORE = 200, MOST_TITLES = 8, MOST_GIB = 64, LABEL_BLOCK_BYTES = 1 << 16, HINT_BYTES = 256 };

/* When two delimiters yield equally many numbers, the earlier one is chosen. */
static const char delimiters[] = {'\t', ';', '|', ',', MT_BLANKS};

/* What the numbers so far show about how the file uses the point, or the comma. */
typedef struct separator_use {
    bool is_decimal;                /* some number can only be read with it as the decimal separator */
    int64_t ambiguous_line;         /* the first line where it could also separate thousands, or 0 */
    char ambiguous[MT_QUOTE_BYTES]; /* the field in question on that line */
} separator_use;

typedef struct parser {
    const mt_csv_spec *spec;
    int required;               /* the number of required columns */
    char names[MT_QUOTE_BYTES]; /* of those columns: "frame, id, x, y" */
    mt_span text;
    int64_t most_rows;        /* the lines that are not empty */
    mt_splitter *rows, *peek; /* for the present record, and for looking at others meanwhile */
    char delimiter;
    int64_t line;            /* on which the present record starts */
    const mt_fields *fields; /* of the present record */
    mt_header order;         /* spec->order, read as a header */
    mt_header header;        /* its `line` is 0 if the file has none */
    /* The latest line above the rows that looks like a header but lacks a column, or that `order` replaces.
     */
    mt_header partial_header;
    separator_use point, comma;
    char *labels; /* where the next cell of text goes */
    size_t label_room;
    mt_heap *heap;
    mt_csv *csv;
} parser;

static const char *quoted(char room[MT_QUOTE_BYTES], mt_span span)
{
    return mt_quote(room, span.start, span.size);
}

/* A time counts as a number, but only once: a title may well hold a date and a time. */
static int numbers_in(const mt_fields *fields)
{
    int numbers = 0;
    bool has_time = false;
    for (int i = 0; i < mt_min(fields->filled, MT_MOST_FIELDS); i++) {
        mt_field_kind kind = mt_read_field(fields->of[i]).kind;
        numbers += kind == MT_FIELD_NUMBER;
        has_time |= kind == MT_FIELD_TIME;
    }
    return numbers + has_time;
}

static char choose_delimiter(const parser *p)
{
    int64_t scores[MT_COUNT(delimiters)] = {0};
    int best = 0;
    mt_span rest = p->text, line;
    for (int64_t scored = 0; scored < LINES_TO_SCORE && mt_next_line(&rest, &line);) {
        bool is_row = false;
        for (int i = 0; i < MT_COUNT(delimiters); i++) {
            int64_t numbers = mt_min(numbers_in(mt_split(p->peek, line, NULL, delimiters[i])), p->required);
            scores[i] += numbers;
            is_row |= numbers > 1;
        }
        scored += is_row;
    }
    for (int i = 1; i < MT_COUNT(delimiters); i++)
        best = scores[i] > scores[best] ? i : best;
    return delimiters[best];
}

static mt_header as_header(const parser *p, mt_span line, char delimiter)
{
    return mt_read_header(&p->spec->columns, mt_split(p->peek, line, NULL, delimiter), delimiter);
}

static mt_status read_order(parser *p, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_csv_spec *spec = p->spec;
    const mt_span order = {spec->order, strlen(spec->order)};
    for (int i = 0; i < MT_COUNT(delimiters) && p->order.found < p->required; i++) {
        mt_header h = as_header(p, order, delimiters[i]);
        p->order = i == 0 || h.found > p->order.found ? h : p->order;
    }
    bool lacks = p->order.lacking != MT_NO_COLUMN;
    if (!lacks && p->order.repeated == MT_NO_COLUMN)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s is \"%s\", which %s %s: name the table's columns from left to right, with each of %s "
                   "once, and - for a column to pass over",
                   spec->order_key, quoted(quote, order), lacks ? "lacks" : "repeats",
                   spec->columns.of[lacks ? p->order.lacking : p->order.repeated].name, p->names);
}

/* Classifies a record above the rows as the header, a partial header or a title. numpy.savetxt writes a
 * header just as it is given, so the header may have another delimiter than the rows. */
static void note_heading(parser *p, bool is_comment)
{
    mt_header best = mt_read_header(&p->spec->columns, p->fields, p->delimiter);
    for (int i = 0; i < MT_COUNT(delimiters) && best.found < p->required && p->fields->lines == 1; i++) {
        mt_header other = as_header(p, p->fields->text, delimiters[i]);
        int64_t wanted = 0;
        for (int c = 0; c < p->spec->columns.count; c++)
            wanted += other.place[c] != MT_NO_COLUMN;
        best = other.found == p->required && other.fields == wanted ? other : best;
    }
    best.line = p->line;
    bool has_words = !is_comment && best.fields == p->required;
    bool has_columns = !is_comment && p->delimiter != MT_BLANKS && best.fields >= p->required;
    if (best.found == p->required)
        p->header = best;
    else if (has_columns || (best.found >= 2 && 2 * best.found >= best.fields) ||
             (has_words && best.found > 0))
        p->partial_header = best;
    else if (has_words)
        p->csv->doubtful_title = p->line;
}

/* The order may leave out the last columns, unless a header shows that it is meant for another table. */
static mt_status follow_order(parser *p, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_header *partial = &p->partial_header;
    bool agrees = false;
    if (p->header.line) {
        agrees = memcmp(p->order.place, p->header.place, sizeof p->order.place) == 0;
        p->csv->overrides_header = !agrees;
        p->partial_header = p->header;
    }
    if (!agrees && partial->line && partial->fields == p->fields->count && partial->fields != p->order.fields)
        return mt_fail(err, MT_BAD_INPUT,
                       "line %lld: the header \"%s\" has %lld columns, and %s names %lld: name them all, "
                       "with - for a column to pass over",
                       (long long)partial->line, quoted(quote, partial->text), (long long)partial->fields,
                       p->spec->order_key, (long long)p->order.fields);
    p->header = p->order;
    p->header.fields = agrees ? partial->fields : p->order.fields;
    return MT_OK;
}

/* At the first row, fixes which field holds each column. */
static mt_status resolve_header(parser *p, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_columns *columns = &p->spec->columns;
    mt_csv *csv = p->csv;
    csv->naming = p->spec->order ? MT_BY_ORDER : p->header.line ? MT_BY_HEADER : MT_BY_POSITION;
    csv->doubtful_title = csv->naming == MT_BY_POSITION ? csv->doubtful_title : 0;
    if (csv->naming == MT_BY_ORDER)
        return follow_order(p, err);
    if (p->header.line && p->header.repeated != MT_NO_COLUMN)
        return mt_fail(err, MT_BAD_INPUT, "line %lld: the header \"%s\" names %s twice: rename one of them",
                       (long long)p->header.line, quoted(quote, p->header.text),
                       columns->of[p->header.repeated].name);
    if (p->header.line)
        return MT_OK;
    if (p->partial_header.line)
        return mt_fail(err, MT_BAD_INPUT,
                       "line %lld: the header \"%s\" has no column %s: name the columns %s, in any order, "
                       "there or from left to right in %s",
                       (long long)p->partial_header.line, quoted(quote, p->partial_header.text),
                       columns->of[p->partial_header.lacking].name, p->names, p->spec->order_key);
    for (int c = 0; c < columns->count; c++)
        p->header.place[c] = c < p->required ? c : MT_NO_COLUMN;
    p->header.fields = p->required;
    return MT_OK;
}

/* Whether decimal commas would explain the surplus fields: each would have split off a field of digits from
 * a whole number. */
static bool may_have_decimal_commas(const parser *p, int64_t surplus)
{
    const mt_span *of = p->fields->of;
    if (p->delimiter != ',' || surplus <= 0 || surplus > p->header.fields)
        return false;
    int64_t pairs = 0;
    for (int i = 1; i < mt_min(p->fields->filled, MT_MOST_FIELDS); i++) {
        mt_field_value whole = mt_read_field(of[i - 1]), part = mt_read_field(of[i]);
        if (whole.mark || part.mark)
            return false;
        pairs += whole.kind == MT_FIELD_NUMBER && part.kind == MT_FIELD_NUMBER && *of[i].start != '-';
    }
    return pairs >= surplus;
}

static mt_status check_width(const parser *p, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    char expected[HINT_BYTES];
    const mt_fields *f = p->fields;
    const long long width = p->header.fields;
    if (f->filled <= width && f->count >= width)
        return MT_OK;
    int64_t found = f->filled > width ? f->filled : f->count;
    if (p->csv->naming == MT_BY_HEADER)
        snprintf(expected, sizeof expected, "the %lld of the header on line %lld", width,
                 (long long)p->header.line);
    else if (p->csv->naming == MT_BY_ORDER)
        snprintf(expected, sizeof expected, "%lld, as %s has", width,
                 p->csv->rows > 0 ? "the first row" : p->spec->order_key);
    else
        snprintf(expected, sizeof expected, "%lld (%s), or else a header or %s to name the columns", width,
                 p->names, p->spec->order_key);
    const char *hint = "";
    if (may_have_decimal_commas(p, found - width))
        hint = "; decimal commas need semicolons or tabs between the fields";
    else if (p->csv->rows == 0 && found > 2 * mt_max(width, p->most_rows))
        hint = "; if the table lies on its side, transpose it";
    else if (memchr(f->text.start, '"', f->text.size))
        hint = "; check that its quotes are closed, and doubled inside a field";
    return mt_fail(err, MT_BAD_INPUT, "line %lld: \"%s\" has %lld fields; expected %s%s", (long long)p->line,
                   quoted(quote, f->text), (long long)found, expected, hint);
}

static mt_status start_rows(parser *p, mt_error *err)
{
    const mt_columns *columns = &p->spec->columns;
    mt_csv *csv = p->csv;
    MT_TRY(resolve_header(p, err));
    /* Without a header, the first row says how many columns follow those that the order names. */
    if (csv->naming == MT_BY_ORDER && p->fields->filled > p->header.fields)
        p->header.fields = p->fields->filled;
    csv->unread_fields = p->header.fields;
    MT_NEW(p->heap, csv->lines, p->most_rows, err);
    for (int c = 0; c < columns->count; c++) {
        if (p->header.place[c] == MT_NO_COLUMN)
            continue;
        csv->unread_fields--;
        memcpy(csv->of[c].heading, p->header.heading[c], MT_HEADING_BYTES);
        MT_NEW(p->heap, csv->of[c].numbers, p->most_rows, err);
        if (columns->of[c].may_be_text)
            MT_NEW(p->heap, csv->of[c].texts, p->most_rows, err);
    }
    return MT_OK;
}

static void note_separator(parser *p, mt_field_value value, mt_span field)
{
    separator_use *use = value.mark == ',' ? &p->comma : &p->point;
    use->is_decimal |= value.mark && !value.may_group;
    if (value.may_group && !use->ambiguous_line) {
        use->ambiguous_line = p->line;
        quoted(use->ambiguous, field);
    }
}

static mt_status keep_label(parser *p, mt_span field, const char **text, mt_error *err)
{
    if (field.size >= p->label_room) {
        p->label_room = field.size + LABEL_BLOCK_BYTES;
        MT_NEW(p->heap, p->labels, p->label_room, err);
    }
    *text = memcpy(p->labels, field.start, field.size);
    p->labels += field.size + 1;
    p->label_room -= field.size + 1;
    p->csv->bytes += (int64_t)(field.size + 1 + sizeof *text);
    return MT_OK;
}

static mt_status refuse_cell(const parser *p, const mt_column *column, mt_span field, const char *why,
                             mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    char hint[HINT_BYTES] = "";
    if (p->csv->naming == MT_BY_POSITION)
        snprintf(hint, sizeof hint, ", or set %s if the columns are not %s", p->spec->order_key, p->names);
    return mt_fail(err, MT_BAD_INPUT, "line %lld: %s is \"%s\"%s: mend the line or remove it%s",
                   (long long)p->line, column->name, quoted(quote, field), why, hint);
}

static mt_status add_cell(parser *p, int c, mt_error *err)
{
    const mt_column *column = &p->spec->columns.of[c];
    const int64_t row = p->csv->rows;
    mt_cells *cells = &p->csv->of[c];
    mt_span field = p->fields->of[p->header.place[c]];
    mt_field_value value = mt_read_field(field);
    bool is_time = value.kind == MT_FIELD_TIME && column->may_be_time;
    bool has_number = value.kind == MT_FIELD_NUMBER || is_time;
    if (value.kind == MT_FIELD_MISSING && !column->may_be_missing)
        return refuse_cell(p, column, field, ", and every row needs one", err);
    if (!has_number && value.kind != MT_FIELD_MISSING && !column->may_be_text)
        return refuse_cell(p, column, field,
                           column->may_be_time
                               ? "; expected a number, or a time that starts with its year, as in "
                                 "2031-03-04 23:59:10"
                               : "; expected a finite number, with no unit and no mark between thousands",
                           err);
    if (column->may_be_time && !column->may_be_text && row > 0 && value.time != cells->time)
        return refuse_cell(p, column, field,
                           ", unlike the rows above; expected all numbers, all times with a zone or all "
                           "times without one",
                           err);
    cells->time = is_time ? value.time : cells->time;
    cells->numbers[row] = has_number ? value.number : NAN;
    p->csv->bytes += (int64_t)sizeof(double);
    if (c < p->required || !column->may_be_text)
        note_separator(p, value, field);
    bool is_whole = has_number && value.number == floor(value.number) && fabs(value.number) < 0x1p53;
    return column->may_be_text && !is_whole ? keep_label(p, field, &cells->texts[row], err) : MT_OK;
}

static mt_status add_row(parser *p, mt_error *err)
{
    mt_csv *csv = p->csv;
    MT_TRY(check_width(p, err));
    for (int c = 0; c < p->spec->columns.count; c++)
        if (p->header.place[c] != MT_NO_COLUMN)
            MT_TRY(add_cell(p, c, err));
    if (p->fields->lines > 1 && csv->long_rows++ == 0)
        csv->long_line = p->line;
    csv->bytes += (int64_t)sizeof *csv->lines;
    csv->lines[csv->rows++] = p->line;
    return MT_OK;
}

/* Returns whether the present record is the first row. The test is lenient, since a damaged first row must
 * be reported and not skipped as a title. */
static bool is_first_row(const parser *p, mt_span rest)
{
    int numbers = numbers_in(p->fields);
    if (p->header.line || numbers == 0)
        return numbers > 0;
    mt_span line;
    for (int i = 0; numbers < p->required && i < MOST_TITLES && mt_next_line(&rest, &line); i++)
        if (as_header(p, line, p->delimiter).found == p->required)
            return false;
    mt_field_kind first = mt_read_field(p->fields->of[0]).kind;
    return numbers >= p->required - 1 || (numbers >= 2 && first != MT_FIELD_TEXT && first != MT_FIELD_TIME);
}

static bool starts_with_hash(mt_span text)
{
    text = mt_trim(text, MT_BLANKS);
    return text.size > 0 && *text.start == '#';
}

static mt_status take_record(parser *p, mt_span rest, mt_error *err)
{
    const mt_fields *f = p->fields;
    if (f->filled == 0)
        return MT_OK;
    bool is_comment = starts_with_hash(f->of[0]) && mt_read_field(f->of[0]).kind == MT_FIELD_TEXT;
    if (is_comment && numbers_in(f) >= p->required - 1) {
        /* In quotes, the # is part of a row's first cell. */
        is_comment = starts_with_hash(f->text);
        p->csv->commented_rows += is_comment;
    }
    if (p->csv->rows > 0) {
        const mt_span header = (p->header.line ? p->header : p->partial_header).text;
        bool repeats_header =
            f->text.size == header.size && memcmp(f->text.start, header.start, header.size) == 0;
        return is_comment || repeats_header ? MT_OK : add_row(p, err);
    }
    if (is_comment || !is_first_row(p, rest)) {
        note_heading(p, is_comment);
        return MT_OK;
    }
    MT_TRY(start_rows(p, err));
    return add_row(p, err);
}

/* Refuses a file in which a number such as 1,250 stays ambiguous. Without other evidence the decimal
 * separator is the point, or the comma if the delimiter is the semicolon. */
static mt_status check_separators(parser *p, mt_error *err)
{
    p->comma.is_decimal |= p->delimiter == ';' && !p->point.is_decimal && !p->point.ambiguous_line;
    p->point.is_decimal |= !p->comma.is_decimal;
    const separator_use *use = p->comma.is_decimal ? &p->point : &p->comma;
    if (use->is_decimal || !use->ambiguous_line)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "line %lld: the mark in \"%s\" could be a decimal one or set off thousands: save the table "
        "with decimal points, and no mark between thousands",
        (long long)use->ambiguous_line, use->ambiguous);
}

static mt_status parse(parser p, char delimiter, mt_error *err)
{
    p.delimiter = delimiter;
    p.line = 1;
    *p.csv = (mt_csv){.bytes = p.csv->bytes, .text_bytes = p.csv->text_bytes};
    for (mt_span rest = p.text, line; mt_next_line(&rest, &line); p.line += p.fields->lines) {
        p.fields = mt_split(p.rows, line, starts_with_hash(line) ? NULL : &rest, delimiter);
        if (memchr(line.start, 0, p.fields->text.size))
            return mt_fail(err, MT_BAD_INPUT, "line %lld: is not text: save the table as CSV, in UTF-8",
                           (long long)p.line);
        MT_TRY(take_record(&p, rest, err));
    }
    if (p.csv->rows == 0)
        return mt_fail(err, MT_BAD_INPUT, "none of its %lld lines is a row of numbers; expected rows of %s",
                       (long long)p.line - 1, p.names);
    return check_separators(&p, err);
}

/* Whether a file that gave no row is about something else: it has a header with no telling column, or
 * nothing that looks like rows of the required width. */
static bool is_other_table(const parser *p, char delimiter)
{
    int64_t header_width = 0, row_width = 0; /* of the line before, if it was of that kind */
    if (memchr(p->text.start, 0, p->text.size))
        return false;
    for (mt_span rest = p->text, line; mt_next_line(&rest, &line);) {
        const mt_fields *f = mt_split(p->peek, line, NULL, delimiter);
        int numbers = numbers_in(f);
        bool is_row = numbers >= 2 && f->count >= p->required;
        if (is_row && (f->count == header_width || f->count == row_width))
            return f->count == header_width;
        if (f->filled > 0) {
            header_width = numbers == 0 ? f->count : 0;
            row_width = is_row ? f->count : 0;
        }
        for (int i = 0; numbers == 0 && i < MT_COUNT(delimiters); i++) {
            mt_header h = as_header(p, line, delimiters[i]);
            if (h.is_telling && (delimiters[i] != MT_BLANKS || 2 * h.found >= h.fields))
                return false;
        }
    }
    return true;
}

/* Whether the row has a field that starts like a number, in no column that the header places. */
static bool has_spare_number(const parser *p, const mt_header *h, const mt_fields *row)
{
    for (int i = 0; i < mt_min(row->filled, MT_MOST_FIELDS); i++) {
        bool is_spare = row->of[i].size > 0 && strchr("0123456789+-.", *row->of[i].start) != NULL;
        for (int c = 0; c < p->spec->columns.count; c++)
            is_spare &= h->place[c] != i;
        if (is_spare)
            return true;
    }
    return false;
}

/* Whether a file that gave no row has a header with telling columns, and no column that could be the first
 * required one. A header as wide as `order` does not count, since that names its columns. */
static bool lacks_first_column(const parser *p, char delimiter)
{
    mt_span rest = p->text, line;
    for (int i = 0; i < MOST_TITLES && mt_next_line(&rest, &line); i++) {
        const mt_header h = as_header(p, line, delimiter);
        if (!h.is_telling || h.found < 2)
            continue;
        if (h.place[0] != MT_NO_COLUMN || (p->spec->order && h.fields == p->order.fields) ||
            !mt_next_line(&rest, &line))
            return false;
        const mt_fields *row = mt_split(p->peek, line, NULL, delimiter);
        return numbers_in(row) > 0 && !has_spare_number(p, &h, row);
    }
    return false;
}

static mt_status read_table(parser *p, const char *path, mt_heap *work, mt_error *err)
{
    mt_text loaded;
    MT_TRY(mt_text_load(work, path, "a text table", MOST_GIB, &loaded, err));
    p->text = (mt_span){loaded.bytes, loaded.size};
    p->csv->text_bytes = (int64_t)loaded.held_bytes;
    size_t longest = p->spec->order ? strlen(p->spec->order) : 0;
    for (mt_span rest = p->text, line; mt_next_line(&rest, &line);) {
        p->most_rows += line.size > 0;
        longest = line.size > longest ? line.size : longest;
    }
    MT_TRY(mt_splitter_open(work, loaded.size, longest, &p->rows, err));
    /* This one only ever takes single lines. */
    MT_TRY(mt_splitter_open(work, 0, longest, &p->peek, err));
    if (p->spec->order)
        MT_TRY(read_order(p, err));
    char delimiter = choose_delimiter(p);
    if (parse(*p, delimiter, err) == MT_OK)
        return MT_OK;
    bool gave_no_row = err->status == MT_BAD_INPUT && p->csv->rows == 0;
    /* Columns may be lined up with several tabs, or with tabs and blanks. */
    if (delimiter == '\t' && parse(*p, MT_BLANKS, &(mt_error){MT_OK}) == MT_OK)
        return MT_OK;
    p->csv->is_other_table = gave_no_row && is_other_table(p, delimiter);
    p->csv->lacks_first_column = gave_no_row && lacks_first_column(p, delimiter);
    return mt_error_prefix(err, "%s", path);
}

mt_status mt_csv_load(mt_heap *heap, const char *path, const mt_csv_spec *spec, mt_csv *csv, mt_error *err)
{
    mt_heap work = {0};
    parser p = {spec, spec->columns.required, .heap = heap, .csv = csv};
    *csv = (mt_csv){0};
    for (int c = 0; c < p.required; c++) {
        size_t used = strlen(p.names);
        snprintf(p.names + used, sizeof p.names - used, "%s%s", c ? ", " : "", spec->columns.of[c].name);
    }
    mt_status status = read_table(&p, path, &work, err);
    status = mt_splitter_close(p.rows, err) == MT_OK ? status : MT_NO_MEMORY;
    status = mt_splitter_close(p.peek, err) == MT_OK ? status : MT_NO_MEMORY;
    mt_heap_free(&work);
    return status;
}
