/* test_smoothness.c - jerk and curvature rate, against Diffusion Planner's numbers and against calculus. */
#include "base/error.h"
#include "diffusion_planner/smoothness.h"
#include "graph/geometry.h"
#include "support/suite.h"

enum { MOST_STEPS = 80 };

/* What Diffusion Planner's compute_mean_abs_jerk_batch and compute_curvature_rate_batch give in float32 for
 * the path of weave(). The rows cover each rule for a short path, and a speed below the curvature's floor. */
static const struct weaving {
    int64_t steps;
    double speed, jerk, curvature_rate;
} weavings[] = {
    {80, 8, 65.21481, 0.8042735},
    {80, 0.05, 0.4075926, 16.24302},
    {13, 8, 2.171791, 0.004772227},
    {12, 8, 2.147708, 0.04719329},
    {11, 8, 33.19667, 0.05508683},
    {10, 8, 2.905432, 0.06445139},
    {6, 8, 4.82717, 0.1169662},
    {5, 8, 191.4725, 0.1371204},
    {4, 8, 0, 0},
    {1, 8, 0, 0},
};

static float poses[MOST_STEPS][MT_POSE];

static void weave(double speed)
{
    for (int step = 0; step < MOST_STEPS; step++) {
        const double t = (step + 1) / 10.0;
        poses[step][0] = (float)(speed * (t + 0.1 * sin(2 * t)));
        poses[step][1] = (float)(speed * 0.2 * sin(t * t / 2));
    }
}

START_TEST(both_match_diffusion_planner)
{
    const struct weaving *w = &weavings[_i];
    weave(w->speed);
    ck_assert_double_le(fabs(mt_mean_jerk(poses[0], w->steps) - w->jerk), 1e-4 * w->jerk);
    ck_assert_double_le(fabs(mt_mean_curvature_rate(poses[0], w->steps) - w->curvature_rate),
                        1e-4 * w->curvature_rate);
}
END_TEST

START_TEST(a_straight_cubic_has_its_own_jerk_and_no_curvature)
{
    for (int step = 0; step < MOST_STEPS; step++) {
        const double t = step / 10.0;
        poses[step][0] = poses[step][1] = (float)((t + t * t * t / 2) / M_SQRT2);
    }
    ck_assert_double_eq_tol(mt_mean_jerk(poses[0], MOST_STEPS), 3, 1e-4);
    ck_assert_double_eq_tol(mt_mean_curvature_rate(poses[0], MOST_STEPS), 0, 1e-9);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("smoothness");
    TCase *tests = tcase_create("smoothness");
    tcase_add_loop_test(tests, both_match_diffusion_planner, 0, MT_COUNT(weavings));
    tcase_add_test(tests, a_straight_cubic_has_its_own_jerk_and_no_curvature);
    suite_add_tcase(suite, tests);
    return suite;
}
