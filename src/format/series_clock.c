#include "format/series_clock.h"

#include "base/numeric.h"
#include "base/sort.h"
#include "format/dates.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define MEAN_MONTH (365.2425 / 12 * MT_DAY)
#define LATEST_TIME 1e15 /* in seconds; the C library's calendar still reaches it */

enum { LAST_DAY = 31, FIRST_MONDAY = 4 /* of 1970, in days */ };

/* Within each unit, the greatest comes first. */
static const struct {
    const char *name, *short_name;
    mt_step step;
} units[] = {
    {"year", "y", {MT_STEP_MONTHS, 12}},          {"quarter", "q", {MT_STEP_MONTHS, 3}},
    {"month", "mo", {MT_STEP_MONTHS, 1}},         {"business day", "b", {MT_STEP_BUSINESS_DAYS, 1}},
    {"week", "w", {MT_STEP_FIXED, 7 * MT_DAY}},   {"day", "d", {MT_STEP_FIXED, MT_DAY}},
    {"hour", "h", {MT_STEP_FIXED, MT_HOUR}},      {"minute", "min", {MT_STEP_FIXED, 60}},
    {"millisecond", "ms", {MT_STEP_FIXED, 1e-3}}, {"second", "s", {MT_STEP_FIXED, 1}},
};

const char *mt_step_text(mt_step step, mt_time_form form, char out[MT_TIME_BYTES])
{
    snprintf(out, MT_TIME_BYTES, "%.10g", step.size);
    for (int i = 0; form != MT_NO_TIME && i < MT_COUNT(units); i++) {
        const double count = step.size / units[i].step.size;
        const bool suits = units[i].step.size < 1 ? step.size < 1 : count == floor(count);
        if (units[i].step.unit == step.unit && (suits || i == MT_COUNT(units) - 1)) {
            snprintf(out, MT_TIME_BYTES, "%.10g %s%s", count, units[i].name, count == 1 ? "" : "s");
            break;
        }
    }
    return out;
}

bool mt_parse_step(const char *text, mt_time_form form, mt_step *step)
{
    char *word = NULL;
    double count = strtod(text, &word);
    count = word == text ? 1 : count;
    word += strspn(word, " ");
    *step = (mt_step){MT_STEP_FIXED, count};
    if (form == MT_NO_TIME)
        return *text && !*word && count > 1e-30 && count < 1e30;
    for (int i = 0; i < MT_COUNT(units); i++) {
        const size_t size = strlen(units[i].name);
        const bool is_named =
            strncasecmp(word, units[i].name, size) == 0 && (!word[size] || strcmp(word + size, "s") == 0);
        /* pandas writes MS for the start of a month. */
        if (!is_named && (strcasecmp(word, units[i].short_name) != 0 || *word == 'M'))
            continue;
        *step = (mt_step){units[i].step.unit, count * units[i].step.size};
        return count >= 1e-3 && count <= 1e6 &&
               (step->unit == MT_STEP_FIXED || (count == floor(count) && form != MT_TIME_OF_DAY));
    }
    return false;
}

/* Days, months and business days are counted from 1970, in the clock's zone. */

static double day_of(const mt_series_clock *c, double time)
{
    return floor((time + c->ahead) / MT_DAY);
}

static double time_of_day(const mt_series_clock *c, double time)
{
    return time + c->ahead - day_of(c, time) * MT_DAY;
}

/* Monday is 0. */
static double weekday_of(double day)
{
    return day - FIRST_MONDAY - 7 * floor((day - FIRST_MONDAY) / 7);
}

static struct tm date_of(const mt_series_clock *c, double time)
{
    struct tm date;
    gmtime_r(&(time_t){(time_t)floor(time + c->ahead)}, &date);
    return date;
}

static double month_of(const mt_series_clock *c, double time)
{
    const struct tm date = date_of(c, time);
    return 12.0 * (date.tm_year - 70) + date.tm_mon;
}

static double first_day_of(double month)
{
    struct tm date = {.tm_year = 70, .tm_mon = (int)fmin(month, LATEST_TIME / MEAN_MONTH), .tm_mday = 1};
    return (double)timegm(&date) / MT_DAY;
}

