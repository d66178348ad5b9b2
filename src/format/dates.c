#include "format/dates.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* A number of a date, or a month's name, which has no digits. */
typedef struct part {
    int value, digits;
} part;

typedef struct date {
    int year, month, day;
    int days_later; /* for a week, which is counted from 4 January */
    bool is_a_day;  /* and no longer period, so that a time of day may follow */
} date;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Moves past `word`, in any case, if the text starts with it. */
static bool take(const char **at, const char *word)
{
    const bool is_there = strncasecmp(*at, word, strlen(word)) == 0;
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

/* Takes one of the names, or three or more of its first letters. Returns its number from 1, or 0. */
static int take_name(const char **at, const char *const *names, int count)
{
    size_t letters = 0;
    while (isalpha((uint8_t)(*at)[letters]))
        letters++;
    for (int i = 0; letters >= 3 && i < count; i++) {
        if (strncasecmp(*at, names[i], letters) == 0) {
            *at += letters;
            return i + 1;
        }
    }
    return 0;
}

static part take_number(const char **at, int most_digits)
{
    part p = {0, 0};
    for (; p.digits < most_digits && is_digit(**at); p.digits++)
        p.value = 10 * p.value + *(*at)++ - '0';
    return p;
}

/* Chinese and Japanese dates have a sign after the year, the month and the day. */
static bool take_part(const char **at, part *p)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    static const char *const endings[] = {"st", "nd", "rd", "th", "\u5e74", "\u6708", "\u65e5"};
    *p = take_number(at, 4);
    if (p->digits == 0)
        return (p->value = take_name(at, months, MT_COUNT(months))) > 0;
    for (int i = 0; (uint8_t) * *at > '9' && i < MT_COUNT(endings); i++)
        if (take(at, endings[i]))
            return true;
    return p->digits != 3 && !is_digit(**at) && **at != ':';
}

static int year_of(part p)
{
    if (p.digits == 2)
        return p.value + (p.value < 69 ? 2000 : 1900);
    return p.digits == 4 ? p.value : 0;
}

/* Reads all of the text as 2031-Q1, Q1 2031, 2031M03 or 2031-W10. */
static bool read_period(const char *at, date *d)
{
    part year = take_number(&at, 4);
    at += strspn(at, "- ");
    const int letter = toupper((uint8_t)*at);
    if (letter != 'Q' && letter != 'M' && letter != 'W')
        return false;
    at++;
    const int number = take_number(&at, 2).value;
    if (year.digits == 0 && strspn(at, "-/ ") == 1) {
        at++;
        year = take_number(&at, 4);
    }
    *d = (date){year.value, letter == 'Q' ? 3 * number - 2 : number, 1};
    if (letter == 'W') {
        struct tm fourth = {.tm_year = year.value - 1900, .tm_mday = 4};
        timegm(&fourth);
        *d = (date){year.value, 1, 4, 7 * (number - 1) - (fourth.tm_wday + 6) % 7};
    }
    return !*at && year.digits == 4 && number >= 1 && number <= 53;
}

static bool take_compact_date(const char **at, size_t digits, date *d)
{
    d->year = take_number(at, 4).value;
    d->month = take_number(at, 2).value;
    d->is_a_day = digits > 6;
    d->day = d->is_a_day ? take_number(at, 2).value : 1;
    return digits % 2 == 0 && d->year >= 1800 && d->year < 2200;
}

/* With a point between them, two numbers are a decimal and no month. */
static bool arrange_month(const part *p, bool has_point, date *d)
{
    const bool starts_with_year = p[0].digits == 4 || p[1].digits == 0;
    const part year = p[!starts_with_year], month = p[starts_with_year];
    *d = (date){year_of(year), month.value, 1};
    return month.digits == 0 || (year.digits == 4 && month.digits <= 2 && !has_point);
}

static bool arrange_day(const part *p, mt_date_order order, date *d, bool *needs_order)
{
    static const int places[MT_DATE_ORDERS][3] = {{2, 1, 0}, {2, 0, 1}, {0, 1, 2}}; /* year, month, day */
    if (p[0].digits == 4)
        order = MT_YEAR_FIRST;
    else if (p[0].digits == 0 || p[1].digits == 0)
        order = p[0].digits == 0 ? MT_MONTH_FIRST : MT_DAY_FIRST;
    else
        *needs_order = true;
    const part month = p[places[order][1]], day = p[places[order][2]];
    *d = (date){year_of(p[places[order][0]]), month.value, day.value, .is_a_day = true};
    return month.digits <= 2 && (day.digits == 1 || day.digits == 2);
}

