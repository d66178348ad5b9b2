/* series_rows.c - read the numbers and the time of each row of a series, and count what each column holds. */
#include "format/series_table.h"

#include "base/numeric.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum { MOST_FOOTER_LINES = 20 };

typedef struct reader {
    mt_series_table *table;
    const mt_fields *fields; /* of the present record */
    int64_t line;            /* on which that starts */
    /* The records since the last row that are no rows. They are a footer if no row follows. */
    mt_noted_cell footer;
    int64_t footer_lines;
    int64_t empty_rows; /* since the last row, in a file without times */
    int64_t blank_lines, blank_lines_between, commented_rows;
} reader;

static void note(mt_noted_cell *noted, int64_t line, mt_span text)
{
    if (noted->line)
        return;
    noted->line = line;
    mt_quote_span(noted->text, text);
}

static mt_status check_width(const reader *r, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_series_table *t = r->table;
    const mt_fields *f = r->fields;
    if (f->filled <= t->width && f->count >= t->width)
        return MT_OK;
    const char *hint = "write a missing value as an empty cell, and remove a line that was cut short";
    if (f->filled > t->width)
        hint = t->delimiter == ','
                   ? "put quotes around a cell that has a comma, or use semicolons between the fields"
                   : "name every column, and put quotes around a cell that has the delimiter";
    return mt_fail(err, MT_BAD_INPUT, "line %lld: \"%s\" has %lld fields; expected %lld: %s",
                   (long long)r->line, mt_quote_span(quote, f->text),
                   (long long)(f->filled > t->width ? f->filled : f->count), (long long)t->width, hint);
}

static void add_cell(const reader *r, int64_t c)
{
    mt_series_table *t = r->table;
    mt_table_column *column = &t->columns[c];
    const mt_span cell = r->fields->of[c];
    const mt_field_value value = mt_read_cell(cell, column->is_time ? NULL : t->options->missing_values);
    const bool is_number = value.kind == MT_FIELD_NUMBER && fabs(value.number) <= FLT_MAX;
    t->values[t->rows * t->width + c] = is_number ? value.number : NAN;
    if (is_number) {
        column->numbers++;
        column->has_decimal[value.mark == ','] |= value.mark && !value.may_group;
        if (value.may_group) {
            t->marks[t->rows * t->width + c] = (uint8_t)value.mark;
            note(&column->ambiguous[value.mark == ','], r->line, cell);
        }
    } else if (value.kind != MT_FIELD_MISSING) {
        column->texts++;
        column->decorated_numbers += mt_is_decorated_number(cell) && !mt_cell_moment(cell).form;
        note(&column->first_text, r->line, cell);
    }
}

static bool is_named(const mt_series_table *t, int64_t column, const char *words)
{
    return mt_heading_rank(words, (mt_span){t->names[column], strlen(t->names[column])}) >= 0;
}

/* What goes before the cell of a time column. A bare number after a year would be its month. */
static const char *joint_before(const mt_series_table *t, int64_t i, mt_span cell)
{
    if (i != 1 || cell.size == 0 || *cell.start > '9')
        return i == 0 ? "" : " ";
    if (is_named(t, t->time_columns[i], "quarter qtr "))
        return " Q";
    return is_named(t, t->time_columns[i], "week wk ") ? " W" : " ";
}

/* Writes the cells of the time columns as one text. */
static mt_span join_time(const reader *r, char text[MT_MOMENT_BYTES])
{
    const mt_series_table *t = r->table;
    int64_t size = 0;
    text[0] = '\0';
    for (int64_t i = 0; i < t->time_column_count && t->time_columns[i] < r->fields->count; i++) {
        const mt_span cell = r->fields->of[t->time_columns[i]];
        size += snprintf(text + size, (size_t)(MT_MOMENT_BYTES - size), "%s%.*s", joint_before(t, i, cell),
                         (int)mt_min((int64_t)cell.size, MT_MOMENT_BYTES), cell.start);
        size = mt_min(size, MT_MOMENT_BYTES - 1);
    }
    return (mt_span){text, (size_t)size};
}

static mt_status refuse_time(const reader *r, const char *text, const char *why, mt_error *err)
{
    char quote[MT_QUOTE_BYTES], name[MT_QUOTE_BYTES];
    const char *heading = r->table->names[r->table->time_columns[0]];
    return mt_fail(err, MT_BAD_INPUT, "line %lld: the time in \"%s\" is \"%s\"%s", (long long)r->line,
                   mt_quote(name, heading, strlen(heading)), mt_quote(quote, text, strlen(text)), why);
}

