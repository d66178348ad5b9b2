#include "format/csv_header.h"

#include "base/numeric.h"

#include <stdio.h>

enum { LINES_TO_SCORE = 200, MOST_TITLES = 8 };

/* When two delimiters yield equally many numbers, the earlier one is chosen. */
static const char delimiters[] = {'\t', ';', '|', ',', MT_BLANKS};

int mt_csv_numbers_in(const mt_fields *record)
{
    int numbers = 0;
    bool has_time = false;
    for (int i = 0; i < mt_min(record->filled, MT_MOST_FIELDS); i++) {
        mt_field_kind kind = mt_read_field(record->of[i]).kind;
        numbers += kind == MT_FIELD_NUMBER;
        has_time |= kind == MT_FIELD_TIME;
    }
    return numbers + has_time;
}

static char choose_delimiter(const mt_csv_layout *layout)
{
    int64_t scores[MT_COUNT(delimiters)] = {0};
    int best = 0;
    mt_span rest = layout->text, line;
    for (int64_t scored = 0; scored < LINES_TO_SCORE && mt_next_line(&rest, &line);) {
        bool is_row = false;
        for (int i = 0; i < MT_COUNT(delimiters); i++) {
            int64_t numbers = mt_min(mt_csv_numbers_in(mt_split(layout->peek, line, NULL, delimiters[i])),
                                     layout->required);
            scores[i] += numbers;
            is_row |= numbers > 1;
        }
        scored += is_row;
    }
    for (int i = 1; i < MT_COUNT(delimiters); i++)
        best = scores[i] > scores[best] ? i : best;
    return delimiters[best];
}

static mt_header as_header(const mt_csv_layout *layout, mt_span line, char delimiter)
{
    return mt_read_header(&layout->spec->columns, mt_split(layout->peek, line, NULL, delimiter), delimiter);
}

static mt_status read_order(mt_csv_layout *layout, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_csv_spec *spec = layout->spec;
    const mt_span order = {spec->order, strlen(spec->order)};
    for (int i = 0; i < MT_COUNT(delimiters) && layout->order.found < layout->required; i++) {
        mt_header h = as_header(layout, order, delimiters[i]);
        layout->order = i == 0 || h.found > layout->order.found ? h : layout->order;
    }
    bool lacks = layout->order.lacking != MT_NO_COLUMN;
    if (!lacks && layout->order.repeated == MT_NO_COLUMN)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s is \"%s\", which %s %s: name the table's columns from left to right, with each of %s "
                   "once, and - for a column to pass over",
                   spec->order_key, mt_quote_span(quote, order), lacks ? "lacks" : "repeats",
                   spec->columns.of[lacks ? layout->order.lacking : layout->order.repeated].name,
                   layout->names);
}

mt_status mt_csv_layout_start(mt_csv_layout *layout, mt_error *err)
{
    const mt_columns *columns = &layout->spec->columns;
    layout->required = columns->required;
    for (int c = 0; c < layout->required; c++) {
        size_t used = strlen(layout->names);
        snprintf(layout->names + used, sizeof layout->names - used, "%s%s", c ? ", " : "",
                 columns->of[c].name);
    }
    if (layout->spec->order)
        MT_TRY(read_order(layout, err));
    layout->delimiter = choose_delimiter(layout);
    return MT_OK;
}

bool mt_csv_is_first_row(const mt_csv_layout *layout, const mt_fields *record, mt_span rest)
{
    int numbers = mt_csv_numbers_in(record);
    if (layout->header.line || numbers == 0)
        return numbers > 0;
    mt_span line;
    for (int i = 0; numbers < layout->required && i < MOST_TITLES && mt_next_line(&rest, &line); i++)
        if (as_header(layout, line, layout->delimiter).found == layout->required)
            return false;
    mt_field_kind first = mt_read_field(record->of[0]).kind;
    return numbers >= layout->required - 1 ||
           (numbers >= 2 && first != MT_FIELD_TEXT && first != MT_FIELD_TIME);
}

/* numpy.savetxt writes a header just as it is given, so its delimiter may differ from the rows'. */
void mt_csv_note_heading(mt_csv_layout *layout, const mt_fields *record, int64_t line, bool is_comment)
{
    mt_header best = mt_read_header(&layout->spec->columns, record, layout->delimiter);
    for (int i = 0; i < MT_COUNT(delimiters) && best.found < layout->required && record->lines == 1; i++) {
        mt_header other = as_header(layout, record->text, delimiters[i]);
        int64_t wanted = 0;
        for (int c = 0; c < layout->spec->columns.count; c++)
            wanted += other.place[c] != MT_NO_COLUMN;
        best = other.found == layout->required && other.fields == wanted ? other : best;
    }
    best.line = line;
    bool has_words = !is_comment && best.fields == layout->required;
    bool has_columns = !is_comment && layout->delimiter != MT_BLANKS && best.fields >= layout->required;
    if (best.found == layout->required)
        layout->header = best;
    else if (has_columns || (best.found >= 2 && 2 * best.found >= best.fields) ||
             (has_words && best.found > 0))
        layout->partial_header = best;
    else if (has_words)
        layout->doubtful_title = line;
}

