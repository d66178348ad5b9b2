/* iso_time.c - the fields are scanned here, since strptime has no fractions and takes 01/02/03 for the year
 * 1. The calendar is the C library's. */
#include "format/iso_time.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { MINUTE = 60, HOUR = 3600, MICROSECONDS = 1000000 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* If the text starts with one of `marks`, moves past it. */
static bool take_mark(const char **at, const char *marks)
{
    bool is_there = **at && strchr(marks, **at);
    *at += is_there;
    return is_there;
}

/* Takes a number of `least` to `most` digits. */
static bool take_digits(const char **at, int least, int most, int *number)
{
    int digits = 0;
    for (*number = 0; digits < most && is_digit(**at); digits++)
        *number = 10 * *number + *(*at)++ - '0';
    return digits >= least;
}

static bool take_date(const char **at, double *seconds)
{
    int year, month, day;
    if (!take_digits(at, 4, 4, &year))
        return false;
    bool has_marks = take_mark(at, "-/");
    int least = has_marks ? 1 : 2;
    if (!take_digits(at, least, 2, &month) || take_mark(at, "-/") != has_marks ||
        !take_digits(at, least, 2, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *seconds = (double)timegm(&date);
    /* timegm moves a day that does not exist into another month. */
    return date.tm_mon == month - 1 && date.tm_mday == day;
}

bool mt_take_clock(const char **at, bool needs_colons, double *seconds)
{
    int hour, minute, second = 0;
    double fraction = 0, scale = 1;
    if (!take_digits(at, 1, 2, &hour) || (!take_mark(at, ":") && needs_colons) ||
        !take_digits(at, 2, 2, &minute))
        return false;
    bool has_seconds = take_mark(at, ":") || is_digit(**at);
    if (has_seconds && !take_digits(at, 2, 2, &second))
        return false;
    if (has_seconds && take_mark(at, ".,")) {
        for (; is_digit(**at); ++*at) {
            fraction = 10 * fraction + (**at - '0');
            scale *= 10;
        }
    }
    *seconds = hour * HOUR + minute * MINUTE + second + fraction / scale;
    return minute < 60 && second <= 60 && (hour < 24 || *seconds == 24 * HOUR);
}

bool mt_parse_zone(const char *at, int *ahead)
{
    int hours, minutes = 0;
    take_mark(&at, " ");
    *ahead = 0;
    if (strcmp(at, "Z") == 0 || strcmp(at, "z") == 0 || strcmp(at, "UTC") == 0)
        return true;
    int sign = *at == '-' ? -1 : 1;
    if (!take_mark(&at, "+-") || !take_digits(&at, 2, 2, &hours) ||
        ((take_mark(&at, ":") || *at) && !take_digits(&at, 2, 2, &minutes)))
        return false;
    *ahead = sign * (hours * HOUR + minutes * MINUTE);
    return !*at && hours < 24 && minutes < 60;
}

mt_time_form mt_parse_time(const char *text, double *seconds)
{
    const char *at = text;
    double clock = 0;
    int ahead = 0;
    if (!take_date(&at, seconds))
        return mt_take_clock(&text, true, seconds) && !*text ? MT_TIME_OF_DAY : MT_NO_TIME;
    if (*at && !(take_mark(&at, "Tt ") && mt_take_clock(&at, false, &clock)))
        return MT_NO_TIME;
    if (*at && !mt_parse_zone(at, &ahead))
        return MT_NO_TIME;
    *seconds += clock - ahead;
    return *at ? MT_ZONED_TIME : MT_LOCAL_TIME;
}

const char *mt_format_time(char out[MT_TIME_BYTES], double seconds, mt_time_form form)
{
    if (form == MT_NO_TIME) {
        snprintf(out, MT_TIME_BYTES, "%.15g", seconds);
        return out;
    }
    long long micro = llround((seconds - floor(seconds)) * MICROSECONDS);
    time_t whole = (time_t)floor(seconds) + (time_t)(micro / MICROSECONDS);
    struct tm parts;
    gmtime_r(&whole, &parts);
    size_t size = strftime(out, MT_TIME_BYTES, form == MT_TIME_OF_DAY ? "%T" : "%FT%T", &parts);
    size += (size_t)snprintf(out + size, MT_TIME_BYTES - size, ".%06lld", micro % MICROSECONDS);
    while (out[size - 1] == '0')
        size--;
    size -= out[size - 1] == '.';
    snprintf(out + size, MT_TIME_BYTES - size, "%s", form == MT_ZONED_TIME ? "Z" : "");
    return out;
}
