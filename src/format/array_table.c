#include "format/array_table.h"

#include "base/numeric.h"
#include "format/bytes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUMBER_BYTES = 32 };

/* One column while it is read. */
typedef struct column {
    const mt_column *wanted;
    const struct mt_array_entry *given;
    mt_cells *cells;
    /* Room to spell out the labels that are numbers, but no whole ones; NULL until there is such a label. */
    char (*spellings)[NUMBER_BYTES];
} column;

static mt_status read_names(mt_heap *heap, const mt_arrays *arrays, const mt_columns *columns,
                            mt_header *header, mt_error *err)
{
    char names[MT_ARRAY_LIST_BYTES];
    mt_fields *fields;
    MT_NEW(heap, fields, 1, err);
    fields->count = fields->filled = arrays->count;
    for (int i = 0; i < arrays->count; i++)
        fields->of[i] = (mt_span){arrays->entries[i].name, strlen(arrays->entries[i].name)};
    *header = mt_read_header(columns, fields, ',');
    if (header->lacking != MT_NO_COLUMN)
        return mt_fail(err, MT_BAD_INPUT,
                       "there is no column %s; the arrays are: %s. Give each column as an array of its own, "
                       "named as in a header",
                       columns->of[header->lacking].name, mt_arrays_names(arrays, names));
    if (header->repeated != MT_NO_COLUMN)
        return mt_fail(err, MT_BAD_INPUT, "two of the arrays %s stand for %s: leave one out",
                       mt_arrays_names(arrays, names), columns->of[header->repeated].name);
    return MT_OK;
}

static mt_status count_rows(const mt_arrays *arrays, const mt_columns *columns, const mt_header *header,
                            int64_t *rows, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    const char *first = NULL;
    for (int c = 0; c < columns->count; c++) {
        if (header->place[c] == MT_NO_COLUMN)
            continue;
        const struct mt_array_entry *given = &arrays->entries[header->place[c]];
        const mt_dims *dims = &given->array.dims;
        if (dims->rank != 1 || dims->size[0] == 0)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s has shape %s; expected one axis, with a value for each row, and at least one row",
                given->name, mt_dims_text(dims, shape));
        if (first && dims->size[0] != *rows)
            return mt_fail(err, MT_BAD_INPUT, "%s has %lld rows, but %s has %lld: give columns of one length",
                           given->name, (long long)dims->size[0], first, (long long)*rows);
        first = given->name;
        *rows = dims->size[0];
    }
    return MT_OK;
}

static const char *text_at(const mt_array *array, int64_t row)
{
    const char *text;
    memcpy(&text, (const char *)array->data + row * array->item_bytes, sizeof text);
    return text ? text : "";
}

/* Writes a number as a file would have it: an integer in full, and else with the digits that it needs. */
static const char *spell(const mt_array *array, int64_t row, char room[NUMBER_BYTES])
{
    const double number = mt_array_stored_double(array, row);
    if (array->item_bytes == 8 && array->kind != MT_KIND_FLOAT) {
        const uint64_t bits = mt_little_endian((const uint8_t *)array->data + row * 8, 8);
        snprintf(room, NUMBER_BYTES, "%s%llu", number < 0 ? "-" : "",
                 (unsigned long long)(number < 0 ? -bits : bits));
        return room;
    }
    snprintf(room, NUMBER_BYTES, "%.15g", isnan(number) ? NAN : number);
    if (isfinite(number) && strtod(room, NULL) != number)
        snprintf(room, NUMBER_BYTES, "%.17g", number);
    return room;
}

static mt_field_value value_at(const struct mt_array_entry *given, int64_t row)
{
    if (given->shown.type != MT_TYPE_TEXT) {
        const double number = mt_array_stored_double(&given->array, row);
        return isfinite(number) ? (mt_field_value){MT_FIELD_NUMBER, number}
                                : (mt_field_value){isnan(number) ? MT_FIELD_MISSING : MT_FIELD_TEXT};
    }
    const char *text = text_at(&given->array, row);
    const mt_field_value value = mt_read_field(mt_trim((mt_span){text, strlen(text)}, MT_BLANKS));
    /* No delimiter tells whether the comma of 1,250 is a decimal one. */
    return value.mark == ',' && value.may_group ? (mt_field_value){MT_FIELD_TEXT} : value;
}

static mt_status add_cell(mt_heap *heap, column *c, int64_t row, mt_error *err)
{
    const mt_array *array = &c->given->array;
    const bool is_text = c->given->shown.type == MT_TYPE_TEXT;
    const mt_field_value value = value_at(c->given, row);
    const char *fault = mt_cells_put(c->cells, c->wanted, row, value);
    if (fault) {
        char quote[MT_QUOTE_BYTES];
        char number[NUMBER_BYTES];
        const char *text = is_text ? text_at(array, row) : spell(array, row, number);
        return mt_fail(err, MT_BAD_INPUT, "%s[%lld] is \"%s\"%s: mend the row or remove it", c->given->name,
                       (long long)row, mt_quote(quote, text, strlen(text)), fault);
    }
    if (!mt_cell_is_text(c->cells, c->wanted, row))
        return MT_OK;
    if (!is_text && !c->spellings)
        MT_NEW(heap, c->spellings, array->dims.size[0], err);
    c->cells->texts[row] = is_text ? text_at(array, row) : spell(array, row, c->spellings[row]);
    return MT_OK;
}

mt_status mt_array_table_load(mt_heap *heap, const mt_arrays *arrays, const mt_columns *columns, mt_csv *csv,
                              mt_error *err)
{
    mt_header header;
    *csv = (mt_csv){.naming = MT_BY_HEADER};
    MT_TRY(read_names(heap, arrays, columns, &header, err));
    MT_TRY(count_rows(arrays, columns, &header, &csv->rows, err));
    MT_NEW(heap, csv->lines, csv->rows, err);
    for (int64_t row = 0; row < csv->rows; row++)
        csv->lines[row] = row;
    csv->bytes = csv->rows * (int64_t)sizeof *csv->lines;
    for (int i = 0; i < columns->count; i++) {
        if (header.place[i] == MT_NO_COLUMN)
            continue;
        column c = {&columns->of[i], &arrays->entries[header.place[i]], &csv->of[i]};
        memcpy(c.cells->heading, header.heading[i], MT_HEADING_BYTES);
        MT_NEW(heap, c.cells->numbers, csv->rows, err);
        if (c.wanted->may_be_text)
            MT_NEW(heap, c.cells->texts, csv->rows, err);
        for (int64_t row = 0; row < csv->rows; row++)
            MT_TRY(add_cell(heap, &c, row, err));
        csv->bytes += csv->rows * (int64_t)(sizeof(double) + (c.cells->texts ? sizeof(char *) : 0) +
                                            (c.spellings ? NUMBER_BYTES : 0));
    }
    return MT_OK;
}
