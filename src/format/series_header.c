/* series_header.c - find a series' delimiter and header from the first records of its file.
 *
 * csv_header.c knows a header by the words that its caller wants. A series may name its columns anything,
 * even 0, 1, 2. So here the rows come first: they show what each column holds, and the header is above them.
 */
#include "format/series_table.h"

#include "base/numeric.h"
#include "format/utf8.h"

#include <stdio.h>
#include <strings.h>

enum { RECORDS_SURVEYED = 200, MOST_CELLS_SURVEYED = 200000 };

/* A record above the rows. */
typedef struct place {
    mt_span from; /* the text from there on; empty if there is no such record */
    int64_t line;
} place;

typedef struct survey {
    mt_series_table *table;
    mt_span text;
    int64_t width; /* that most rows have */
    int64_t used;  /* the columns up to the last that is not empty */
    mt_column_tally *of;
    int64_t timed; /* the first column of dates or times of day, or MT_NO_COLUMN */
} survey;

bool mt_is_comment(const mt_series_table *t, mt_span line)
{
    line = mt_trim(line, t->delimiter);
    if (line.size == 0 || *line.start != '#')
        return false;
    const char *end = memchr(line.start, t->delimiter, line.size);
    line.size = end ? (size_t)(end - line.start) : line.size;
    return mt_read_cell(line, NULL).kind != MT_FIELD_MISSING;
}

const mt_fields *mt_next_record(const mt_series_table *t, mt_span *rest, int64_t *line)
{
    mt_span text;
    if (!mt_next_line(rest, &text))
        return NULL;
    const mt_fields *f = mt_split(t->splitter, text, mt_is_comment(t, text) ? NULL : rest, t->delimiter);
    *line += f->lines;
    return f;
}

static int64_t kept_fields(const mt_fields *f)
{
    return mt_min(f->filled, MT_MOST_FIELDS);
}

static int64_t count_cells(const mt_fields *f, mt_field_kind kind)
{
    int64_t count = 0;
    for (int64_t i = 0; i < kept_fields(f); i++) {
        const mt_field_kind found = mt_read_cell(f->of[i], NULL).kind;
        count += (found == MT_FIELD_TEXT && mt_cell_moment(f->of[i]).form ? MT_FIELD_TIME : found) == kind;
    }
    return count;
}

static bool has_data(const mt_series_table *t, const mt_fields *f)
{
    for (int64_t i = 0; i < kept_fields(f); i++)
        if (mt_read_cell(f->of[i], NULL).kind == MT_FIELD_NUMBER || mt_cell_moment(f->of[i]).form)
            return !mt_is_comment(t, f->text);
    return false;
}

/* Returns how many of the first records with data the table's delimiter splits, and the most common number
 * of their fields. */
static int64_t count_split_records(const mt_series_table *t, mt_span rest, int64_t *width)
{
    int64_t widths[RECORDS_SURVEYED], count = 0, split = 0, cells = 0, line = 0, most = 0;
    for (const mt_fields *f; count < RECORDS_SURVEYED && cells < MOST_CELLS_SURVEYED &&
                             line < 10 * (int64_t)RECORDS_SURVEYED &&
                             (f = mt_next_record(t, &rest, &line));) {
        cells += f->count;
        if (has_data(t, f)) {
            widths[count++] = f->count;
            split += f->count > 1;
        }
    }
    *width = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t alike = 0;
        for (int64_t other = 0; other < count; other++)
            alike += widths[other] == widths[i];
        *width = alike >= most ? widths[i] : *width;
        most = mt_max(most, alike);
    }
    return *width > 1 ? split : 0;
}

/* Commas may be decimal marks, and blanks are part of times, so either must split clearly more records than
 * a delimiter before it. A file that none splits has one column. */
static void choose_delimiter(survey *s)
{
    static const char delimiters[] = {'\t', ';', '|', ',', MT_BLANKS};

    const bool has_bare_commas =
        mt_option_is(s->table->options->decimal_mark, "comma") && !memchr(s->text.start, '"', s->text.size);
    int64_t most = 0, width = 0;
    char best = '\t';
    for (int i = 0; i < MT_COUNT(delimiters); i++) {
        s->table->delimiter = delimiters[i];
        const int64_t split = count_split_records(s->table, s->text, &width);
        if ((i == 0 || split > 2 * most) && !(delimiters[i] == ',' && has_bare_commas)) {
            best = delimiters[i];
            s->width = width;
            most = split;
        }
    }
    s->table->delimiter = best;
}

