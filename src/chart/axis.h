/* axis.h - choose an axis's range, its ticks at round numbers, and their labels. Nothing here allocates. */
#ifndef MT_CHART_AXIS_H
#define MT_CHART_AXIS_H

#include "base/error.h"

enum { MT_MOST_TICKS = 12 };

typedef struct mt_tick {
    double value;
    char label[24];
} mt_tick;

typedef struct mt_axis {
    double low, high; /* the values at its ends; low is less than high */
    bool is_log;
    int tick_count; /* at least 2 */
    mt_tick ticks[MT_MOST_TICKS];
} mt_axis;

/* Each axis takes in all from `low` to `high`, which may be equal, and must be within 1e100 of 0. */

/* Its ticks are whole numbers, and it starts at 0 unless that would leave most of it empty. Steps go from 0
 * to 1e15. */
mt_axis mt_axis_of_steps(double low, double high);
/* It starts and ends at a tick. */
mt_axis mt_axis_linear(double low, double high);
/* `low` must be at least 1e-100, and `high` ten times `low` or more. */
mt_axis mt_axis_log(double low, double high);

/* Returns where a value lies: 0 at the low end, and 1 at the high end. One that is off the axis gives a
 * number from -10 to 10. */
double mt_axis_place(const mt_axis *axis, double value);

#endif
