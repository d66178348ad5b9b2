/* series_grid.c - put the rows of a series' file in the order of time, one step apart. */
#include "format/series_table.h"

#include "base/numeric.h"
#include "base/sort.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum {
    MOST_STEPS_PER_ROW = 10, /* of the grid, for each row of the file. Trading hours alone need 5 */
    HARMLESS_STEPS = 100,    /* a grid or a gap this short is never refused */
    CLEAR_LEAD = 5, /* how many times as many steps another order of dates must need, to be ruled out */
};

typedef struct grid {
    mt_series_table *table;
    mt_step given_step; /* of size 0 unless time_step gives one */
    bool by_rows;       /* time_step is "row" */
    double *times;      /* [table's rows] */
    int64_t *order;     /* the table's rows, oldest first */
    double *distinct, *spare;
    int64_t distinct_count;
    mt_series_clock clock;
    int64_t *places; /* the grid's row for each of `order` */
} grid;

static int by_time(const void *a, const void *b, void *times)
{
    const double first = ((const double *)times)[*(const int64_t *)a];
    const double second = ((const double *)times)[*(const int64_t *)b];
    return (first > second) - (first < second);
}

static int64_t count_falls(const double *times, int64_t count, double sign)
{
    int64_t falls = 0;
    for (int64_t i = 1; i < count; i++)
        falls += sign * times[i] < sign * times[i - 1];
    return falls;
}

static bool is_newest_first(const double *times, int64_t count)
{
    return count_falls(times, count, 1) > count_falls(times, count, -1);
}

/* Times of day without dates go on into the next day where they turn back by over half a day. */
static void pass_midnights(double *times, int64_t count)
{
    const double sign = is_newest_first(times, count) ? -1 : 1;
    double shift = 0;
    for (int64_t i = 1; i < count; i++) {
        shift += sign * (times[i - 1] - times[i] - shift) > MT_DAY / 2.0 ? sign * MT_DAY : 0;
        times[i] += shift;
    }
}

/* Daily rows at midnight stay at midnight when the zone changes for the summer, so one of their days has 23
 * hours. Such times are moved into the zone `ahead`. */
static void follow_wall_clock(const mt_series_table *t, double *times, int ahead)
{
    double least = MT_DAY;
    for (int64_t i = 1; i < t->rows; i++)
        if ((t->ahead[i] == t->ahead[i - 1] || fabs(times[i] - times[i - 1]) <= MT_HOUR) &&
            times[i] != times[i - 1])
            least = fmin(least, fabs(times[i] - times[i - 1]));
    for (int64_t i = 1; i < t->rows; i++)
        if (least <= MT_HOUR || fmod(times[i] + t->ahead[i] - times[i - 1] - t->ahead[i - 1], least) != 0)
            return;
    for (int64_t i = 0; i < t->rows; i++)
        times[i] += t->ahead[i] - ahead;
}

/* Sorts the rows by these times, and fits the clock. Returns the steps from the first time to the last. */
static double fit(grid *g, double *times)
{
    const mt_series_table *t = g->table;
    const bool is_reversed = is_newest_first(times, t->rows);
    g->times = times;
    for (int64_t i = 0; i < t->rows; i++)
        g->order[i] = is_reversed ? t->rows - 1 - i : i;
    mt_sort(g->order, t->rows, g->spare, by_time, times);
    g->clock = (mt_series_clock){g->given_step, t->form, .ahead = t->ahead[g->order[t->rows - 1]]};
    g->distinct_count = 0;
    for (int64_t i = 0; i < t->rows; i++)
        if (i == 0 || times[g->order[i]] > times[g->order[i - 1]])
            g->distinct[g->distinct_count++] = times[g->order[i]];
    mt_fit_clock(&g->clock, g->distinct, g->distinct_count, g->spare);
    return 1 + mt_series_place(&g->clock, g->distinct[g->distinct_count - 1]);
}

static const char *const order_keys[MT_DATE_ORDERS] = {"dmy", "mdy", "ymd"};
static const char *const order_names[MT_DATE_ORDERS] = {"day first", "month first", "year first"};

static mt_status refuse_all_orders(const mt_series_table *t, mt_error *err)
{
    const mt_noted_cell *day = &t->readings[MT_DAY_FIRST].fault, *month = &t->readings[MT_MONTH_FIRST].fault;
    return mt_fail(
        err, MT_BAD_INPUT,
        "line %lld: \"%s\" is no date with the day first, and line %lld: \"%s\" is none with the month "
        "first: write all dates in one order, best as 2031-03-04",
        (long long)day->line, day->text, (long long)month->line, month->text);
}

/* An order is ruled out by a date that does not exist in it, or by leaving the rows far apart: the first days
 * of the months, read the other way, are twelve days in each January. */
