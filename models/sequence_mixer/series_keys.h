/* series_keys.h - the keys that say how a series' file is read, as rows for the model's table of keys. */
#ifndef MT_SEQUENCE_MIXER_SERIES_KEYS_H
#define MT_SEQUENCE_MIXER_SERIES_KEYS_H

#include "format/series.h"
#include "settings/key.h"

#define MT_SERIES_FIELD(base, field) #field, (base) + offsetof(mt_series_options, field)

/* `base` is the offset of an mt_series_options in the model's state. */
// clang-format off
#define MT_SERIES_KEYS(base) \
    {MT_SERIES_FIELD(base, time_column), MT_KEY_WORDS, NULL, \
     "The column that holds a series' times, or several to join, as Date,Time. With none, the rows are one " \
     "step apart. If unset, it is found by its cells or its name."}, \
    {MT_SERIES_FIELD(base, date_order), MT_KEY_CHOICE, "auto", \
     "Whether 04/03/31 has the day, the month or the year first. With auto the whole column must show it.", \
     .choices = "auto, dmy, mdy, ymd"}, \
    {MT_SERIES_FIELD(base, time_step), MT_KEY_WORDS, NULL, \
     "The time between a series' rows, such as 15min, 1h, 1d, 1b (a business day), 1w, 1mo, 1q or 1y. With " \
     "row, each row is a step whatever its time. If unset, it is the file's usual step."}, \
    {MT_SERIES_FIELD(base, repeated_times), MT_KEY_CHOICE, "refuse", \
     "What to do with rows that have different values for one step.", .choices = "refuse, mean, first, last"}, \
    {MT_SERIES_FIELD(base, decimal_mark), MT_KEY_CHOICE, "auto", \
     "The decimal mark of a series' numbers, for a file in which 1,250 could mean either.", \
     .choices = "auto, point, comma"}, \
    {MT_SERIES_FIELD(base, missing_values), MT_KEY_WORDS, NULL, \
     "Cells that stand for no value, such as -999, besides empty ones, NA, #N/A and the like."}, \
    {MT_SERIES_FIELD(base, ignore_columns), MT_KEY_WORDS, NULL, "Columns of a series' file to leave out."}
// clang-format on

#define MT_SERIES_KEY_NAMES \
    "time_column date_order time_step repeated_times decimal_mark missing_values ignore_columns"

#endif
