/* test_forecasts.c - a run that is open for prediction counts no unknown future in its metrics. */
#include "base/error.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

/* One walker, who speeds up. With two steps of past and one of future, constant velocity misses by 1 and 2.
 */
#define KNOWN "frame,id,x,y\n0,1,0,0\n1,1,1,0\n2,1,3,0\n3,1,7,0\n"

static const char *const metrics[] = {
    "loss", "ego_loss", "ade", "fde", "constant_velocity_ade", "constant_velocity_fde"};

static mt_run *open_run(const char *valid_path, mt_purpose purpose)
{
    const char *const keys[][2] = {{"data_format", "tracks"},
                                   {"device", "cpu"},
                                   {"time_len", "2"},
                                   {"future_len", "1"},
                                   {"agent_num", "1"},
                                   {"hidden_dim", "16"},
                                   {"num_heads", "2"},
                                   {"encoder_fusion_depth", "1"},
                                   {"encoder_mixer_depth", "1"},
                                   {"batch_size", "2"},
                                   {"max_steps", "1"},
                                   {"train_set_list", mt_scratch_write("known.csv", KNOWN)},
                                   {"valid_set_list", valid_path},
                                   {"save_dir", mt_scratch_path("run")}};
    mt_settings *settings = mt_test_settings(NULL);
    mt_run *run = NULL;
    mt_error err = {MT_OK};
    for (int i = 0; i < MT_COUNT(keys); i++)
        mt_test_set(settings, keys[i][0], keys[i][1]);
    ck_assert_msg(mt_run_open(&run, settings, purpose, NULL, NULL, &err) == MT_OK, "%s", err.message);
    mt_settings_destroy(settings);
    return run;
}

static mt_status count_prediction(void *count, const mt_prediction *prediction, mt_error *err)
{
    (void)prediction;
    (void)err;
    ++*(int *)count;
    return MT_OK;
}

START_TEST(metrics_are_those_of_the_known_futures)
{
    mt_error err;
    mt_figures want, got;
    int predictions = 0;
    mt_run *training = open_run(mt_scratch_write("valid.csv", KNOWN), MT_TO_TRAIN);
    ck_assert_int_eq(mt_run_step(training, &err), MT_OK);
    mt_run_close(training);

    mt_run *known = open_run(mt_scratch_write("valid.csv", KNOWN), MT_TO_EVALUATE);
    mt_run *mixed = open_run(mt_scratch_write("mixed.csv", KNOWN "4,1,?,?\n"), MT_TO_PREDICT);
    ck_assert_int_eq(mt_run_predict(mixed, count_prediction, &predictions, &err), MT_OK);
    ck_assert_int_eq(predictions, 3);
    ck_assert_int_eq(mt_run_evaluate(known, &want, &err), MT_OK);
    ck_assert_int_eq(mt_run_evaluate(mixed, &got, &err), MT_OK);
    ck_assert_double_eq_tol(mt_figure_value(got, "constant_velocity_ade"), 1.5, 1e-6);
    for (int i = 0; i < MT_COUNT(metrics); i++)
        ck_assert_double_eq_tol(mt_figure_value(got, metrics[i]), mt_figure_value(want, metrics[i]), 1e-5);
    mt_run_close(known);
    mt_run_close(mixed);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("forecasts");
    TCase *tests = tcase_create("metrics");
    tcase_add_test(tests, metrics_are_those_of_the_known_futures);
    suite_add_tcase(suite, tests);
    return suite;
}