static mt_status choose_order(grid *g, int *chosen, mt_error *err)
{
    const mt_series_table *t = g->table;
    double steps[MT_DATE_ORDERS];
    int best = 0, possible = 0;
    for (int i = 0; i < MT_DATE_ORDERS; i++) {
        const mt_noted_cell *fault = &t->readings[i].fault;
        *chosen = i;
        if (mt_option_is(t->options->date_order, order_keys[i]))
            return !fault->line ? MT_OK
                                : mt_fail(err, MT_BAD_INPUT,
                                          "line %lld: \"%s\" is no date with the %s: mend the line, or "
                                          "change date_order from %s",
                                          (long long)fault->line, fault->text, order_names[i], order_keys[i]);
    }
    const mt_step given_step = g->given_step;
    g->given_step.size = 0;
    for (int i = 0; i < MT_DATE_ORDERS; i++) {
        steps[i] = t->readings[i].fault.line ? INFINITY : fit(g, t->readings[i].times);
        possible += !t->readings[i].fault.line;
        best = steps[i] < steps[best] ? i : best;
    }
    g->given_step = given_step;
    if (possible == 0)
        return refuse_all_orders(t, err);
    for (int i = 0; i < MT_DATE_ORDERS; i++)
        if (steps[i] < CLEAR_LEAD * steps[best] &&
            memcmp(t->readings[i].times, t->readings[best].times, (size_t)t->rows * sizeof(double)) != 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "line %lld: \"%s\" could have the %s or the %s, and no other row settles it: set "
                           "date_order to %s or %s",
                           (long long)t->doubted.line, t->doubted.text, order_names[best], order_names[i],
                           order_keys[best], order_keys[i]);
    mt_log(t->logger, "%s: dates such as \"%s\" are read with the %s, since %s (date_order %s)", t->path,
           t->doubted.text, order_names[best],
           possible == 1 ? "some exist in no other order" : "any other order leaves long gaps",
           order_keys[best]);
    *chosen = best;
    return MT_OK;
}

static mt_status choose_times(grid *g, mt_error *err)
{
    mt_series_table *t = g->table;
    const char *step = t->options->time_step;
    int order = 0;
    if (t->time_column_count == 0 || (t->has_plain_times && t->readings[0].fault.line)) {
        t->form = MT_NO_TIME;
        for (int64_t i = 0; i < t->rows; i++)
            t->readings[0].times[i] =
                t->has_plain_times ? t->values[i * t->width + t->time_columns[0]] : (double)i + 1;
    }
    g->by_rows = mt_option_is(step, "row");
    if (step && *step && !g->by_rows && !mt_option_is(step, "auto") &&
        !mt_parse_step(step, t->form, &g->given_step))
        return mt_fail(err, MT_BAD_INPUT, "time_step is \"%s\"; expected row, or %s", step,
                       t->form == MT_NO_TIME
                           ? "a number above 0, since the times are plain numbers"
                           : "a step such as 30s, 15min, 1h, 1d, 1w, \"1 business day\", 1mo, 1q or 1y");
    if (t->doubted.line && t->form != MT_NO_TIME)
        MT_TRY(choose_order(g, &order, err));
    double *times = t->readings[order].times;
    if (t->form == MT_TIME_OF_DAY)
        pass_midnights(times, t->rows);
    if (t->form == MT_ZONED_TIME) {
        fit(g, times);
        follow_wall_clock(t, times, g->clock.ahead);
    }
    fit(g, times);
    return MT_OK;
}

static long long line_at(const grid *g, int64_t i)
{
    return (long long)g->table->lines[g->order[i]];
}

/* The time of the i-th oldest row, as its line has it. */
static const char *time_at(const grid *g, int64_t i, char out[MT_TIME_BYTES])
{
    mt_series_clock one = g->clock;
    one.times = &g->times[g->order[i]];
    one.listed = 1;
    one.has_dates_only = !g->table->has_clock;
    return mt_series_time_text(&one, 0, out);
}

/* Refuses a grid that is mostly gaps, and a few rows that lie further from the rest than those span. */
static mt_status check_gaps(const grid *g, mt_error *err)
{
    char before[MT_TIME_BYTES], after[MT_TIME_BYTES], step[MT_TIME_BYTES];
    const int64_t count = g->table->rows;
    double longest = 0, place = mt_series_place(&g->clock, g->times[g->order[0]]);
    int64_t end = 0; /* of the longest gap */
    for (int64_t i = 1; i < count; i++) {
        const double next = mt_series_place(&g->clock, g->times[g->order[i]]);
        end = next - place > longest ? i : end;
        longest = fmax(longest, next - place);
        place = next;
    }
    const bool is_stray = mt_min(end, count - end) <= 1 + count / 100 && longest > place / 2;
    if (place <= HARMLESS_STEPS || (place < (double)(MOST_STEPS_PER_ROW * count) && !is_stray))
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "its %lld rows span %.0f steps of %s, and the longest gap is from %s on line %lld to %s on line "
        "%lld: mend a wrong time, or set a longer time_step, or time_step row to take each row as a step",
        (long long)count, place + 1, mt_step_text(g->clock.step, g->clock.form, step),
        time_at(g, mt_max(end - 1, 0), before), line_at(g, mt_max(end - 1, 0)), time_at(g, end, after),
        line_at(g, end));
}