static bool take_date(const char **at, mt_date_order order, date *d, bool *needs_order)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    const char *start = *at;
    const size_t digits = strspn(start, "0123456789");
    if (digits >= 6)
        return take_compact_date(at, digits, d);
    if (take_name(at, weekdays, MT_COUNT(weekdays)))
        *at += strspn(*at, "., ");
    part parts[3];
    int count = 0;
    for (; count < 3 && **at; count++) {
        const size_t marks = count > 0 ? strspn(*at, "-/., ") : 0;
        *at += marks;
        if (marks > 2 || !take_part(at, &parts[count]))
            return false;
    }
    if (count == 2)
        return arrange_month(parts, strpbrk(start, ".,") != NULL, d);
    return count == 3 && arrange_day(parts, order, d, needs_order);
}

/* Takes an hour, and perhaps minutes and seconds, without colons: from several columns, or as 23.59.10. */
static bool take_bare_clock(const char **at, double *seconds)
{
    /* A single point would be a decimal one. */
    const char mark = strchr(*at, '.') != strrchr(*at, '.') ? '.' : ' ';
    *seconds = 0;
    for (int unit = MT_HOUR; unit > 0 && is_digit(**at); unit /= 60) {
        const int number = take_number(at, 2).value;
        if (number > (unit == MT_HOUR ? 24 : 59))
            return false;
        *seconds += number * unit;
        *at += **at == mark && is_digit((*at)[1]);
    }
    return *seconds <= MT_DAY;
}

/* Reads all of the text as a time of day with any zone, and adds it to *m. */
static bool read_clock(const char *at, bool needs_colons, mt_moment *m)
{
    double seconds = 0;
    const char *start = at;
    if (!is_digit(*at))
        return false;
    if (!mt_take_clock(&at, needs_colons, &seconds)) {
        at = start;
        if (needs_colons || !take_bare_clock(&at, &seconds))
            return false;
    }
    /* Newer spreadsheets put a narrow no-break space before AM and PM. */
    if (!take(&at, " "))
        take(&at, "\u202f");
    const bool is_afternoon = take(&at, "pm") || take(&at, "p.m.");
    if (is_afternoon || take(&at, "am") || take(&at, "a.m.")) {
        if (seconds >= 13 * MT_HOUR)
            return false;
        seconds = fmod(seconds, 12 * MT_HOUR) + (is_afternoon ? 12 * MT_HOUR : 0);
    }
    if (*at && (m->form == MT_TIME_OF_DAY || !mt_parse_zone(strcmp(at, "GMT") ? at : "Z", &m->ahead)))
        return false;
    m->form = *at ? MT_ZONED_TIME : m->form;
    m->seconds += seconds - m->ahead;
    m->has_clock = true;
    return true;
}

/* Whether all of the text is a slash and a day, as pandas ends a week: 2031-03-03/2031-03-09. */
static bool is_end_of_span(const char *at)
{
    date last = {0};
    bool needs_order = false;
    return take(&at, "/") && take_date(&at, MT_YEAR_FIRST, &last, &needs_order) && last.is_a_day &&
           !needs_order && !*at;
}

mt_moment mt_read_moment(const char *text, mt_date_order order)
{
    mt_moment m = {MT_TIME_OF_DAY};
    if (read_clock(text, true, &m))
        return m;
    m = (mt_moment){MT_LOCAL_TIME};
    date d = {0};
    const char *at = "";
    if (!read_period(text, &d)) {
        at = text;
        if (!take_date(&at, order, &d, &m.needs_order))
            return (mt_moment){MT_NO_TIME, .needs_order = m.needs_order};
        at = is_end_of_span(at) ? "" : at;
    }
    struct tm parts = {.tm_year = d.year - 1900, .tm_mon = d.month - 1, .tm_mday = d.day};
    m.seconds = (double)timegm(&parts) + (double)d.days_later * MT_DAY;
    /* timegm moves a day that does not exist into another month. */
    const bool exists = d.year > 0 && parts.tm_mon == d.month - 1 && parts.tm_mday == d.day;
    if (!exists || (*at && !(d.is_a_day && read_clock(at + strspn(at, "Tt ,_"), false, &m))))
        m.form = MT_NO_TIME;
    return m;
}
