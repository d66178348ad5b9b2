/* series.c - load a series, and choose its columns. series_table.h describes the stages. */
#include "format/series.h"

#include "base/numeric.h"
#include "format/series_table.h"
#include "format/text.h"

enum { MOST_GIB = 64, BYTES_PER_ROW = 80 /* of working memory, besides the cells */ };

static mt_status refuse_text(const mt_series_table *t, int64_t c, bool may_be_ignored, mt_error *err)
{
    char name[MT_NAME_LIST_BYTES];
    const mt_table_column *column = &t->columns[c];
    return mt_fail(
        err, MT_BAD_INPUT,
        "line %lld: %s is \"%s\"; expected a finite number with no unit. Mend such cells (%lld of %lld), "
        "or list a word that means no value in missing_values%s",
        (long long)column->first_text.line, mt_list_names(name, &t->names[c], 1), column->first_text.text,
        (long long)column->texts, (long long)t->rows,
        may_be_ignored ? ", or name the column in ignore_columns" : "");
}

/* pandas and R write their row numbers as a first column without a name. */
static bool is_row_numbers(const mt_series_table *t, int64_t c)
{
    return c == 0 && t->columns[0].is_unnamed;
}

static bool holds_values(const mt_table_column *column)
{
    const int64_t like_numbers = column->numbers + column->decorated_numbers;
    return like_numbers > 0 && 2 * like_numbers >= column->numbers + column->texts;
}

static mt_status keep_all(mt_series_table *t, int64_t *kept, int64_t *count, mt_error *err)
{
    char names[MT_NAME_LIST_BYTES];
    for (int64_t c = 0; c < t->width; c++) {
        const mt_table_column *column = &t->columns[c];
        if (column->is_time || column->is_ignored || is_row_numbers(t, c) || !holds_values(column))
            continue;
        if (column->texts > 0)
            return refuse_text(t, c, true, err);
        kept[(*count)++] = c;
    }
    if (*count == 0)
        return mt_fail(err, MT_BAD_INPUT, "has no column of numbers besides the time%s; its columns are %s",
                       t->options->ignore_columns ? " and ignore_columns" : "",
                       mt_list_names(names, t->names, t->width));
    return MT_OK;
}

static mt_status keep_wanted(mt_series_table *t, const char *const *wanted, int64_t count, int64_t *kept,
                             mt_error *err)
{
    char name[MT_NAME_LIST_BYTES], names[MT_NAME_LIST_BYTES];
    for (int64_t i = 0; i < count; i++) {
        const int64_t c = kept[i] = mt_find_column(t->names, t->width, wanted[i]);
        mt_list_names(name, &wanted[i], 1);
        if (c < 0 || t->columns[c].is_kept)
            return mt_fail(err, MT_BAD_INPUT,
                           "has no column %s, which the model was trained with: add it, or rename one of %s",
                           name, mt_list_names(names, t->names, t->width));
        if (t->columns[c].is_time || t->columns[c].is_ignored)
            return mt_fail(err, MT_BAD_INPUT, "the model was trained with the values of %s: change %s", name,
                           t->columns[c].is_time ? "time_column, which takes them for times"
                                                 : "ignore_columns, which names it");
        if (t->columns[c].texts > 0)
            return refuse_text(t, c, false, err);
        t->columns[c].is_kept = true;
    }
    return MT_OK;
}

static mt_status check_names(const mt_series_table *t, mt_error *err)
{
    char name[MT_NAME_LIST_BYTES];
    for (int64_t c = 0; c < t->width; c++)
        for (int64_t other = 0; t->columns[c].is_kept && other < t->width; other++)
            if (other != c && t->columns[other].numbers > 0 && strcmp(t->names[c], t->names[other]) == 0)
                return mt_fail(err, MT_BAD_INPUT,
                               "columns %lld and %lld are both named %s: rename one of them",
                               (long long)mt_min(c, other) + 1, (long long)mt_max(c, other) + 1,
                               mt_list_names(name, &t->names[c], 1));
    return MT_OK;
}

/* Returns why the series lacks a column, as an index of report_ignored's causes, or -1 if that needs no word.
 */
static int cause_of(const mt_series_table *t, int64_t c)
{
    const mt_table_column *column = &t->columns[c];
    if (column->is_kept || column->is_time || column->is_ignored)
        return -1;
    if (column->numbers + column->texts == 0)
        return column->is_unnamed ? -1 : 0;
    if (!holds_values(column))
        return 1;
    return is_row_numbers(t, c) ? 2 : 3;
}

