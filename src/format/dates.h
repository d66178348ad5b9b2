/* dates.h - read dates and times as people and spreadsheets write them. Nothing here allocates.
 *
 *   2031-03-04   4/3/31   04.03.2031   4-Mar-31   Tue, March 4th, 2031   20310304
 *   2031-03      03/2031  Mar-31       2031M03    2031-Q1   Q1 2031      2031-W10
 *
 * A day may be followed by a time of day, as 23:59:10.5, 11:59 PM or "23 59", and then by a zone. */
#ifndef MT_FORMAT_DATES_H
#define MT_FORMAT_DATES_H

#include "format/iso_time.h"

enum { MT_DAY = 86400, MT_HOUR = 3600 }; /* in seconds */

/* How to take a date of three numbers that does not start with a year of four digits. */
typedef enum mt_date_order { MT_DAY_FIRST, MT_MONTH_FIRST, MT_YEAR_FIRST, MT_DATE_ORDERS } mt_date_order;

typedef struct mt_moment {
    mt_time_form form; /* MT_NO_TIME if the text is none in this order */
    double seconds;    /* as `form` counts them */
    int ahead;         /* the seconds that its zone is ahead of UTC */
    bool has_clock;    /* the text gives a time of day */
    bool needs_order;  /* another order could give another result */
} mt_moment;

/* A year of two digits is from 1969 to 2068, as in POSIX. Digits alone are a date only from 1800 to 2199. */
mt_moment mt_read_moment(const char *text, mt_date_order order);

#endif
