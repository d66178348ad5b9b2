/* iso_time.h - read and write dates and times in the forms of ISO 8601. Nothing here allocates. */
#ifndef MT_FORMAT_ISO_TIME_H
#define MT_FORMAT_ISO_TIME_H

#include "base/error.h"

enum { MT_TIME_BYTES = 48 };

/* What a time says, and so what its seconds count from. */
typedef enum mt_time_form {
    MT_NO_TIME,
    MT_TIME_OF_DAY, /* 23:59:10, in seconds since midnight */
    MT_LOCAL_TIME,  /* 2031-03-04 23:59:10 or a date alone, in seconds since 1970 as if it were UTC */
    MT_ZONED_TIME   /* 2031-03-04T23:59:10+01:00, in seconds since 1970 UTC */
} mt_time_form;

/* Reads all of `text` into *seconds. Besides the standard's forms, it takes a blank for the T, slashes in a
 * date that starts with its year, and "UTC" for the Z. Returns MT_NO_TIME for any other text. */
mt_time_form mt_parse_time(const char *text, double *seconds);
/* Moves *at past a time of day, and gives its seconds since midnight. Returns false if there is none. */
bool mt_take_clock(const char **at, bool needs_colons, double *seconds);
/* Reads the rest of a text as a zone, and gives the seconds that it is ahead of UTC. */
bool mt_parse_zone(const char *at, int *ahead);
/* Writes seconds that mt_parse_time gave, to the microsecond, or a plain number for MT_NO_TIME. Returns
 * `out`. */
const char *mt_format_time(char out[MT_TIME_BYTES], double seconds, mt_time_form form);

#endif
