/* series_clock.h - the times of a regular series: which step lies between its rows, and each row's time. */
#ifndef MT_FORMAT_SERIES_CLOCK_H
#define MT_FORMAT_SERIES_CLOCK_H

#include "format/iso_time.h"

#define MT_STEP_SLACK 0.2 /* how far a time may lie from its row, as a share of a step */

typedef enum mt_step_unit {
    MT_STEP_FIXED,  /* seconds, or the unit of times that are plain numbers */
    MT_STEP_MONTHS, /* of the calendar; a quarter is 3 and a year 12 */
    MT_STEP_BUSINESS_DAYS,
} mt_step_unit;

typedef struct mt_step {
    mt_step_unit unit;
    double size;
} mt_step;

typedef struct mt_series_clock {
    mt_step step;
    mt_time_form form; /* MT_NO_TIME for plain numbers */
    double start;      /* the time of row 0 */
    int ahead;         /* the seconds that the last time's zone is ahead of UTC. Times are written in it */
    int day; /* for steps of months: the day of the month, or 31 for its last. Shorter months end sooner */
    bool keeps_to_weekdays; /* for steps of months: the first or last weekday stands for day 1 or 31 */
    bool has_dates_only;    /* no time of day is written */
    /* With time_step "row", the times of the first `listed` rows are these, and the steps follow the last. */
    const double *times; /* `start` is then the last of them */
    int64_t listed;
} mt_series_clock;

/* The time of a row from 0 on, past the series' end too: a plain number, or seconds as iso_time.h has them.
 * None of these functions allocates. */
double mt_series_time(const mt_series_clock *clock, int64_t row);
/* Writes a row's time, as 2031-03-04, 2031-03-04 23:00:00, the same with +01:00, or 17.5. Returns `out`. */
const char *mt_series_time_text(const mt_series_clock *clock, int64_t row, char out[MT_TIME_BYTES]);

/* Writes a step as the key time_step takes it: "15 minutes", "1 business day", "0.5". Returns `out`. */
const char *mt_step_text(mt_step step, mt_time_form form, char out[MT_TIME_BYTES]);
/* Reads such a text, or a short form such as "15min". Returns false if it is no step for times of `form`. */
bool mt_parse_step(const char *text, mt_time_form form, mt_step *step);

/* The row at which a time lies, with a fraction if it is between two. The clock must list no times. */
double mt_series_place(const mt_series_clock *clock, double time);
/* Chooses the step, unless clock->step has a size, and the start, for `count` rising and distinct times.
 * The clock's `form` and `ahead` must be set. `spare` has room for 2 * count numbers. */
void mt_fit_clock(mt_series_clock *clock, const double *times, int64_t count, double *spare);
/* Starts the clock where the hour, week, quarter or other step that holds the time `first` begins. */
void mt_start_at_period(mt_series_clock *clock, double first);

#endif