/* The day of a month on which the clock ticks. */
static double tick_in(const mt_series_clock *c, double month)
{
    const double first = first_day_of(month), last = first_day_of(month + 1) - 1;
    const double day = fmin(first + c->day - 1, last), past_friday = weekday_of(day) - 4;
    if (!c->keeps_to_weekdays || past_friday <= 0)
        return day;
    return c->day == 1 ? day + 3 - past_friday : day - past_friday;
}

/* A weekend lies between its Friday and its Monday. */
static double business_day_of(double day)
{
    const double weekday = weekday_of(day);
    return 5 * floor((day - FIRST_MONDAY) / 7) + (weekday <= 4 ? weekday : 4 + (weekday - 4) / 3);
}

double mt_series_time(const mt_series_clock *c, int64_t row)
{
    if (row < c->listed)
        return c->times[row];
    const double steps = (double)(row - mt_max(c->listed - 1, 0)) * c->step.size;
    if (c->step.unit == MT_STEP_FIXED)
        return c->start + steps;
    double day = 0;
    if (c->step.unit == MT_STEP_MONTHS) {
        day = tick_in(c, month_of(c, c->start) + steps);
    } else {
        const double count = floor(business_day_of(day_of(c, c->start))) + steps;
        day = FIRST_MONDAY + count + 2 * floor(count / 5);
    }
    return day * MT_DAY + time_of_day(c, c->start) - c->ahead;
}

double mt_series_place(const mt_series_clock *c, double time)
{
    if (c->step.unit == MT_STEP_FIXED)
        return (time - c->start) / c->step.size;
    if (c->step.unit == MT_STEP_MONTHS)
        return (month_of(c, time) - month_of(c, c->start)) / c->step.size;
    return (business_day_of(day_of(c, time)) - floor(business_day_of(day_of(c, c->start)))) / c->step.size;
}

const char *mt_series_time_text(const mt_series_clock *c, int64_t row, char out[MT_TIME_BYTES])
{
    const double time = mt_series_time(c, row);
    if (c->form == MT_NO_TIME) /* A sum of steps such as 0.1 misses 0 by a little. */
        return mt_format_time(out, fabs(time) < 1e-9 * c->step.size ? 0 : time, MT_NO_TIME);
    mt_format_time(out, fmin(time + c->ahead, LATEST_TIME),
                   c->form == MT_ZONED_TIME ? MT_LOCAL_TIME : c->form);
    char *between = strchr(out, 'T');
    if (between)
        *between = c->has_dates_only ? '\0' : ' ';
    const size_t size = strlen(out);
    if (c->form == MT_ZONED_TIME)
        snprintf(out + size, MT_TIME_BYTES - size, "%c%02d:%02d", c->ahead < 0 ? '-' : '+',
                 abs(c->ahead) / MT_HOUR, abs(c->ahead) / 60 % 60);
    return out;
}

static int by_number(const void *a, const void *b, void *unused)
{
    (void)unused;
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* Returns the least difference between neighbours that is common: a quarter as common as the most common. */
static double usual_difference(const double *times, int64_t count, double *spare)
{
    const int64_t differences = count - 1;
    int64_t most = 0;
    for (int64_t i = 0; i < differences; i++)
        spare[i] = times[i + 1] - times[i];
    mt_sort(spare, differences, spare + count, by_number, NULL);
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t first = 0, end = 0; first < differences; first = end) {
            while (end < differences && spare[end] <= spare[first] * (1 + 2 * MT_STEP_SLACK))
                end++;
            if (pass == 1 && 4 * (end - first) >= most && end - first >= mt_min(most, 3))
                return spare[(first + end - 1) / 2];
            most = mt_max(most, end - first);
        }
    }
    return 1;
}

/* Times may be rounded, or taken a little late. Returns the roundest step that explains them as well as
 * their mean step does. */
static double refine_step(const double *times, int64_t count, double usual)
{
    double steps = 0, span = 0, runs = 1, jitter = 0;
    for (int64_t i = 1; i < count; i++) {
        const double difference = times[i] - times[i - 1];
        if (fabs(difference - usual) > 2 * MT_STEP_SLACK * usual) {
            runs++;
            continue;
        }
        steps++;
        span += difference;
        jitter = fmax(jitter, fabs(difference - usual));
    }
    if (usual == floor(usual) && fabs(usual * steps - span) <= jitter)
        return usual;
    const double noise = 0x1p-51 * fmax(fabs(times[0]), fabs(times[count - 1]));
    for (int digits = 1; digits < 15; digits++) {
        char text[MT_TIME_BYTES];
        snprintf(text, sizeof text, "%.*g", digits, span / steps);
        if (fabs(strtod(text, NULL) * steps - span) <= (jitter + noise) * sqrt(runs))
            return strtod(text, NULL);
    }
    return span / steps;
}

