/* test_series_properties.c - seeded series, saved in seeded ways, read back as they were. The times come from
 * the C library's calendar, a day at a time. */
#include "base/c_locale.h"
#include "base/random.h"
#include "format/dates.h"
#include "format/series.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TRIES = 1500, MOST_ROWS = 60, ROWS_BEYOND = 30, MOST_COLUMNS = 700 };
enum { WEEKDAYS = -1, MONTH_STARTS = -2, MONTH_ENDS = -3, QUARTER_STARTS = -4, YEAR_ENDS = -5 };

#define ANY(random, array) (array)[mt_random_below(random, MT_COUNT(array))]

typedef struct made {
    int64_t rows, columns;
    time_t times[MOST_ROWS + ROWS_BEYOND];
    bool is_gap[MOST_ROWS];
    double values[MOST_ROWS][MOST_COLUMNS];
} made;

typedef struct date_form {
    const char *format, *order; /* the order is NULL if the format shows it */
} date_form;

typedef struct dialect {
    date_form date;
    const char *clock, *missing, *newline;
    char delimiter;
    bool is_newest_first, has_title, has_text, has_two_time_columns, has_decimal_comma;
} dialect;

/* `step` is in seconds, or one of the calendar's. */
static time_t tick_after(time_t time, int step)
{
    while (step < 0) {
        time += MT_DAY;
        struct tm day, next;
        gmtime_r(&time, &day);
        gmtime_r(&(time_t){time + MT_DAY}, &next);
        const bool ticks[] = {false,
                              day.tm_wday % 6 != 0,
                              day.tm_mday == 1,
                              next.tm_mday == 1,
                              day.tm_mday == 1 && day.tm_mon % 3 == 0,
                              next.tm_yday == 0};
        if (ticks[-step])
            return time;
    }
    return time + step;
}

static void make_series(made *m, int step, mt_random *random)
{
    m->rows = 25 + mt_random_below(random, step == YEAR_ENDS ? 5 : MOST_ROWS - 25);
    m->columns = 1 + mt_random_below(random, mt_random_below(random, 100) ? 4 : MOST_COLUMNS);
    time_t time = (400 + mt_random_below(random, 15000)) * MT_DAY;
    for (int64_t row = 0; row < m->rows + ROWS_BEYOND; row++)
        m->times[row] = time = tick_after(time, step);
    for (int64_t row = 0; row < m->rows; row++) {
        m->is_gap[row] = row > 0 && row + 1 < m->rows && mt_random_below(random, 10) == 0;
        for (int64_t c = 0; c < m->columns; c++) {
            const bool is_missing = m->is_gap[row] || mt_random_below(random, 10) == 0;
            m->values[row][c] = is_missing ? NAN : (double)(mt_random_below(random, 40000) - 20000) / 4;
        }
    }
}

static dialect choose_dialect(int step, mt_random *random)
{
    static const date_form dates[] = {{"%Y-%m-%d"},          {"%Y/%-m/%-d"},      {"%d-%b-%y"},
                                      {"%B %-d, %Y"},        {"%a %d %b %Y"},     {"%d.%m.%Y", "dmy"},
                                      {"%-m/%-d/%Y", "mdy"}, {"%d/%m/%y", "dmy"}, {"%-m/%-d/%y", "mdy"},
                                      {"%y-%m-%d", "ymd"}};
    static const char *const clocks[] = {"%H:%M:%S", "%-I:%M:%S %p", "%H:%M:%S.000"};
    static const char *const missing[] = {"", "NA", "#N/A", "nan", "-", "#DIV/0!"};
    static const char *const newlines[] = {"\n", "\r\n", "\r"};
    static const char delimiters[] = {',', ';', '\t', '|'};
    const bool needs_clock = step > 0 && step < MT_DAY;
    dialect d = {ANY(random, dates)};
    d.clock = needs_clock || mt_random_below(random, 4) == 0 ? ANY(random, clocks) : NULL;
    d.missing = ANY(random, missing);
    d.newline = ANY(random, newlines);
    d.delimiter = ANY(random, delimiters);
    const uint64_t bits = mt_random_next(random);
    d.is_newest_first = bits & 1;
    d.has_title = bits & 2;
    d.has_text = bits & 4;
    d.has_two_time_columns = needs_clock && bits & 8;
    d.has_decimal_comma = bits & 16;
    return d;
}

static void put_cell(FILE *out, const dialect *d, const char *text, bool is_last)
{
    const char *quote = strchr(text, d->delimiter) ? "\"" : "";
    fprintf(out, "%s%s%s%s", quote, text, quote, is_last ? d->newline : (char[]){d->delimiter, 0});
}