static mt_status report_ignored(const mt_series_table *t, mt_error *err)
{
    static const char *const causes[] = {"empty columns are", "columns of text are",
                                         "a first column without a name is taken for row numbers, and",
                                         "columns that the model was not trained with are"};
    char list[MT_NAME_LIST_BYTES];
    const char **names = NULL;
    MT_NEW(t->work, names, t->width, err);
    for (int cause = 0; cause < MT_COUNT(causes); cause++) {
        int64_t count = 0;
        for (int64_t c = 0; c < t->width; c++)
            if (cause_of(t, c) == cause)
                names[count++] = t->names[c];
        if (count > 0)
            mt_log(t->logger, "%s: %s ignored: %s", t->path, causes[cause],
                   mt_list_names(list, names, count));
    }
    return MT_OK;
}

static void report_series(const mt_series_table *t, const mt_series *s)
{
    char first[MT_TIME_BYTES], last[MT_TIME_BYTES], step[MT_TIME_BYTES], list[MT_NAME_LIST_BYTES];
    const char *names[MT_MOST_TIME_COLUMNS];
    for (int64_t i = 0; i < t->time_column_count; i++)
        names[i] = t->names[t->time_columns[i]];
    mt_log(t->logger, "%s: %lld rows of %lld column%s, from %s to %s in steps of %s%s%s", t->path,
           (long long)s->rows, (long long)s->columns, s->columns == 1 ? "" : "s",
           mt_series_time_text(&s->clock, 0, first), mt_series_time_text(&s->clock, s->rows - 1, last),
           s->clock.listed ? "one row" : mt_step_text(s->clock.step, s->clock.form, step),
           t->time_column_count ? ", by " : "", mt_list_names(list, names, t->time_column_count));
    if (s->gap_rows || s->missing_cells)
        mt_log(t->logger, "%s: steps without a row: %lld; missing values in the other rows: %lld%s", t->path,
               (long long)s->gap_rows, (long long)s->missing_cells,
               2 * s->gap_rows > s->rows
                   ? ". If nothing happens in the gaps, as outside trading hours, set time_step to row"
                   : "");
}

static mt_status load_text(mt_series_table *t, mt_text *text, mt_error *err)
{
    MT_TRY(mt_text_load(t->work, t->path, "a text table", MOST_GIB, text, err));
    size_t longest = 0;
    int64_t number = 1;
    for (mt_span rest = {text->bytes, text->size}, line; mt_next_line(&rest, &line); number++) {
        if (memchr(line.start, 0, line.size))
            return mt_fail(err, MT_BAD_INPUT, "%s: line %lld: is not text: save the table as CSV, in UTF-8",
                           t->path, (long long)number);
        longest = line.size > longest ? line.size : longest;
    }
    return mt_splitter_open(t->work, text->size, longest, &t->splitter, err);
}

static mt_status read_series(mt_series_table *t, mt_span text, const char *const *wanted, mt_heap *heap,
                             mt_series *s, mt_error *err)
{
    int64_t *kept = NULL;
    const char **names = NULL;
    MT_TRY(mt_read_series_header(t, text, err));
    MT_TRY(mt_choose_time_columns(t, err));
    MT_TRY(mt_read_series_rows(t, err));
    MT_NEW(t->work, kept, mt_max(t->width, s->columns), err);
    MT_TRY(wanted ? keep_wanted(t, wanted, s->columns, kept, err) : keep_all(t, kept, &s->columns, err));
    MT_NEW(heap, names, s->columns, err);
    for (int64_t i = 0; i < s->columns; i++) {
        t->columns[kept[i]].is_kept = true;
        names[i] = mt_heap_format(heap, err, "%s", wanted ? wanted[i] : t->names[kept[i]]);
        if (!names[i])
            return MT_NO_MEMORY;
    }
    s->names = names;
    MT_TRY(check_names(t, err));
    MT_TRY(mt_settle_decimal_mark(t, err));
    MT_TRY(report_ignored(t, err));
    mt_read_day_numbers(t);
    MT_TRY(mt_lay_out_series(t, kept, heap, s, err));
    report_series(t, s);
    return MT_OK;
}

mt_status mt_series_load(mt_heap *heap, const char *path, const mt_series_options *options,
                         const char *const *wanted, int64_t wanted_count, const mt_logger *logger,
                         mt_series *series, mt_error *err)
{
    mt_heap work = {0};
    mt_series_table t = {path, options, logger, &work, .has_wanted_columns = wanted != NULL};
    mt_text text = {0};
    *series = (mt_series){.columns = wanted ? wanted_count : 0};
    mt_status status = load_text(&t, &text, err);
    if (status == MT_OK &&
        read_series(&t, (mt_span){text.bytes, text.size}, wanted, heap, series, err) != MT_OK)
        status = mt_error_prefix(err, "%s", path);
    series->loading_bytes =
        (int64_t)text.held_bytes + t.rows * (BYTES_PER_ROW + t.width * (int64_t)(sizeof(double) + 1));
    status = mt_splitter_close(t.splitter, err) == MT_OK ? status : MT_NO_MEMORY;
    mt_heap_free(&work);
    return status;
}