static void tally_cell(mt_column_tally *of, mt_span cell)
{
    const mt_field_kind kind = mt_read_cell(cell, NULL).kind;
    const mt_moment m = kind == MT_FIELD_TEXT ? mt_cell_moment(cell) : (mt_moment){MT_NO_TIME};
    of->numbers += kind == MT_FIELD_NUMBER;
    of->texts += kind == MT_FIELD_TEXT && !m.form;
    of->clocks += m.form == MT_TIME_OF_DAY;
    if (m.form != MT_LOCAL_TIME && m.form != MT_ZONED_TIME)
        return;
    of->repeats += of->dates++ > 0 && m.seconds == of->last_date;
    of->dates_with_clock += m.has_clock;
    of->last_date = m.seconds;
}

static void tally_columns(survey *s)
{
    mt_span rest = s->text;
    int64_t line = 0, records = 0;
    for (const mt_fields *f; records < RECORDS_SURVEYED && records * s->width < MOST_CELLS_SURVEYED &&
                             (f = mt_next_record(s->table, &rest, &line));) {
        if (f->count != s->width || !has_data(s->table, f))
            continue;
        records++;
        for (int64_t i = 0; i < f->filled; i++)
            tally_cell(&s->of[i], f->of[i]);
    }
    s->timed = MT_NO_COLUMN;
    for (int64_t i = s->width - 1; i >= 0; i--) {
        s->timed = mt_holds_dates(&s->of[i]) || mt_holds_clocks(&s->of[i]) ? i : s->timed;
        s->used = s->used == 0 && (s->timed == i || mt_holds_numbers(&s->of[i])) ? i + 1 : s->used;
    }
}

/* pandas numbers columns that have no names from 0. */
static bool numbers_the_columns(const mt_fields *f)
{
    const int64_t first = f->of[0].size == 0;
    for (int64_t i = first; i < kept_fields(f); i++) {
        char number[24];
        const size_t size = (size_t)snprintf(number, sizeof number, "%lld", (long long)(i - first));
        if (f->of[i].size != size || memcmp(f->of[i].start, number, size) != 0)
            return false;
    }
    return f->filled > 1;
}

static bool is_row(const survey *s, const mt_fields *f)
{
    if (f->count < s->used || !has_data(s->table, f))
        return false;
    if (s->timed != MT_NO_COLUMN)
        return mt_cell_moment(f->of[s->timed]).form != MT_NO_TIME;
    for (int64_t i = 0; i < s->used; i++)
        if (mt_holds_numbers(&s->of[i]) &&
            mt_read_cell(f->of[i], s->table->options->missing_values).kind == MT_FIELD_TEXT)
            return false;
    return !numbers_the_columns(f);
}

/* How much a record above the rows looks like their header: 0 not at all, 1 by its width alone, 2 by having
 * only words, and 3 by naming a time column. */
static int rate_header(const survey *s, const mt_fields *f)
{
    const char *named = s->table->options->time_column;
    if (f->filled < s->used || (f->filled > s->width && s->table->delimiter == MT_BLANKS))
        return 0;
    if (count_cells(f, MT_FIELD_TIME) > 0)
        return 1;
    for (int64_t i = 0; i < kept_fields(f); i++)
        if (mt_heading_rank(mt_time_headings, f->of[i]) >= 0 ||
            (named && strlen(named) == f->of[i].size &&
             strncasecmp(named, f->of[i].start, f->of[i].size) == 0))
            return 3;
    return count_cells(f, MT_FIELD_NUMBER) == 0 ? 2 : 1;
}

/* Leaves the table's body at the first row, and finds the header and the nearest record above that row. Of
 * several lines of words in a row, the first has the names and the others units or the like. */
static void find_header(const survey *s, place *header, place *nearest)
{
    mt_series_table *t = s->table;
    int best = 0, above = 0;
    place comment = {{0}};
    mt_span rest = s->text;
    for (int64_t line = 1;;) {
        const place here = {t->body = rest, t->body_line = line};
        const mt_fields *f = mt_next_record(t, &rest, &line);
        if (!f || is_row(s, f))
            break;
        const bool is_comment = mt_is_comment(t, f->text);
        const int rating = is_comment ? 0 : rate_header(s, f);
        if (rating > best || (rating > 0 && rating == best && !(rating == 2 && above == 2))) {
            *header = here;
            best = rating;
        }
        above = rating;
        if (f->filled > 0)
            *(is_comment ? &comment : nearest) = here;
    }
    /* numpy.savetxt writes the header as a comment. */
    if (best == 0 && comment.line > nearest->line) {
        const char *after = (const char *)memchr(comment.from.start, '#', comment.from.size) + 1;
        comment.from = (mt_span){after, comment.from.size - (size_t)(after - comment.from.start)};
        const mt_fields *f =
            mt_next_record(t, &(mt_span){comment.from.start, comment.from.size}, &(int64_t){0});
        if (f && f->filled <= s->width && rate_header(s, f) > 1)
            *header = comment;
    }
}

