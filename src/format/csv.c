/* csv.c - read a table's rows. csv_header.c finds its delimiter, and which field holds each column. */
#include "format/csv.h"

#include "base/numeric.h"
#include "format/text.h"

#include <math.h>
#include <stdio.h>

enum { MOST_GIB = 64, LABEL_BLOCK_BYTES = 1 << 16, HINT_BYTES = 256 };

/* What the numbers so far show about how the file uses the point, or the comma. */
typedef struct separator_use {
    bool is_decimal;                /* some number can only be read with it as the decimal separator */
    int64_t ambiguous_line;         /* the first line where it could also separate thousands, or 0 */
    char ambiguous[MT_QUOTE_BYTES]; /* the field in question on that line */
} separator_use;

typedef struct parser {
    mt_csv_layout layout;
    int64_t most_rows;       /* the lines that are not empty */
    mt_splitter *rows;       /* splits the present record */
    int64_t line;            /* on which the present record starts */
    const mt_fields *fields; /* of the present record */
    separator_use point, comma;
    char *labels; /* where the next cell of text goes */
    size_t label_room;
    mt_heap *heap;
    mt_csv *csv;
} parser;

/* Whether decimal commas would explain the surplus fields: each would have split off a field of digits from
 * a whole number. */
static bool may_have_decimal_commas(const parser *p, int64_t surplus)
{
    const mt_span *of = p->fields->of;
    if (p->layout.delimiter != ',' || surplus <= 0 || surplus > p->layout.header.fields)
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
    const long long width = p->layout.header.fields;
    if (f->filled <= width && f->count >= width)
        return MT_OK;
    int64_t found = f->filled > width ? f->filled : f->count;
    if (p->csv->naming == MT_BY_HEADER)
        snprintf(expected, sizeof expected, "the %lld of the header on line %lld", width,
                 (long long)p->layout.header.line);
    else if (p->csv->naming == MT_BY_ORDER)
        snprintf(expected, sizeof expected, "%lld, as %s has", width,
                 p->csv->rows > 0 ? "the first row" : p->layout.spec->order_key);
    else
        snprintf(expected, sizeof expected, "%lld (%s), or else a header or %s to name the columns", width,
                 p->layout.names, p->layout.spec->order_key);
    const char *hint = "";
    if (may_have_decimal_commas(p, found - width))
        hint = "; decimal commas need semicolons or tabs between the fields";
    else if (p->csv->rows == 0 && found > 2 * mt_max(width, p->most_rows))
        hint = "; if the table lies on its side, transpose it";
    else if (memchr(f->text.start, '"', f->text.size))
        hint = "; check that its quotes are closed, and doubled inside a field";
    return mt_fail(err, MT_BAD_INPUT, "line %lld: \"%s\" has %lld fields; expected %s%s", (long long)p->line,
                   mt_quote_span(quote, f->text), (long long)found, expected, hint);
}