/* Reads the time under each order of dates that has not failed yet. Returns one of those readings. */
static mt_moment read_time(const reader *r, mt_span text)
{
    mt_series_table *t = r->table;
    mt_moment any = {MT_NO_TIME}, m = {.needs_order = true};
    for (int order = 0; order < MT_DATE_ORDERS; order++) {
        mt_time_reading *reading = &t->readings[order];
        if (reading->fault.line && t->has_plain_times)
            continue;
        if (m.needs_order)
            m = mt_read_moment(text.start, (mt_date_order)order);
        reading->times[t->rows] = m.seconds;
        if (m.form == MT_NO_TIME)
            note(&reading->fault, r->line, text);
        else
            any = m;
    }
    t->ahead[t->rows] = any.ahead;
    t->has_clock |= any.has_clock;
    if (any.needs_order)
        note(&t->doubted, r->line, text);
    return any;
}

static mt_status add_time(const reader *r, mt_error *err)
{
    char text[MT_MOMENT_BYTES];
    mt_series_table *t = r->table;
    const mt_moment m = read_time(r, join_time(r, text));
    if (t->has_plain_times) {
        if (isnan(t->values[t->rows * t->width + t->time_columns[0]]))
            return refuse_time(r, text,
                               "; expected a number, as in the other rows: mend the line or remove it", err);
        t->form = m.form;
        return MT_OK;
    }
    if (m.form == MT_NO_TIME)
        return refuse_time(
            r, text,
            "; expected a date that exists, such as 2031-03-04, 4/3/2031 23:59 or Mar 2031: mend "
            "the line, or name another time_column, or none",
            err);
    if (t->rows > 0 && m.form != t->form)
        return refuse_time(
            r, text, ", unlike the rows above: give every time a date, and a zone to all or to none", err);
    t->form = m.form;
    return MT_OK;
}

/* Whether the record could be a total or a note: no time stands where one should, nor a damaged one. */
static bool may_be_footer(const reader *r)
{
    char text[MT_MOMENT_BYTES];
    if (r->table->time_column_count == 0 || r->table->rows == 0)
        return false;
    const mt_span time = join_time(r, text);
    const bool has_digit = strpbrk(text, "0123456789") != NULL;
    const bool starts_as_number = text[0] && strchr("0123456789+-.", text[0]);
    return !has_digit || (r->fields->filled == 1 && !starts_as_number && !mt_cell_moment(time).form);
}

static mt_status refuse_footer(const reader *r, mt_error *err)
{
    return mt_fail(err, MT_BAD_INPUT,
                   "line %lld: \"%s\" has no time, and every row needs one: mend the line or remove it",
                   (long long)r->footer.line, r->footer.text);
}

static mt_status add_row(reader *r, mt_error *err)
{
    mt_series_table *t = r->table;
    if (r->footer.line)
        return refuse_footer(r, err);
    MT_TRY(check_width(r, err));
    for (; r->empty_rows > 0; r->empty_rows--, t->rows++) {
        t->lines[t->rows] = r->line - r->empty_rows;
        for (int64_t c = 0; c < t->width; c++)
            t->values[t->rows * t->width + c] = NAN;
    }
    r->blank_lines_between = r->blank_lines;
    for (int64_t c = 0; c < t->width; c++)
        if (!t->columns[c].is_time || t->has_plain_times)
            add_cell(r, c);
    if (t->time_column_count > 0)
        MT_TRY(add_time(r, err));
    t->lines[t->rows++] = r->line;
    return MT_OK;
}

static mt_status take_record(reader *r, mt_error *err)
{
    const mt_series_table *t = r->table;
    const mt_fields *f = r->fields;
    const mt_span text = mt_trim(f->text, MT_BLANKS), header = mt_trim(t->header, MT_BLANKS);
    if (f->filled == 0) {
        const bool is_row = t->time_column_count == 0 && f->count >= t->width && text.size > 0;
        r->empty_rows += is_row;
        r->blank_lines += !is_row;
    } else if (mt_is_comment(t, f->text)) {
        r->commented_rows += f->count == t->width && mt_csv_numbers_in(f) > 0;
    } else if (text.size == header.size && memcmp(text.start, header.start, text.size) == 0) {
        return MT_OK; /* Files that were joined repeat their header. */
    } else if (may_be_footer(r)) {
        note(&r->footer, r->line, text);
        return ++r->footer_lines > MOST_FOOTER_LINES ? refuse_footer(r, err) : MT_OK;
    } else {
        return add_row(r, err);
    }
    return MT_OK;
}

static mt_status allocate_rows(mt_series_table *t, mt_error *err)
{
    int64_t most = 1;
    for (mt_span rest = t->body, line; mt_next_line(&rest, &line);)
        most += line.size > 0;
    /* Each field of a row takes a byte at least. */
    most = mt_min(most, (int64_t)t->body.size / t->width + 2);
    MT_NEW(t->work, t->lines, most, err);
    MT_NEW(t->work, t->values, most * t->width, err);
    MT_NEW(t->work, t->marks, most * t->width, err);
    MT_NEW(t->work, t->ahead, most, err);
    for (int order = 0; order < MT_DATE_ORDERS; order++)
        MT_NEW(t->work, t->readings[order].times, most, err);
    return MT_OK;
}

