#include "format/headings.h"

#include "base/numeric.h"

#include <stdio.h>

int64_t mt_heading_rank(const char *words, mt_span heading)
{
    char word[MT_HEADING_BYTES];
    size_t size = 0;
    for (size_t i = 0; i < heading.size && heading.start[i] != '(' && heading.start[i] != '['; i++) {
        char c = heading.start[i];
        c = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
        if (((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c & 0x80) && size + 2 < sizeof word)
            word[size++] = c;
    }
    word[size++] = ' ';
    for (const char *known = words; *known; known = strchr(known, ' ') + 1)
        if (strncmp(known, word, size) == 0)
            return known - words;
    return -1;
}

/* With blanks as the delimiter, a unit in brackets or a lone # is split off as a field, but is no column. */
static bool is_annotation(mt_span field, char delimiter)
{
    return delimiter == MT_BLANKS && field.size > 0 &&
           (*field.start == '(' || *field.start == '[' || (field.size == 1 && *field.start == '#'));
}

static void copy_heading(char out[MT_HEADING_BYTES], const mt_fields *fields, int i, char delimiter)
{
    const mt_span name = fields->of[i];
    const bool has_unit =
        i + 1 < mt_min(fields->filled, MT_MOST_FIELDS) && is_annotation(fields->of[i + 1], delimiter);
    const mt_span unit = has_unit ? fields->of[i + 1] : (mt_span){"", 0};
    snprintf(out, MT_HEADING_BYTES, "%.*s%.*s", (int)mt_min((int64_t)name.size, MT_HEADING_BYTES), name.start,
             (int)mt_min((int64_t)unit.size, MT_HEADING_BYTES), unit.start);
}

/* Sets the place of column `c` and the header's width. Returns whether two fields match equally well. */
static bool place_column(mt_header *h, const mt_column *column, int c, const mt_fields *fields,
                         char delimiter)
{
    int64_t best = INT64_MAX;
    bool is_repeated = false;
    int place = 0;
    h->place[c] = MT_NO_COLUMN;
    for (int i = 0; i < mt_min(fields->filled, MT_MOST_FIELDS); i++) {
        if (is_annotation(fields->of[i], delimiter))
            continue;
        int64_t rank = mt_heading_rank(column->headings, fields->of[i]);
        if (rank >= 0 && rank <= best) {
            is_repeated = rank == best;
            best = rank;
            h->place[c] = place;
            copy_heading(h->heading[c], fields, i, delimiter);
        }
        place++;
    }
    h->fields = place + mt_max(fields->filled - MT_MOST_FIELDS, 0);
    return is_repeated;
}

static bool needs_substitutes(const mt_header *h, const mt_columns *columns)
{
    int lead = 0;
    for (int c = 0; c < columns->required; c++) {
        int substitute = columns->of[c].substitute;
        if (substitute)
            lead += (h->place[substitute] != MT_NO_COLUMN) - (h->place[c] != MT_NO_COLUMN);
    }
    return lead > 0;
}

mt_header mt_read_header(const mt_columns *columns, const mt_fields *fields, char delimiter)
{
    mt_header h = {.text = fields->text, .lacking = MT_NO_COLUMN, .repeated = MT_NO_COLUMN};
    bool is_repeated[MT_MOST_COLUMNS] = {false};
    for (int c = 0; c < columns->count; c++) {
        is_repeated[c] = place_column(&h, &columns->of[c], c, fields, delimiter);
        h.is_telling |= columns->of[c].is_telling && h.place[c] != MT_NO_COLUMN;
    }
    bool substitutes = needs_substitutes(&h, columns);
    for (int c = columns->required - 1; c >= 0; c--) {
        int substitute = columns->of[c].substitute;
        int used = substitute && substitutes ? substitute : c;
        if (substitute)
            h.place[substitutes ? c : substitute] = MT_NO_COLUMN;
        h.found += h.place[used] != MT_NO_COLUMN;
        h.lacking = h.place[used] == MT_NO_COLUMN ? used : h.lacking;
        h.repeated = is_repeated[used] ? used : h.repeated;
    }
    return h;
}