static void put_row(FILE *out, const dialect *d, const made *m, int64_t row)
{
    char text[96] = "";
    struct tm parts;
    gmtime_r(&m->times[row], &parts);
    size_t size = strftime_l(text, sizeof text, d->date.format, &parts, mt_c_locale());
    if (d->has_two_time_columns) {
        put_cell(out, d, text, false);
        size = 0;
    } else if (d->clock) {
        text[size++] = ' ';
    }
    if (d->clock)
        strftime_l(text + size, sizeof text - size, d->clock, &parts, mt_c_locale());
    put_cell(out, d, text, false);
    if (d->has_text)
        put_cell(out, d, "north, by; the|gate", false);
    for (int64_t c = 0; c < m->columns; c++) {
        snprintf(text, sizeof text, "%g", m->values[row][c]);
        if (d->has_decimal_comma && strchr(text, '.'))
            *strchr(text, '.') = ',';
        put_cell(out, d, isnan(m->values[row][c]) ? d->missing : text, c + 1 == m->columns);
    }
}

static const char *save(const made *m, const dialect *d)
{
    static const char *path;
    path = path ? path : mt_scratch_path("series.csv");
    FILE *out = fopen(path, "w");
    ck_assert_ptr_nonnull(out);
    if (d->has_title)
        fprintf(out, "Report 7%sMade on%c2040-01-01%s%s", d->newline, d->delimiter, d->newline, d->newline);
    put_cell(out, d, "when", false);
    if (d->has_two_time_columns)
        put_cell(out, d, "at", false);
    if (d->has_text)
        put_cell(out, d, "site", false);
    for (int64_t c = 0; c < m->columns; c++) {
        char name[32];
        snprintf(name, sizeof name, "v%d", (int)c);
        put_cell(out, d, name, c + 1 == m->columns);
    }
    for (int64_t i = 0; i < m->rows; i++) {
        const int64_t row = d->is_newest_first ? m->rows - 1 - i : i;
        if (!m->is_gap[row])
            put_row(out, d, m, row);
    }
    ck_assert_int_eq(fclose(out), 0);
    return path;
}

static bool is_same(const mt_series *s, const made *m)
{
    bool holds = s->rows == m->rows && s->columns == m->columns && strcmp(s->names[0], "v0") == 0;
    for (int64_t row = 0; holds && row < m->rows + ROWS_BEYOND; row++) {
        char text[MT_TIME_BYTES];
        double seconds = 0;
        holds = mt_parse_time(mt_series_time_text(&s->clock, row, text), &seconds) &&
                seconds == (double)m->times[row];
        for (int64_t c = 0; row < m->rows && c < m->columns; c++) {
            const double value = s->values[row * s->columns + c];
            holds &= isnan(value) ? isnan(m->values[row][c]) != 0 : value == m->values[row][c];
        }
    }
    return holds;
}

START_TEST(a_saved_series_reads_back_or_asks_for_the_order_of_dates)
{
    static const int steps[] = {1,          10,          900,      MT_HOUR,      6 * MT_HOUR, MT_DAY,
                                7 * MT_DAY, 28 * MT_DAY, WEEKDAYS, MONTH_STARTS, MONTH_ENDS,  QUARTER_STARTS,
                                YEAR_ENDS};
    static made m;
    int asked = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        mt_random random = mt_random_start(1, "series", (uint64_t)attempt);
        const int step = ANY(&random, steps);
        make_series(&m, step, &random);
        const dialect d = choose_dialect(step, &random);
        const char *path = save(&m, &d);
        mt_series_options options = {0};
        mt_heap heap = {0};
        mt_series s;
        mt_error err = {MT_OK};
        mt_status status = mt_series_load(&heap, path, &options, NULL, 0, &(mt_logger){0}, &s, &err);
        if (status != MT_OK && d.date.order && strstr(err.message, "set date_order")) {
            asked++;
            options.date_order = d.date.order;
            status = mt_series_load(&heap, path, &options, NULL, 0, &(mt_logger){0}, &s, &err);
        }
        if (status != MT_OK || !is_same(&s, &m))
            ck_abort_msg("series %d, step %d: %s\n%.600s", attempt, step, err.message,
                         mt_scratch_read(path, NULL));
        mt_heap_free(&heap);
    }
    ck_assert_msg(asked > 0 && asked < TRIES / 5, "%d files needed date_order", asked);
}
END_TEST

START_TEST(a_step_reads_back_from_its_text)
{
    static const double seconds[] = {1e-3, 0.5, 1, 60, MT_HOUR, MT_DAY};
    for (int attempt = 0; attempt < TRIES; attempt++) {
        mt_random random = mt_random_start(1, "step", (uint64_t)attempt);
        mt_step step = {(mt_step_unit)(attempt % 3), (double)(1 + mt_random_below(&random, 30))}, back;
        step.size *= step.unit == MT_STEP_FIXED ? ANY(&random, seconds) : 1;
        char text[MT_TIME_BYTES];
        ck_assert(mt_parse_step(mt_step_text(step, MT_LOCAL_TIME, text), MT_LOCAL_TIME, &back));
        ck_assert_msg(back.unit == step.unit && fabs(back.size - step.size) < 1e-12, "%s", text);
    }
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("series' properties");
    TCase *tests = tcase_create("properties");
    tcase_add_test(tests, a_saved_series_reads_back_or_asks_for_the_order_of_dates);
    tcase_add_test(tests, a_step_reads_back_from_its_text);
    suite_add_tcase(suite, tests);
    return suite;
}
