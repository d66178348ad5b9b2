/* test_functions.c - the CPU's exponential and GELU keep the errors that functions.h states. */
#include "cpu/kernels/functions.h"
#include "reference/reference.h"
#include "support/suite.h"

enum { POINTS = 200001 };

static float point(int i, float low, float high)
{
    return low + (high - low) * (float)i / (POINTS - 1);
}

START_TEST(exp2_has_a_small_relative_error)
{
    double worst = 0;
    for (int i = 0; i < POINTS; i++) {
        float x = point(i, -86, 126);
        worst = fmax(worst, fabs(exp2_of(splat(x))[0] / exp2((double)x) - 1));
    }
    ck_assert_double_le(worst, 3e-7);
    ck_assert_float_eq(exp2_of(splat(0))[0], 1);
    ck_assert_float_eq(exp2_of(splat(-87))[0], 0);
    ck_assert_float_eq(exp2_of(splat(-INFINITY))[0], 0);
    ck_assert_float_nan(exp2_of(splat(NAN))[0]);
}
END_TEST

static const struct {
    bool is_fast;
    double of_value, of_derivative;
} limits[] = {{false, 1e-6, 4e-7}, {true, 3e-4, 6e-4}};

static gelu gelu_at(float x, bool is_fast)
{
    return is_fast ? fast_gelu_of(splat(x)) : gelu_of(splat(x));
}

START_TEST(gelu_is_close_everywhere)
{
    const bool is_fast = limits[_i].is_fast;
    double of_value = 0;
    double of_derivative = 0;
    for (int i = 0; i < POINTS; i++) {
        float x = point(i, -12, 12);
        gelu g = gelu_at(x, is_fast);
        of_value = fmax(of_value, fabs(g.value[0] - x * erfc(-x / sqrt(2)) / 2));
        of_derivative = fmax(of_derivative, fabs(g.derivative[0] - mt_exact_gelu_derivative(x)));
    }
    ck_assert_double_le(of_value, limits[_i].of_value);
    ck_assert_double_le(of_derivative, limits[_i].of_derivative);
    ck_assert_float_eq_tol(gelu_at(-1e30F, is_fast).value[0], 0, limits[_i].of_value);
    ck_assert_float_eq_tol(gelu_at(1e30F, is_fast).value[0], 1e30F, 1e26F);
    ck_assert_float_nan(gelu_at(NAN, is_fast).value[0]);
    ck_assert_float_nan(gelu_at(NAN, is_fast).derivative[0]);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("the CPU's functions");
    TCase *tests = tcase_create("functions");
    tcase_add_test(tests, exp2_has_a_small_relative_error);
    tcase_add_loop_test(tests, gelu_is_close_everywhere, 0, MT_COUNT(limits));
    suite_add_tcase(suite, tests);
    return suite;
}
