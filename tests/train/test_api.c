/* test_api.c - a client of mixtrain.h: open, step, evaluate and save the small case, on DEVICE. */
#include "mixtrain.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <math.h>
#include <unistd.h>

#ifndef DEVICE
#define DEVICE "cpu"
#endif

enum { STEPS = 5 }; /* two to an epoch */

typedef struct heard {
    int notices, steps, validations;
    double last_validation_loss;
} heard;

static mt_error err;
static mt_settings *settings;
static mt_run *run;

static void setup(void)
{
    settings = mt_test_settings(MT_SMALL_CASE);
    mt_test_set(settings, "device", DEVICE);
    mt_test_set(settings, "max_steps", "5");
    mt_test_set(settings, "encoder_drop_path_rate", "0.1");
    mt_test_set(settings, "train_set_list", "synthetic:5:1");
    mt_test_set(settings, "valid_set_list", "synthetic:4:2");
}

static void close_run(void)
{
    mt_run_close(run);
    run = NULL;
}

static void teardown(void)
{
    close_run();
    mt_settings_destroy(settings);
}

static void open_run(mt_purpose purpose, const char *save_dir)
{
    close_run();
    mt_test_set(settings, "save_dir", mt_scratch_path(save_dir));
    mt_assert_ok(mt_run_open(&run, settings, purpose, NULL, NULL, &err), err);
}

static void step(int count)
{
    for (int i = 0; i < count; i++)
        mt_assert_ok(mt_run_step(run, &err), err);
}

static double evaluated_loss(void)
{
    mt_figures figures;
    mt_assert_ok(mt_run_evaluate(run, &figures, &err), err);
    ck_assert_double_eq(mt_figure_value(figures, "samples"), 4);
    ck_assert_double_nan(mt_figure_value(figures, "no such figure"));
    return mt_figure_value(figures, "loss");
}

static mt_status count_prediction(void *count, const mt_prediction *prediction, mt_error *unused)
{
    (void)unused;
    return prediction->sample == (*(int *)count)++ && prediction->slots[0] == 0 ? MT_OK : MT_INTERNAL;
}

static int predictions(void)
{
    int count = 0;
    mt_assert_ok(mt_run_predict(run, count_prediction, &count, &err), err);
    return count;
}

static void assert_same_file(const char *name, const char *other_name)
{
    size_t size = 0, other_size = 0;
    const char *bytes = mt_scratch_read(mt_scratch_path(name), &size);
    const char *other = mt_scratch_read(mt_scratch_path(other_name), &other_size);
    ck_assert_msg(size == other_size && memcmp(bytes, other, size) == 0, "%s differs from %s", name,
                  other_name);
}

static void note_event(void *user, const mt_event *event)
{
    heard *so_far = user;
    if (event->kind == MT_EVENT_NOTICE) {
        so_far->notices += strstr(event->text, "device: ") != NULL;
    } else if (event->kind == MT_EVENT_STEP) {
        so_far->steps++;
        ck_assert_double_eq(mt_figure_value(event->figures, "step"), so_far->steps);
    } else {
        so_far->validations++;
        ck_assert(so_far->steps == 2 * so_far->validations || so_far->steps == STEPS);
        so_far->last_validation_loss = mt_figure_value(event->figures, "loss");
    }
}

START_TEST(steps_count_down_and_every_event_arrives_in_order)
{
    heard so_far = {0};
    mt_test_set(settings, "save_dir", mt_scratch_path("run"));
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_TRAIN, note_event, &so_far, &err), err);
    for (int left = STEPS; left > 0; left--) {
        ck_assert_int_eq(mt_run_steps_left(run), left);
        step(1);
    }
    ck_assert_int_eq(so_far.validations, 3);
    step(1);
    ck_assert_int_eq(mt_run_steps_left(run), 0);
    ck_assert_double_eq(evaluated_loss(), so_far.last_validation_loss);
    ck_assert_int_eq(so_far.notices, 1);
    ck_assert_int_eq(so_far.steps, STEPS);
    ck_assert_int_eq(so_far.validations, 3);
}
END_TEST

START_TEST(evaluating_and_saving_do_not_disturb_training)
{
    open_run(MT_TO_TRAIN, "run");
    step(STEPS);
    open_run(MT_TO_TRAIN, "watched");
    for (int i = 0; i < STEPS; i++) {
        evaluated_loss();
        ck_assert_int_eq(predictions(), 4);
        step(1);
        mt_assert_ok(mt_run_save(run, mt_scratch_path("saved"), &err), err);
    }
    mt_test_set(settings, "init_model_path", mt_scratch_path("run/latest.safetensors"));
    open_run(MT_TO_EVALUATE, "run");
    double latest = evaluated_loss();
    mt_test_set(settings, "init_model_path", mt_scratch_path("saved"));
    open_run(MT_TO_EVALUATE, "run");
    ck_assert_double_eq(evaluated_loss(), latest);
    assert_same_file("watched/latest.safetensors", "run/latest.safetensors");
    assert_same_file("watched/best.safetensors", "run/best.safetensors");
}
END_TEST