mt_status mt_read_series_rows(mt_series_table *t, mt_error *err)
{
    reader r = {t, .line = t->body_line};
    MT_TRY(allocate_rows(t, err));
    mt_span rest = t->body;
    for (int64_t next = r.line; (r.fields = mt_next_record(t, &rest, &next)); r.line = next)
        MT_TRY(take_record(&r, err));
    if (t->rows == 0)
        return mt_fail(err, MT_BAD_INPUT, "has no rows of numbers below its header");
    if (r.footer.line)
        mt_log(t->logger, "%s: the lines from %lld on have no time, and are skipped as a footer: \"%s\"",
               t->path, (long long)r.footer.line, r.footer.text);
    if (r.commented_rows)
        mt_log(t->logger, "%s: rows that start with # are skipped: %lld", t->path,
               (long long)r.commented_rows);
    if (r.blank_lines_between && t->time_column_count == 0)
        mt_log(t->logger, "%s: blank lines between its rows are skipped: %lld. Write NA for a missing value",
               t->path, (long long)r.blank_lines_between);
    return MT_OK;
}

static bool is_read(const mt_series_table *t, int64_t column)
{
    return t->columns[column].is_kept || (t->columns[column].is_time && t->has_plain_times);
}

/* Without other evidence, the decimal mark is the comma if the delimiter is the semicolon, and else the
 * point. A number that this would make a thousand times as large is refused. */
static mt_status find_decimal_mark(const mt_series_table *t, bool is_decimal[2], mt_error *err)
{
    for (int64_t c = 0; c < t->width; c++)
        for (int mark = 0; mark < 2; mark++)
            is_decimal[mark] |= is_read(t, c) && t->columns[c].has_decimal[mark];
    if (is_decimal[0] != is_decimal[1])
        return MT_OK;
    const bool has_both = is_decimal[0];
    is_decimal[1] = t->delimiter == ';';
    is_decimal[0] = !is_decimal[1];
    for (int64_t c = 0; c < t->width; c++) {
        for (int mark = 0; mark < 2 && is_read(t, c); mark++) {
            const mt_noted_cell *cell = &t->columns[c].ambiguous[mark];
            if (cell->line && (has_both || !is_decimal[mark]))
                return mt_fail(
                    err, MT_BAD_INPUT,
                    "line %lld: the mark in \"%s\" could be a decimal one or set off thousands: set "
                    "decimal_mark to point or comma",
                    (long long)cell->line, cell->text);
        }
    }
    return MT_OK;
}

mt_status mt_settle_decimal_mark(mt_series_table *t, mt_error *err)
{
    const char *given = t->options->decimal_mark ? t->options->decimal_mark : "auto";
    bool is_decimal[2] = {strcmp(given, "point") == 0, strcmp(given, "comma") == 0};
    if (!is_decimal[0] && !is_decimal[1])
        MT_TRY(find_decimal_mark(t, is_decimal, err));
    const int grouping = is_decimal[0]; /* the other mark */
    for (int64_t c = 0; c < t->width; c++) {
        const mt_table_column *column = &t->columns[c];
        if (!is_read(t, c) || !column->ambiguous[grouping].line)
            continue;
        if (column->has_decimal[grouping])
            return mt_fail(
                err, MT_BAD_INPUT,
                "line %lld: decimal_mark is %s, so the mark in \"%s\" sets off thousands, but other numbers "
                "in its column have it as a decimal one: change decimal_mark",
                (long long)column->ambiguous[grouping].line, given, column->ambiguous[grouping].text);
        for (int64_t at = c; at < t->rows * t->width; at += t->width)
            if (t->marks[at] == (grouping ? ',' : '.'))
                t->values[at] = round(t->values[at] * 1000);
    }
    return MT_OK;
}

void mt_read_day_numbers(mt_series_table *t)
{
    enum { DAY_OF_1970 = 25569, DAY_OF_1950 = 18264, DAY_OF_2100 = 73051 };
    if (!t->has_plain_times || !is_named(t, t->time_columns[0], "date datetime datum fecha "))
        return;
    const double *days = t->values + t->time_columns[0];
    for (int64_t i = 0; i < t->rows; i++)
        if (days[i * t->width] < DAY_OF_1950 || days[i * t->width] > DAY_OF_2100)
            return;
    for (int64_t i = 0; i < t->rows; i++) {
        t->readings[0].times[i] = round((days[i * t->width] - DAY_OF_1970) * MT_DAY);
        t->has_clock |= fmod(t->readings[0].times[i], MT_DAY) != 0;
    }
    t->has_plain_times = false;
    t->form = MT_LOCAL_TIME;
    mt_log(t->logger,
           "%s: times such as %.10g are read as a spreadsheet's day numbers, which count from 1900; "
           "name the column t if they are plain numbers",
           t->path, days[0]);
}
