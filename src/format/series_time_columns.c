/* series_time_columns.c - find the columns that hold a series' times, by the keys, their cells or their
 * names. */
#include "format/series_table.h"

const char mt_time_headings[] = "datetime timestamp date time ds t datum zeit fecha unixtime epoch seconds "
                                "period timestep step index tick frame year quarter month week day hour ";

/* Returns the column whose heading comes first among `words`, or MT_NO_COLUMN. */
static int64_t find_by_heading(const mt_series_table *t, const char *words, bool may_be_text)
{
    int64_t found = MT_NO_COLUMN, best = INT64_MAX;
    for (int64_t i = 0; i < t->width; i++) {
        const char *name = t->names[i];
        const int64_t rank = mt_heading_rank(words, (mt_span){name, strlen(name)});
        if (rank >= 0 && rank < best && !t->columns[i].is_ignored &&
            (may_be_text || mt_holds_numbers(&t->columns[i].surveyed))) {
            found = i;
            best = rank;
        }
    }
    return found;
}

static int64_t find_by_content(const mt_series_table *t, bool (*holds)(const mt_column_tally *))
{
    for (int64_t i = 0; i < t->width; i++)
        if (holds(&t->columns[i].surveyed) && !t->columns[i].is_ignored)
            return i;
    return MT_NO_COLUMN;
}

static bool add_time_column(mt_series_table *t, int64_t column)
{
    if (column != MT_NO_COLUMN)
        t->time_columns[t->time_column_count++] = column;
    return column != MT_NO_COLUMN;
}

/* Adds the columns named for the units from `first` on, for as long as there are any. */
static void add_units(mt_series_table *t, int first)
{
    static const char *const units[MT_MOST_TIME_COLUMNS] = {"year yr ", "month mo ",   "day dy ",
                                                            "hour hr ", "minute min ", "second sec "};
    for (int i = first; i < MT_MOST_TIME_COLUMNS; i++)
        if (!add_time_column(t, find_by_heading(t, units[i], i == 1)))
            return;
}

/* A time of day belongs to the date only if dates repeat: a daily table may well have the time of sunrise. */
static void find_time_columns(mt_series_table *t)
{
    enum { HOURS = 3 };
    const int64_t dates = find_by_content(t, mt_holds_dates), clocks = find_by_content(t, mt_holds_clocks);
    if (add_time_column(t, dates)) {
        if (t->columns[dates].surveyed.dates_with_clock == 0 && t->columns[dates].surveyed.repeats > 0 &&
            !add_time_column(t, clocks))
            add_units(t, HOURS);
        return;
    }
    add_units(t, 0);
    if (t->time_column_count == 1)
        add_time_column(t, find_by_heading(t, "quarter week ", true));
    if (t->time_column_count < 2) {
        t->time_column_count = 0;
        add_time_column(t, find_by_heading(t, "date datum ", true));
    }
    if (t->time_column_count < 2 || t->time_column_count == HOURS)
        add_time_column(t, clocks);
    if (t->time_column_count == 0 && !add_time_column(t, find_by_heading(t, mt_time_headings, true)))
        add_time_column(
            t, t->columns[0].is_unnamed && mt_holds_numbers(&t->columns[0].surveyed) ? 0 : MT_NO_COLUMN);
}

mt_status mt_choose_time_columns(mt_series_table *t, mt_error *err)
{
    char list[MT_NAME_LIST_BYTES];
    const char *named = t->options->time_column, *ignored = t->options->ignore_columns;
    int64_t *found = NULL, count = 0;
    MT_NEW(t->work, found, t->width, err);
    /* A later file need not have the columns that were left out of the first. */
    if (ignored &&
        mt_find_columns(t->names, t->width, "ignore_columns", ignored, found, &count, err) != MT_OK &&
        !t->has_wanted_columns)
        return MT_BAD_INPUT;
    for (int64_t i = 0; i < count; i++)
        t->columns[found[i]].is_ignored = true;
    if (mt_option_is(named, "none"))
        return MT_OK;
    if (named && *named && !mt_option_is(named, "auto")) {
        MT_TRY(mt_find_columns(t->names, t->width, "time_column", named, found, &count, err));
        if (count > MT_MOST_TIME_COLUMNS)
            return mt_fail(err, MT_BAD_INPUT,
                           "time_column names %lld columns; expected at most %d, from the year to the second",
                           (long long)count, MT_MOST_TIME_COLUMNS);
        for (int64_t i = 0; i < count; i++)
            add_time_column(t, found[i]);
    } else {
        find_time_columns(t);
    }
    if (t->time_column_count == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "found no column of times among %s: name it in time_column, or set time_column to none if "
            "the rows are one step apart, oldest first. If the times run along a row, transpose the table",
            mt_list_names(list, t->names, t->width));
    for (int64_t i = 0; i < t->time_column_count; i++)
        t->columns[t->time_columns[i]].is_time = true;
    t->has_plain_times =
        t->time_column_count == 1 && mt_holds_numbers(&t->columns[t->time_columns[0]].surveyed);
    return MT_OK;
}
