#include "chart/axis.h"

#include <math.h>
#include <stdio.h>

enum { INTERVALS = 6 }; /* the most that a range is cut into, before it is widened to whole ones */

/* Returns the least of 1, 2 and 5 times a power of ten that is `least` or more. */
static double round_interval(double least)
{
    const double power = pow(10, floor(log10(least)));
    const double digits = least / power * (1 - 1e-9);
    if (digits <= 2)
        return digits <= 1 ? power : 2 * power;
    return digits <= 5 ? 5 * power : 10 * power;
}

/* Writes a number of up to 6 digits as "0.003", "250" or "2.5e-7". */
static void label_shortest(mt_tick *tick)
{
    const double size = fabs(tick->value);
    if (size == 0 || (size > 0.99e-3 && size < 0.99e6)) {
        snprintf(tick->label, sizeof tick->label, "%g", tick->value);
        return;
    }
    const int exponent = (int)floor(log10(size) + 1e-9);
    snprintf(tick->label, sizeof tick->label, "%ge%d", tick->value / pow(10, exponent), exponent);
}

static void label_step(mt_tick *tick, double interval, double high)
{
    if (tick->value > 0 && high >= 1e6 && interval >= 1e5)
        snprintf(tick->label, sizeof tick->label, "%.12gM", tick->value / 1e6);
    else if (tick->value > 0 && high >= 1e4 && interval >= 1e3)
        snprintf(tick->label, sizeof tick->label, "%.12gk", tick->value / 1e3);
    else
        snprintf(tick->label, sizeof tick->label, "%.0f", tick->value);
}

static void put_ticks(mt_axis *axis, double interval)
{
    const int64_t last = (int64_t)floor(axis->high / interval + 1e-9);
    for (int64_t i = (int64_t)ceil(axis->low / interval - 1e-9); i <= last; i++)
        axis->ticks[axis->tick_count++].value = (double)i * interval;
}

mt_axis mt_axis_of_steps(double low, double high)
{
    mt_axis axis = {low < high / 2 || high - low < 2 ? 0 : low, fmax(high, 1)};
    const double interval = round_interval(fmax((axis.high - axis.low) / INTERVALS, 1));
    put_ticks(&axis, interval);
    for (int i = 0; i < axis.tick_count; i++)
        label_step(&axis.ticks[i], interval, high);
    return axis;
}

mt_axis mt_axis_linear(double low, double high)
{
    const double size = fmax(fabs(low), fabs(high));
    if (size < 1e-100) {
        low = low < 0 ? -1 : 0;
        high = 1;
    } else if (high - low < 1e-3 * size) { /* labels would need too many digits to tell such values apart */
        low -= 0.05 * size;
        high += 0.05 * size;
    }
    const double interval = round_interval((high - low) / INTERVALS);
    mt_axis axis = {floor(low / interval) * interval, ceil(high / interval) * interval};
    put_ticks(&axis, interval);
    const int decimals = (int)fmax(0, -floor(log10(interval) + 1e-9));
    for (mt_tick *tick = axis.ticks; tick < axis.ticks + axis.tick_count; tick++) {
        if (decimals <= 4 && size < 1e6)
            snprintf(tick->label, sizeof tick->label, "%.*f", tick->value == 0 ? 0 : decimals, tick->value);
        else
            label_shortest(tick);
    }
    return axis;
}

mt_axis mt_axis_log(double low, double high)
{
    const double decades = log10(high / low);
    const double margin = pow(10, 0.04 * decades);
    const int stride = (int)round_interval(fmax(decades / INTERVALS, 1));
    mt_axis axis = {low / margin, high * margin, true};
    for (int power = (int)floor(log10(axis.low)); power <= (int)ceil(log10(axis.high)); power++) {
        for (int digit = 1; power % stride == 0 && digit <= (decades < 3.5 ? 3 : 1); digit += 2) {
            const double value = digit * pow(10, power);
            if (value >= axis.low && value <= axis.high)
                axis.ticks[axis.tick_count++].value = value;
        }
    }
    for (int i = 0; i < axis.tick_count; i++)
        label_shortest(&axis.ticks[i]);
    return axis;
}

double mt_axis_place(const mt_axis *axis, double value)
{
    const double place = axis->is_log ? log(value / axis->low) / log(axis->high / axis->low)
                                      : (value - axis->low) / (axis->high - axis->low);
    return fmin(fmax(place, -10), 10);
}