/* A name is valid UTF-8 on one line, whatever the heading is. */
static mt_status name_column(mt_series_table *t, int64_t column, mt_span heading, mt_error *err)
{
    char *copy = NULL, *name = NULL;
    t->columns[column].is_unnamed =
        heading.size == 0 || (heading.size > 9 && memcmp(heading.start, "Unnamed: ", 9) == 0);
    MT_NEW(t->work, copy, 4 * heading.size + 32, err);
    t->names[column] = name = copy + heading.size + 1;
    if (heading.size == 0) {
        snprintf(name, 31, "column %lld", (long long)column + 1);
        return MT_OK;
    }
    for (const char *at = memcpy(copy, heading.start, heading.size); *at;) {
        const uint32_t code = mt_utf8_next(&at);
        name = mt_utf8_put(name, code < ' ' ? ' ' : code);
    }
    return MT_OK;
}

/* Moves the body up to the first record below the header that has data, since a damaged first row must be
 * reported and not skipped. */
static void skip_units(mt_series_table *t, mt_span rest, int64_t line)
{
    char quote[MT_QUOTE_BYTES];
    const bool is_untimed = mt_option_is(t->options->time_column, "none");
    while (line < t->body_line) {
        const place here = {rest, line};
        const mt_fields *f = mt_next_record(t, &rest, &line);
        if (!f)
            return;
        if (has_data(t, f) || (is_untimed && f->filled > 0 && count_cells(f, MT_FIELD_TEXT) == 0)) {
            t->body = here.from;
            t->body_line = here.line;
        } else if (f->filled > 0 && !mt_is_comment(t, f->text)) {
            mt_log(t->logger, "%s: line %lld has no numbers, and is skipped as part of the header: \"%s\"",
                   t->path, (long long)here.line, mt_quote_span(quote, f->text));
        }
    }
}

static mt_status read_names(survey *s, mt_error *err)
{
    char quote[MT_QUOTE_BYTES];
    mt_series_table *t = s->table;
    place header = {{0}}, nearest = {{0}};
    find_header(s, &header, &nearest);
    if (!header.line && nearest.line) {
        const mt_fields *f = mt_next_record(t, &nearest.from, &(int64_t){0});
        return mt_fail(
            err, MT_BAD_INPUT,
            "line %lld: \"%s\" has %lld names, and the rows below have %lld columns: give each column a "
            "name%s",
            (long long)nearest.line, mt_quote_span(quote, f->text), (long long)f->filled, (long long)s->used,
            t->delimiter == ',' ? ". Decimal commas need semicolons between the fields, or in a file of "
                                  "one column decimal_mark comma"
                                : ", and put commas or semicolons between the fields");
    }
    int64_t line = header.line;
    const mt_fields *f = header.line ? mt_next_record(t, &header.from, &line) : NULL;
    t->width = f ? mt_max(mt_min(f->count, s->width), kept_fields(f)) : s->width;
    MT_NEW(t->work, t->names, t->width, err);
    MT_NEW(t->work, t->columns, t->width, err);
    for (int64_t i = 0; i < t->width; i++) {
        MT_TRY(name_column(t, i, f ? f->of[i] : (mt_span){"", 0}, err));
        t->columns[i].is_unnamed &= f != NULL;
        t->columns[i].surveyed = i < s->width ? s->of[i] : (mt_column_tally){0};
    }
    if (f) {
        t->header = f->text;
        skip_units(t, header.from, line);
    } else {
        mt_log(t->logger, "%s has no header, so its columns are named \"column 1\" and so on", t->path);
    }
    return MT_OK;
}

mt_status mt_read_series_header(mt_series_table *t, mt_span text, mt_error *err)
{
    survey s = {t, text};
    choose_delimiter(&s);
    if (s.width == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "has no rows of numbers; expected a header such as date,load,price, and a row for each time");
    if (s.width > MT_MOST_FIELDS)
        return mt_fail(
            err, MT_BAD_INPUT,
            "has %lld columns, and at most %d are read: if the times run along a row, transpose the table",
            (long long)s.width, MT_MOST_FIELDS);
    MT_NEW(t->work, s.of, s.width, err);
    tally_columns(&s);
    s.used = mt_max(s.used, 1);
    MT_TRY(read_names(&s, err));
    return MT_OK;
}
