/* test_scales.c - curves of any length, and axes over any range. */
#include "base/numeric.h"
#include "base/random.h"
#include "chart/axis.h"
#include "chart/curve.h"
#include "support/suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIES = 20000 };

static const int64_t lengths[] = {1, MT_CURVE_BINS, MT_CURVE_BINS + 1, 2 * MT_CURVE_BINS + 1, 1000000};

START_TEST(a_curve_keeps_the_mean_of_each_stretch)
{
    static mt_curve curve;
    curve = (mt_curve){0};
    for (int64_t step = 1; step <= lengths[_i]; step++)
        mt_curve_add(&curve, (double)step, 3.0 * (double)step);
    ck_assert_int_le(curve.count, MT_CURVE_BINS);
    ck_assert(curve.count == lengths[_i] || curve.count > MT_CURVE_BINS / 2);
    int64_t before = 0;
    for (int bin = 0; bin < curve.count; bin++) {
        const double middle = (double)before + (double)(curve.bins[bin].points + 1) / 2;
        ck_assert_double_eq(mt_curve_step(&curve, bin), middle);
        ck_assert_double_eq(mt_curve_value(&curve, bin), 3 * middle);
        ck_assert(bin == curve.count - 1 || curve.bins[bin].points == curve.bins[0].points);
        before += curve.bins[bin].points;
    }
    ck_assert_int_eq(before, lengths[_i]);
}
END_TEST

START_TEST(a_spike_or_a_nan_leaves_its_neighbours_alone)
{
    static mt_curve curve;
    for (int step = 0; step < 200; step++)
        mt_curve_add(&curve, step, (double[]){1e30, NAN, INFINITY, 2}[step % 50 < 3 ? step % 50 : 3]);
    ck_assert_double_eq(mt_curve_smoothed(&curve, 0), 1e30);
    for (int bin = 3; bin < curve.count; bin++) {
        const double value = mt_curve_smoothed(&curve, bin);
        ck_assert_msg(bin % 50 == 1 || bin % 50 == 2 ? isnan(value) : value == 2, "bin %d is %g", bin, value);
    }
}
END_TEST

static double read_label(const char *label)
{
    char *unit = NULL;
    const double number = strtod(label, &unit);
    if (*unit == 'k')
        return 1e3 * number;
    return *unit == 'M' ? 1e6 * number : number;
}

/* Check's assertions are slow, so this makes one only on a failure. */
static void check_axis(const mt_axis *axis, double low, double high, size_t longest_label)
{
    bool is_sound = axis->tick_count >= 2 && axis->tick_count <= MT_MOST_TICKS && axis->low < axis->high &&
                    mt_axis_place(axis, low) > -1e-6 && mt_axis_place(axis, high) < 1 + 1e-6;
    for (int i = 0; is_sound && i < axis->tick_count; i++) {
        const mt_tick *tick = &axis->ticks[i];
        const double place = mt_axis_place(axis, tick->value);
        is_sound = place > -1e-6 && place < 1 + 1e-6 && strlen(tick->label) <= longest_label &&
                   fabs(read_label(tick->label) - tick->value) <= 1e-12 * fabs(tick->value) &&
                   (i == 0 || place - mt_axis_place(axis, tick[-1].value) > 0.08);
    }
    if (!is_sound)
        ck_abort_msg("from %.17g to %.17g: %d ticks, from %s to %s", low, high, axis->tick_count,
                     axis->ticks[0].label, axis->ticks[mt_max(axis->tick_count - 1, 0)].label);
}

/* A number whose exponent is spread evenly from `least` to `most`. */
static double any_size(mt_random *random, double least, double most)
{
    return pow(10, least + (most - least) * (double)mt_random_below(random, 4001) / 4000);
}

START_TEST(any_range_gets_round_ticks_that_their_labels_give_exactly)
{
    mt_random random = mt_random_start(1, "axes", 0);
    for (int i = 0; i < TRIES; i++) {
        const double low = (double)(i % 3 - 1) * any_size(&random, -40, 40);
        const double high = low + (i % 7 ? any_size(&random, -8, 2) * (low == 0 ? 1 : fabs(low)) : 0);
        mt_axis axis = mt_axis_linear(low, high);
        check_axis(&axis, low, high, strlen("-1.0005e-40"));

        const double least = any_size(&random, -100, 40);
        const double greatest = least * any_size(&random, 1, i % 2 ? 5 : 60);
        axis = mt_axis_log(least, greatest);
        check_axis(&axis, least, greatest, strlen("1e-100"));

        const double first = floor(any_size(&random, -1, 9));
        const double last = first + floor(any_size(&random, -1, 9));
        axis = mt_axis_of_steps(first, last);
        check_axis(&axis, first, last, strlen("1000000000"));
    }
}
END_TEST

static void assert_labels(mt_axis axis, const char *wanted)
{
    char labels[512] = "";
    for (int i = 0; i < axis.tick_count; i++)
        snprintf(labels + strlen(labels), sizeof labels - strlen(labels), "%s%s", i ? " " : "",
                 axis.ticks[i].label);
    ck_assert_str_eq(labels, wanted);
}

START_TEST(labels_are_short)
{
    assert_labels(mt_axis_linear(0.31, 2.4), "0 0.5 1.0 1.5 2.0 2.5");
    assert_labels(mt_axis_linear(0, 1e-4), "0 2e-5 4e-5 6e-5 8e-5 1e-4");
    assert_labels(mt_axis_linear(-3, 3), "-3 -2 -1 0 1 2 3");
    assert_labels(mt_axis_log(0.01, 2000), "0.01 0.1 1 10 100 1000");
    assert_labels(mt_axis_of_steps(1, 1), "0 1");
    assert_labels(mt_axis_of_steps(1, 45000), "0 10k 20k 30k 40k");
    assert_labels(mt_axis_of_steps(1, 1e6), "0 0.2M 0.4M 0.6M 0.8M 1M");
    assert_labels(mt_axis_of_steps(9001, 9400), "9100 9200 9300 9400");
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("scales");
    TCase *tests = tcase_create("scales");
    tcase_add_loop_test(tests, a_curve_keeps_the_mean_of_each_stretch, 0, MT_COUNT(lengths));
    tcase_add_test(tests, a_spike_or_a_nan_leaves_its_neighbours_alone);
    tcase_add_test(tests, any_range_gets_round_ticks_that_their_labels_give_exactly);
    tcase_add_test(tests, labels_are_short);
    suite_add_tcase(suite, tests);
    return suite;
}
