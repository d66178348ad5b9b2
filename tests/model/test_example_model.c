/* test_example_model.c - a model that the library does not know runs through a registry of its own. */
#include "cpu/backend.h"
#include "selftest/selftest.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"
#include "train/open.h"

enum { VALID_SAMPLES = 90 };

extern const mt_model mt_example_model;
static const mt_registry registry = {(const mt_model *const[]){&mt_example_model, NULL}};

static mt_error err;
static mt_settings *settings;
static mt_run *run;

static void setup(void)
{
    settings = mt_test_settings(NULL);
    mt_test_set(settings, "device", "cpu");
    mt_test_set(settings, "train_set_list", "synthetic:192:1");
    mt_test_set(settings, "valid_set_list", "synthetic:90:2");
    mt_test_set(settings, "batch_size", "32");
    mt_test_set(settings, "train_epochs", "6");
    mt_test_set(settings, "warm_up_epoch", "1");
}

static void teardown(void)
{
    mt_run_close(run);
    run = NULL;
    mt_settings_destroy(settings);
}

static mt_status open_run(const mt_registry *models, mt_purpose purpose)
{
    mt_run_close(run);
    run = NULL;
    mt_test_set(settings, "save_dir", mt_scratch_path("run"));
    return mt_run_open_with(&run, models, settings, purpose, NULL, NULL, &err);
}

static double accuracy(void)
{
    mt_figures metrics;
    mt_assert_ok(mt_run_evaluate(run, &metrics, &err), err);
    return mt_figure_value(metrics, "accuracy");
}

static mt_status count_hit(void *hits, const mt_prediction *p, mt_error *unused)
{
    (void)unused;
    int64_t best = 0;
    for (int64_t i = 0; i < p->cols; i++)
        best = p->values[i] > p->values[best] ? i : best;
    *(int *)hits += best == p->sample % p->cols;
    return MT_OK;
}

START_TEST(it_learns_and_its_best_weights_predict)
{
    mt_test_set(settings, "use_amp", _i ? "true" : "false");
    mt_assert_ok(open_run(&registry, MT_TO_TRAIN), err);
    ck_assert_double_lt(accuracy(), 0.8);
    while (mt_run_steps_left(run) > 0)
        mt_assert_ok(mt_run_step(run, &err), err);
    ck_assert_double_gt(accuracy(), 0.9);

    int hits = 0;
    mt_assert_ok(open_run(&registry, MT_TO_EVALUATE), err);
    mt_assert_ok(mt_run_predict(run, count_hit, &hits, &err), err);
    ck_assert_double_eq_tol((double)hits / VALID_SAMPLES, accuracy(), 1e-6);
    ck_assert_int_gt(hits, 0.9 * VALID_SAMPLES);
}
END_TEST

START_TEST(a_model_with_only_the_required_members_trains_but_does_not_predict)
{
    const mt_model *whole = &mt_example_model;
    const mt_model bare = {
        whole->name, whole->state_bytes, {whole->settings.keys}, whole->data, whole->graph};
    const mt_registry models = {(const mt_model *const[]){&bare, NULL}};
    mt_test_set(settings, "max_steps", "2");
    mt_assert_ok(open_run(&models, MT_TO_TRAIN), err);
    while (mt_run_steps_left(run) > 0)
        mt_assert_ok(mt_run_step(run, &err), err);
    ck_assert(mt_file_exists(mt_scratch_path("run/best.safetensors")));
    mt_assert_fails(mt_run_predict(run, count_hit, NULL, &err), err, MT_BAD_INPUT, "makes no predictions");
    mt_run_close(run);
    run = NULL;
}
END_TEST

/* A key, its value, and the refusal. */
static const char *const refused[][3] = {
    {"model", "scene_encoder", "expected one of: example"},
    {"lr_schedule", "staged", "expected one of: constant, cosine, linear"},
    {"num_heads", "2", "unknown key \"num_heads\""},
    {"train_set_list", ".", "model example reads no files"},
};

START_TEST(nothing_outside_the_registry_is_known)
{
    mt_test_set(settings, refused[_i][0], refused[_i][1]);
    mt_assert_fails(open_run(&registry, MT_TO_TRAIN), err, MT_BAD_INPUT, refused[_i][2]);
}
END_TEST

static void expect_a_pass(void *unused, const mt_check *check)
{
    (void)unused;
    ck_assert_msg(check->passed, "%s: %s", check->name, check->note);
}

START_TEST(the_self_test_covers_it)
{
    mt_selftest test = {&mt_cpu_backend, {1, "auto"}, expect_a_pass, .registry = &registry};
    mt_selftest_steps(&test);
    ck_assert_int_eq(test.passed, 4);
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("example_model");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_loop_test(tests, it_learns_and_its_best_weights_predict, 0, 2);
    tcase_add_test(tests, a_model_with_only_the_required_members_trains_but_does_not_predict);
    tcase_add_loop_test(tests, nothing_outside_the_registry_is_known, 0, MT_COUNT(refused));
    tcase_add_test(tests, the_self_test_covers_it);
    Suite *suite = suite_create("example_model");
    suite_add_tcase(suite, tests);
    return suite;
}