static mt_status start_rows(parser *p, mt_error *err)
{
    const mt_columns *columns = &p->layout.spec->columns;
    mt_csv *csv = p->csv;
    MT_TRY(mt_csv_resolve_header(&p->layout, p->fields, err));
    csv->naming = p->layout.naming;
    csv->doubtful_title = p->layout.doubtful_title;
    csv->overrides_header = p->layout.overrides_header;
    csv->unread_fields = p->layout.header.fields;
    MT_NEW(p->heap, csv->lines, p->most_rows, err);
    for (int c = 0; c < columns->count; c++) {
        if (p->layout.header.place[c] == MT_NO_COLUMN)
            continue;
        csv->unread_fields--;
        memcpy(csv->of[c].heading, p->layout.header.heading[c], MT_HEADING_BYTES);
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
        mt_quote_span(use->ambiguous, field);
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
        snprintf(hint, sizeof hint, ", or set %s if the columns are not %s", p->layout.spec->order_key,
                 p->layout.names);
    return mt_fail(err, MT_BAD_INPUT, "line %lld: %s is \"%s\"%s: mend the line or remove it%s",
                   (long long)p->line, column->name, mt_quote_span(quote, field), why, hint);
}

const char *mt_cells_put(mt_cells *cells, const mt_column *column, int64_t row, mt_field_value value)
{
    bool is_time = value.kind == MT_FIELD_TIME && column->may_be_time;
    bool has_number = value.kind == MT_FIELD_NUMBER || is_time;
    if (value.kind == MT_FIELD_MISSING && !column->may_be_missing)
        return ", and every row needs one";
    if (!has_number && value.kind != MT_FIELD_MISSING && !column->may_be_text)
        return column->may_be_time
                   ? "; expected a number, or a time that starts with its year, as in 2031-03-04 23:59:10"
                   : "; expected a finite number, with no unit and no mark between thousands";
    if (column->may_be_time && !column->may_be_text && row > 0 && value.time != cells->time)
        return ", unlike the rows above; expected all numbers, all times with a zone or all times without "
               "one";
    cells->time = is_time ? value.time : cells->time;
    cells->numbers[row] = has_number ? value.number : NAN;
    return NULL;
}

bool mt_cell_is_text(const mt_cells *cells, const mt_column *column, int64_t row)
{
    const double number = cells->numbers[row];
    return column->may_be_text && !(number == floor(number) && fabs(number) < 0x1p53);
}

static mt_status add_cell(parser *p, int c, mt_error *err)
{
    const mt_column *column = &p->layout.spec->columns.of[c];
    const int64_t row = p->csv->rows;
    mt_cells *cells = &p->csv->of[c];
    mt_span field = p->fields->of[p->layout.header.place[c]];
    mt_field_value value = mt_read_field(field);
    const char *fault = mt_cells_put(cells, column, row, value);
    if (fault)
        return refuse_cell(p, column, field, fault, err);
    p->csv->bytes += (int64_t)sizeof(double);
    if (c < p->layout.required || !column->may_be_text)
        note_separator(p, value, field);
    return mt_cell_is_text(cells, column, row) ? keep_label(p, field, &cells->texts[row], err) : MT_OK;
}

static mt_status add_row(parser *p, mt_error *err)
{
    mt_csv *csv = p->csv;
    MT_TRY(check_width(p, err));
    for (int c = 0; c < p->layout.spec->columns.count; c++)
        if (p->layout.header.place[c] != MT_NO_COLUMN)
            MT_TRY(add_cell(p, c, err));
    if (p->fields->lines > 1 && csv->long_rows++ == 0)
        csv->long_line = p->line;
    csv->bytes += (int64_t)sizeof *csv->lines;
    csv->lines[csv->rows++] = p->line;
    return MT_OK;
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
    if (is_comment && mt_csv_numbers_in(f) >= p->layout.required - 1) {
        /* In quotes, the # is part of a row's first cell. */
        is_comment = starts_with_hash(f->text);
        p->csv->commented_rows += is_comment;
    }
    if (p->csv->rows > 0) {
        const mt_span header = (p->layout.header.line ? p->layout.header : p->layout.partial_header).text;
        bool repeats_header =
            f->text.size == header.size && memcmp(f->text.start, header.start, header.size) == 0;
        return is_comment || repeats_header ? MT_OK : add_row(p, err);
    }
    if (is_comment || !mt_csv_is_first_row(&p->layout, f, rest)) {
        mt_csv_note_heading(&p->layout, f, p->line, is_comment);
        return MT_OK;
    }
    MT_TRY(start_rows(p, err));
    return add_row(p, err);
}

/* Refuses a file in which a number such as 1,250 stays ambiguous. Without other evidence the decimal
 * separator is the point, or the comma if the delimiter is the semicolon. */
static mt_status check_separators(parser *p, mt_error *err)
{
    p->comma.is_decimal |= p->layout.delimiter == ';' && !p->point.is_decimal && !p->point.ambiguous_line;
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
    p.layout.delimiter = delimiter;
    p.line = 1;
    *p.csv = (mt_csv){.bytes = p.csv->bytes, .text_bytes = p.csv->text_bytes};
    for (mt_span rest = p.layout.text, line; mt_next_line(&rest, &line); p.line += p.fields->lines) {
        p.fields = mt_split(p.rows, line, starts_with_hash(line) ? NULL : &rest, delimiter);
        if (memchr(line.start, 0, p.fields->text.size))
            return mt_fail(err, MT_BAD_INPUT, "line %lld: is not text: save the table as CSV, in UTF-8",
                           (long long)p.line);
        MT_TRY(take_record(&p, rest, err));
    }
    if (p.csv->rows == 0)
        return mt_fail(err, MT_BAD_INPUT, "none of its %lld lines is a row of numbers; expected rows of %s",
                       (long long)p.line - 1, p.layout.names);
    return check_separators(&p, err);
}

static mt_status read_table(parser *p, const char *path, mt_heap *work, mt_error *err)
{
    mt_text loaded;
    MT_TRY(mt_text_load(work, path, "a text table", MOST_GIB, &loaded, err));
    p->layout.text = (mt_span){loaded.bytes, loaded.size};
    p->csv->text_bytes = (int64_t)loaded.held_bytes;
    size_t longest = p->layout.spec->order ? strlen(p->layout.spec->order) : 0;
    for (mt_span rest = p->layout.text, line; mt_next_line(&rest, &line);) {
        p->most_rows += line.size > 0;
        longest = line.size > longest ? line.size : longest;
    }
    MT_TRY(mt_splitter_open(work, loaded.size, longest, &p->rows, err));
    /* This one only ever takes single lines. */
    MT_TRY(mt_splitter_open(work, 0, longest, &p->layout.peek, err));
    MT_TRY(mt_csv_layout_start(&p->layout, err));
    const char delimiter = p->layout.delimiter;
    if (parse(*p, delimiter, err) == MT_OK)
        return MT_OK;
    bool gave_no_row = err->status == MT_BAD_INPUT && p->csv->rows == 0;
    /* Columns may be lined up with several tabs, or with tabs and blanks. */
    if (delimiter == '\t' && parse(*p, MT_BLANKS, &(mt_error){MT_OK}) == MT_OK)
        return MT_OK;
    p->csv->is_other_table = gave_no_row && mt_csv_is_other_table(&p->layout);
    p->csv->lacks_first_column = gave_no_row && mt_csv_lacks_first_column(&p->layout);
    return mt_error_prefix(err, "%s", path);
}

mt_status mt_csv_load(mt_heap *heap, const char *path, const mt_csv_spec *spec, mt_csv *csv, mt_error *err)
{
    mt_heap work = {0};
    parser p = {{spec}, .heap = heap, .csv = csv};
    *csv = (mt_csv){0};
    mt_status status = read_table(&p, path, &work, err);
    status = mt_splitter_close(p.rows, err) == MT_OK ? status : MT_NO_MEMORY;
    status = mt_splitter_close(p.layout.peek, err) == MT_OK ? status : MT_NO_MEMORY;
    mt_heap_free(&work);
    return status;
}