/* Returns the first of the sorted rows that lies between two steps, or -1. */
static int64_t find_off_step(const grid *g)
{
    for (int64_t i = 0; i < g->table->rows; i++) {
        const double place = mt_series_place(&g->clock, g->times[g->order[i]]);
        if (fabs(place - round(place)) > MT_STEP_SLACK)
            return i;
    }
    return -1;
}

static mt_status list_times(grid *g, mt_heap *heap, mt_error *err)
{
    double *times = NULL;
    MT_NEW(heap, times, g->distinct_count, err);
    g->clock.times = memcpy(times, g->distinct, (size_t)g->distinct_count * sizeof *times);
    g->clock.listed = g->distinct_count;
    g->clock.start = times[g->distinct_count - 1];
    for (int64_t i = 1; i < g->table->rows; i++)
        g->places[i] = g->places[i - 1] + (g->times[g->order[i]] > g->times[g->order[i - 1]]);
    return MT_OK;
}

/* Whether a step that the user gave has rows between its ticks, or several at one. */
static bool gathers_rows(const grid *g)
{
    for (int64_t i = 1; i < g->distinct_count; i++)
        if (round(mt_series_place(&g->clock, g->distinct[i])) ==
            round(mt_series_place(&g->clock, g->distinct[i - 1])))
            return true;
    return find_off_step(g) >= 0;
}

static mt_status place_rows(grid *g, mt_error *err)
{
    char time[MT_TIME_BYTES], step[MT_TIME_BYTES];
    const mt_series_table *t = g->table;
    const bool gathers = g->given_step.size > 0 && gathers_rows(g);
    if (gathers)
        mt_start_at_period(&g->clock, g->distinct[0]);
    MT_TRY(check_gaps(g, err));
    mt_step_text(g->clock.step, g->clock.form, step);
    const int64_t off = gathers ? -1 : find_off_step(g);
    if (off >= 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "line %lld: %s lies between the usual steps of %s: mend the line, or set time_step to put "
            "each row in the step that holds it, or time_step row to take each row as a step",
            line_at(g, off), time_at(g, off, time), step);
    int64_t moved = 0;
    for (int64_t i = 0; i < t->rows; i++) {
        const double place = mt_series_place(&g->clock, g->times[g->order[i]]);
        g->places[i] = (int64_t)fmax(gathers ? floor(place + 1e-6) : round(place), 0);
        moved += fabs(mt_series_time(&g->clock, g->places[i]) - g->times[g->order[i]]) >
                 (g->clock.step.unit == MT_STEP_FIXED ? 1e-3 * g->clock.step.size : 0);
    }
    if (moved)
        mt_log(t->logger, "%s: times that are moved onto a step of %s: %lld", t->path, step,
               (long long)moved);
    return MT_OK;
}

/* Whether clocks could have been put back at this time: in the small hours of a Sunday, in either autumn. */
static bool may_end_summer_time(const grid *g, double time)
{
    struct tm date;
    if (g->clock.form != MT_LOCAL_TIME || g->clock.step.unit != MT_STEP_FIXED || g->clock.step.size > MT_HOUR)
        return false;
    gmtime_r(&(time_t){(time_t)time + MT_HOUR}, &date);
    return date.tm_wday == 0 && date.tm_hour <= 5 && date.tm_mon % 6 >= 2 && date.tm_mon % 6 <= 4;
}

/* How the rows that share a step were dealt with. */
typedef struct repeats {
    int64_t copies, clock_changes, merged;
} repeats;