/* The order may leave out the last columns, unless a header shows that it is meant for another table. */
static mt_status follow_order(mt_csv_layout *layout, const mt_fields *first_row, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_header *partial = &layout->partial_header;
    bool agrees = false;
    if (layout->header.line) {
        agrees = memcmp(layout->order.place, layout->header.place, sizeof layout->order.place) == 0;
        layout->overrides_header = !agrees;
        layout->partial_header = layout->header;
    }
    if (!agrees && partial->line && partial->fields == first_row->count &&
        partial->fields != layout->order.fields)
        return mt_fail(err, MT_BAD_INPUT,
                       "line %lld: the header \"%s\" has %lld columns, and %s names %lld: name them all, "
                       "with - for a column to pass over",
                       (long long)partial->line, mt_quote_span(quote, partial->text),
                       (long long)partial->fields, layout->spec->order_key, (long long)layout->order.fields);
    layout->header = layout->order;
    layout->header.fields = agrees ? partial->fields : layout->order.fields;
    /* Without a header, the first row says how many columns follow those that the order names. */
    layout->header.fields = mt_max(layout->header.fields, first_row->filled);
    return MT_OK;
}

mt_status mt_csv_resolve_header(mt_csv_layout *layout, const mt_fields *first_row, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    const mt_columns *columns = &layout->spec->columns;
    layout->naming = layout->spec->order ? MT_BY_ORDER : layout->header.line ? MT_BY_HEADER : MT_BY_POSITION;
    layout->doubtful_title = layout->naming == MT_BY_POSITION ? layout->doubtful_title : 0;
    if (layout->naming == MT_BY_ORDER)
        return follow_order(layout, first_row, err);
    if (layout->header.line && layout->header.repeated != MT_NO_COLUMN)
        return mt_fail(err, MT_BAD_INPUT, "line %lld: the header \"%s\" names %s twice: rename one of them",
                       (long long)layout->header.line, mt_quote_span(quote, layout->header.text),
                       columns->of[layout->header.repeated].name);
    if (layout->header.line)
        return MT_OK;
    if (layout->partial_header.line)
        return mt_fail(
            err, MT_BAD_INPUT,
            "line %lld: the header \"%s\" has no column %s: name the columns %s, in any order, "
            "there or from left to right in %s",
            (long long)layout->partial_header.line, mt_quote_span(quote, layout->partial_header.text),
            columns->of[layout->partial_header.lacking].name, layout->names, layout->spec->order_key);
    for (int c = 0; c < columns->count; c++)
        layout->header.place[c] = c < layout->required ? c : MT_NO_COLUMN;
    layout->header.fields = layout->required;
    return MT_OK;
}

bool mt_csv_is_other_table(const mt_csv_layout *layout)
{
    int64_t header_width = 0, row_width = 0; /* of the line before, if it was of that kind */
    if (memchr(layout->text.start, 0, layout->text.size))
        return false;
    for (mt_span rest = layout->text, line; mt_next_line(&rest, &line);) {
        const mt_fields *f = mt_split(layout->peek, line, NULL, layout->delimiter);
        int numbers = mt_csv_numbers_in(f);
        bool is_row = numbers >= 2 && f->count >= layout->required;
        if (is_row && (f->count == header_width || f->count == row_width))
            return f->count == header_width;
        if (f->filled > 0) {
            header_width = numbers == 0 ? f->count : 0;
            row_width = is_row ? f->count : 0;
        }
        for (int i = 0; numbers == 0 && i < MT_COUNT(delimiters); i++) {
            mt_header h = as_header(layout, line, delimiters[i]);
            if (h.is_telling && (delimiters[i] != MT_BLANKS || 2 * h.found >= h.fields))
                return false;
        }
    }
    return true;
}

/* Whether the row has a field that starts like a number, in no column that the header places. */
static bool has_spare_number(const mt_csv_layout *layout, const mt_header *h, const mt_fields *row)
{
    for (int i = 0; i < mt_min(row->filled, MT_MOST_FIELDS); i++) {
        bool is_spare = row->of[i].size > 0 && strchr("0123456789+-.", *row->of[i].start) != NULL;
        for (int c = 0; c < layout->spec->columns.count; c++)
            is_spare &= h->place[c] != i;
        if (is_spare)
            return true;
    }
    return false;
}

bool mt_csv_lacks_first_column(const mt_csv_layout *layout)
{
    mt_span rest = layout->text, line;
    for (int i = 0; i < MOST_TITLES && mt_next_line(&rest, &line); i++) {
        const mt_header h = as_header(layout, line, layout->delimiter);
        if (!h.is_telling || h.found < 2)
            continue;
        if (h.place[0] != MT_NO_COLUMN || (layout->spec->order && h.fields == layout->order.fields) ||
            !mt_next_line(&rest, &line))
            return false;
        const mt_fields *row = mt_split(layout->peek, line, NULL, layout->delimiter);
        return mt_csv_numbers_in(row) > 0 && !has_spare_number(layout, &h, row);
    }
    return false;
}