/* Sets the day of the month that explains the most times, and returns how many it does. */
static int64_t choose_day(mt_series_clock *c, const double *times, int64_t count)
{
    const int days[] = {1, LAST_DAY, date_of(c, times[count - 1]).tm_mday, date_of(c, times[0]).tm_mday};
    mt_series_clock tried = *c;
    int64_t most = -1;
    for (int i = 0; i < MT_COUNT(days) + 2; i++) {
        tried.day = days[i % MT_COUNT(days)];
        tried.keeps_to_weekdays = i >= MT_COUNT(days);
        int64_t explained = 0;
        for (int64_t at = 0; at < count; at++)
            explained += tick_in(&tried, month_of(c, times[at])) == day_of(c, times[at]);
        *c = explained > most ? tried : *c;
        most = mt_max(most, explained);
    }
    return most;
}

static bool skips_weekends(const mt_series_clock *c, const double *times, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (weekday_of(day_of(c, times[i])) > 4)
            return false;
    return weekday_of(day_of(c, times[0])) + day_of(c, times[count - 1]) - day_of(c, times[0]) > 6;
}

static mt_step choose_step(mt_series_clock *c, const double *times, int64_t count, double *spare)
{
    const bool has_dates = c->form == MT_LOCAL_TIME || c->form == MT_ZONED_TIME;
    if (count == 1)
        return (mt_step){MT_STEP_FIXED, has_dates ? MT_DAY : 1};
    const double usual = usual_difference(times, count, spare), months = round(usual / MEAN_MONTH);
    if (has_dates && months > 0 && fabs(usual - months * MEAN_MONTH) < 4 * MT_DAY) {
        bool is_even = true; /* as every 4 weeks is */
        for (int64_t i = 1; i < count; i++)
            is_even &= fmod(times[i] - times[i - 1], usual) == 0;
        if (!is_even || choose_day(c, times, count) == count)
            return (mt_step){MT_STEP_MONTHS, months};
    }
    if (has_dates && fabs(usual - MT_DAY) < MT_STEP_SLACK * MT_DAY && skips_weekends(c, times, count))
        return (mt_step){MT_STEP_BUSINESS_DAYS, 1};
    return (mt_step){MT_STEP_FIXED, refine_step(times, count, usual)};
}

/* Starts the clock near the first time, so that as many times lie before their ticks as after them. */
static void align(mt_series_clock *c, const double *times, int64_t count, double *spare)
{
    const double middle = times[count / 2], step = c->step.size;
    for (int64_t i = 0; i < count; i++)
        spare[i] = remainder(times[i] - middle, step);
    mt_sort(spare, count, spare + count, by_number, NULL);
    const double tick = middle + spare[count / 2];
    const double start = tick - round((tick - times[0]) / step) * step;
    c->start = fabs(start - times[0]) < 1e-6 * step ? times[0] : start;
}

void mt_fit_clock(mt_series_clock *c, const double *times, int64_t count, double *spare)
{
    if (c->step.size == 0)
        c->step = choose_step(c, times, count, spare);
    c->start = times[0];
    if (c->step.unit == MT_STEP_MONTHS)
        choose_day(c, times, count);
    if (c->step.unit == MT_STEP_FIXED)
        align(c, times, count, spare);
}

void mt_start_at_period(mt_series_clock *c, double first)
{
    if (c->step.unit == MT_STEP_MONTHS) {
        const double month = floor(month_of(c, first) / c->step.size) * c->step.size;
        c->start = first_day_of(fmax(month, -12.0 * 1970)) * MT_DAY - c->ahead;
        c->day = 1;
        c->keeps_to_weekdays = false;
        return;
    }
    const double size = c->step.unit == MT_STEP_FIXED ? c->step.size : MT_DAY;
    const double origin = c->form == MT_NO_TIME ? 0 : FIRST_MONDAY * MT_DAY - c->ahead;
    c->start = origin + floor((first - origin) / size + 1e-9) * size;
}