START_TEST(weights_saved_within_an_epoch_evaluate_the_same_in_another_run)
{
    open_run(MT_TO_TRAIN, "run");
    double untrained = evaluated_loss();
    step(3);
    mt_assert_ok(mt_run_save(run, mt_scratch_path("saved"), &err), err);
    double trained = evaluated_loss();
    ck_assert_double_gt(fabs(trained - untrained), 1e-3);

    mt_test_set(settings, "init_model_path", mt_scratch_path("saved"));
    open_run(MT_TO_EVALUATE, "unused");
    ck_assert_int_eq(mt_run_steps_left(run), 0);
    ck_assert_double_eq_tol(evaluated_loss(), trained, 1e-6 * trained);
    ck_assert_int_ne(access(mt_scratch_path("unused"), F_OK), 0);
}
END_TEST

START_TEST(saved_weights_bring_their_tokenizer)
{
    mt_test_set(settings, "model", "token_planner");
    mt_test_set(settings, "init_model_path", "");
    mt_test_set(settings, "decoder_depth", "1");
    mt_test_set(settings, "max_action_tokens", "4");
    open_run(MT_TO_TRAIN, "run");
    step(1);
    mt_assert_ok(mt_run_save(run, mt_scratch_path("saved"), &err), err);
    double trained = evaluated_loss();
    mt_test_set(settings, "init_model_path", mt_scratch_path("saved"));
    mt_test_set(settings, "train_set_list", "");
    open_run(MT_TO_EVALUATE, "unused");
    ck_assert_double_eq_tol(evaluated_loss(), trained, 1e-6 * trained);
}
END_TEST

START_TEST(a_run_outlives_its_settings_and_a_failed_save_and_closes_early)
{
    open_run(MT_TO_TRAIN, "run");
    mt_settings_destroy(settings);
    settings = NULL;
    mt_assert_fails(mt_run_save(run, mt_scratch_path("absent/saved"), &err), err, MT_IO_ERROR,
                    "absent/saved");
    step(2);
    ck_assert_int_eq(mt_run_steps_left(run), STEPS - 2);
}
END_TEST

START_TEST(a_stopped_run_can_be_asked_and_goes_on_when_opened_again)
{
    open_run(MT_TO_TRAIN, "whole");
    step(STEPS);
    open_run(MT_TO_TRAIN, "run");
    step(3);
    mt_run_stop(run);
    step(1);
    ck_assert_int_eq(mt_run_steps_left(run), 0);
    double loss = evaluated_loss();
    open_run(MT_TO_TRAIN, "run");
    ck_assert_int_eq(mt_run_steps_done(run), 3);
    ck_assert_double_eq(evaluated_loss(), loss);
    step(STEPS - 3);
    assert_same_file("run/latest.safetensors", "whole/latest.safetensors");
}
END_TEST

START_TEST(a_failed_open_gives_no_run)
{
    mt_test_set(settings, "batch_size", "many");
    mt_assert_fails(mt_run_open(&run, settings, MT_TO_TRAIN, NULL, NULL, &err), err, MT_BAD_INPUT,
                    "batch_size is \"many\"");
    ck_assert_ptr_null(run);
}
END_TEST

START_TEST(evaluating_needs_a_validation_set)
{
    mt_figures figures;
    mt_test_set(settings, "valid_set_list", "");
    open_run(MT_TO_TRAIN, "run");
    mt_assert_fails(mt_run_evaluate(run, &figures, &err), err, MT_BAD_INPUT, "valid_set_list is not set");
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create(DEVICE);
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, steps_count_down_and_every_event_arrives_in_order);
    tcase_add_test(tests, evaluating_and_saving_do_not_disturb_training);
    tcase_add_test(tests, weights_saved_within_an_epoch_evaluate_the_same_in_another_run);
    tcase_add_test(tests, saved_weights_bring_their_tokenizer);
    tcase_add_test(tests, a_run_outlives_its_settings_and_a_failed_save_and_closes_early);
    tcase_add_test(tests, a_stopped_run_can_be_asked_and_goes_on_when_opened_again);
    tcase_add_test(tests, a_failed_open_gives_no_run);
    tcase_add_test(tests, evaluating_needs_a_validation_set);
    Suite *suite = suite_create("api");
    suite_add_tcase(suite, tests);
    return suite;
}
