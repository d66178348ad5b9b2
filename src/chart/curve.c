#include "chart/curve.h"

#include "base/numeric.h"

#include <math.h>
#include <stdlib.h>

static void merge_pairs(mt_curve *curve)
{
    for (int i = 0; i < curve->count / 2; i++) {
        const mt_curve_bin a = curve->bins[2 * i];
        const mt_curve_bin b = curve->bins[2 * i + 1];
        curve->bins[i] = (mt_curve_bin){a.points + b.points, a.finite + b.finite, a.step_sum + b.step_sum,
                                        a.value_sum + b.value_sum};
    }
    curve->count /= 2;
    curve->doublings++;
}

void mt_curve_add(mt_curve *curve, double step, double value)
{
    if (curve->count == 0 || curve->bins[curve->count - 1].points == (int64_t)1 << curve->doublings) {
        if (curve->count == MT_CURVE_BINS)
            merge_pairs(curve);
        curve->bins[curve->count++] = (mt_curve_bin){0};
    }
    mt_curve_bin *bin = &curve->bins[curve->count - 1];
    bin->points++;
    bin->step_sum += step;
    if (fabs(value) <= 1e100) {
        bin->finite++;
        bin->value_sum += value;
    }
}

double mt_curve_step(const mt_curve *curve, int bin)
{
    return curve->bins[bin].step_sum / (double)curve->bins[bin].points;
}

double mt_curve_value(const mt_curve *curve, int bin)
{
    return curve->bins[bin].finite > 0 ? curve->bins[bin].value_sum / (double)curve->bins[bin].finite : NAN;
}

double mt_curve_smoothed(const mt_curve *curve, int bin)
{
    /* The window narrows towards the start, where a loss falls fastest, to stay centred on the bin. */
    const int radius = (int)mt_min(curve->count / 20, bin);
    int least = bin;
    int greatest = bin;
    const int end = (int)mt_min(bin + radius + 1, curve->count);
    for (int i = bin - radius; i < end; i++) {
        least = mt_curve_value(curve, i) < mt_curve_value(curve, least) ? i : least;
        greatest = mt_curve_value(curve, i) > mt_curve_value(curve, greatest) ? i : greatest;
    }
    double sum = 0;
    double weights = 0;
    for (int i = bin - radius; i < end; i++) {
        if (i != least && i != greatest && curve->bins[i].finite > 0) {
            const int weight = radius + 1 - abs(i - bin);
            sum += weight * mt_curve_value(curve, i);
            weights += weight;
        }
    }
    return weights > 0 && curve->bins[bin].finite > 0 ? sum / weights : mt_curve_value(curve, bin);
}