/* Writes one row of the grid from the sorted rows `first` to `end`. Missing cells do not count. */
static mt_status merge(const grid *g, int64_t first, int64_t end, const int64_t *kept, int64_t columns,
                       double *row, repeats *seen, mt_error *err)
{
    char time[MT_TIME_BYTES];
    const mt_series_table *t = g->table;
    const char *rule = t->options->repeated_times;
    const bool takes_first = mt_option_is(rule, "first"), takes_last = mt_option_is(rule, "last");
    int64_t other = -1; /* a row that disagrees with one before it */
    for (int64_t c = 0; c < columns; c++) {
        double sum = 0, count = 0, earliest = NAN, latest = NAN;
        bool differs = false;
        for (int64_t i = first; i < end; i++) {
            const double value = t->values[g->order[i] * t->width + kept[c]];
            if (isnan(value))
                continue;
            earliest = count++ == 0 ? value : earliest;
            differs |= value != earliest;
            other = other < 0 && differs ? i : other;
            sum += latest = value;
        }
        row[c] = !differs || takes_first ? earliest : takes_last ? latest : sum / count;
    }
    const bool has_rule = takes_first || takes_last || mt_option_is(rule, "mean");
    if (other < 0 || has_rule)
        *(other < 0 ? &seen->copies : &seen->merged) += end - first - 1;
    else if (end - first == 2 && may_end_summer_time(g, g->times[g->order[first]]))
        seen->clock_changes++;
    else
        return mt_fail(
            err, MT_BAD_INPUT,
            "lines %lld and %lld have different values for %s: remove one, or set repeated_times to mean, "
            "first or last. If another column has the rest of the time, add it to time_column; if the file "
            "holds several series, give each a column",
            line_at(g, first), line_at(g, other), mt_series_time_text(&g->clock, g->places[first], time));
    return MT_OK;
}

static void report_order(const grid *g, const repeats *seen)
{
    const mt_series_table *t = g->table;
    const bool is_reversed = is_newest_first(g->times, t->rows);
    const double sign = is_reversed ? -1 : 1;
    if (is_reversed)
        mt_log(t->logger, "%s has its newest rows first, and is read from the end", t->path);
    for (int64_t i = 1; i < t->rows; i++) {
        if (sign * g->times[i] < sign * g->times[i - 1] && !may_end_summer_time(g, g->times[i])) {
            mt_log(t->logger,
                   "%s: its rows are sorted by time; the first that is out of order is on line %lld", t->path,
                   (long long)t->lines[i]);
            break;
        }
    }
    if (seen->copies)
        mt_log(t->logger, "%s: rows that repeat a time with no other values, and are taken once: %lld",
               t->path, (long long)seen->copies);
    if (seen->clock_changes)
        mt_log(t->logger,
               "%s: times that come twice as daylight saving ends, and get the mean of both rows: %lld",
               t->path, (long long)seen->clock_changes);
    if (seen->merged)
        mt_log(t->logger,
               "%s: rows that share a step with another, and are merged by repeated_times %s: %lld", t->path,
               t->options->repeated_times, (long long)seen->merged);
}

static mt_status fill(const grid *g, const int64_t *kept, mt_heap *heap, mt_series *s, mt_error *err)
{
    const int64_t count = g->table->rows;
    double *values = NULL;
    repeats seen = {0};
    s->gap_rows = s->rows = g->places[count - 1] + 1;
    MT_NEW(heap, values, s->rows * s->columns, err);
    for (int64_t i = 0; i < s->rows * s->columns; i++)
        values[i] = NAN;
    for (int64_t first = 0, end = 1; first < count; first = end++, s->gap_rows--) {
        while (end < count && g->places[end] == g->places[first])
            end++;
        double *row = values + g->places[first] * s->columns;
        MT_TRY(merge(g, first, end, kept, s->columns, row, &seen, err));
        for (int64_t c = 0; c < s->columns; c++)
            s->missing_cells += isnan(row[c]) != 0;
    }
    report_order(g, &seen);
    s->values = values;
    s->clock = g->clock;
    s->bytes += (s->rows * s->columns + g->clock.listed) * (int64_t)sizeof *values;
    return MT_OK;
}

/* Whether the file writes no time of day, and every tick is at midnight. */
static bool has_dates_only(const grid *g)
{
    const mt_series_clock *c = &g->clock;
    return c->form == MT_LOCAL_TIME && !g->table->has_clock &&
           (c->step.unit != MT_STEP_FIXED ||
            (fmod(c->step.size, MT_DAY) == 0 && fmod(c->start, MT_DAY) == 0));
}

mt_status mt_lay_out_series(mt_series_table *t, const int64_t *kept, mt_heap *heap, mt_series *series,
                            mt_error *err)
{
    grid g = {t};
    MT_NEW(t->work, g.order, t->rows, err);
    MT_NEW(t->work, g.places, t->rows, err);
    MT_NEW(t->work, g.distinct, t->rows, err);
    MT_NEW(t->work, g.spare, 2 * t->rows, err);
    MT_TRY(choose_times(&g, err));
    MT_TRY(g.by_rows ? list_times(&g, heap, err) : place_rows(&g, err));
    g.clock.has_dates_only = has_dates_only(&g);
    return fill(&g, kept, heap, series, err);
}
