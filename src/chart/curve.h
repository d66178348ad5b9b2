/* curve.h - one figure over any number of steps, in a fixed amount of memory.
 *
 * Consecutive points are summed in bins. When the bins run out, neighbours are merged in pairs and each new
 * bin takes twice as many points. So a curve depends only on the points that it was given, adding one takes
 * constant time on average, and nothing allocates. */
#ifndef MT_CHART_CURVE_H
#define MT_CHART_CURVE_H

#include "base/error.h"

enum { MT_CURVE_BINS = 384 };

typedef struct mt_curve_bin {
    int64_t points, finite; /* all of its points, and those whose values are finite */
    double step_sum;        /* over all of its points */
    double value_sum;       /* over the finite ones */
} mt_curve_bin;

/* A zeroed curve is empty. */
typedef struct mt_curve {
    int count;     /* of bins in use */
    int doublings; /* a full bin holds 2 to this power points */
    mt_curve_bin bins[MT_CURVE_BINS];
} mt_curve;

/* A value beyond 1e100 counts as not finite, so that no sum overflows. */
void mt_curve_add(mt_curve *curve, double step, double value);
/* The mean step of a bin's points. */
double mt_curve_step(const mt_curve *curve, int bin);
/* The mean of a bin's finite values, or NaN if it has none. */
double mt_curve_value(const mt_curve *curve, int bin);
/* The same, averaged with the tenth of the curve around it, in which nearer bins weigh more. The greatest and
 * the least of those bins are left out, so that one spike does not lift its neighbours. */
double mt_curve_smoothed(const mt_curve *curve, int bin);

#endif
