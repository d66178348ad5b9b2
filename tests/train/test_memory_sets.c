/* test_memory_sets.c - runs on a program's arrays, or on its source, beside runs on the same data as files.
 */
#include "data/memory_cases.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <libdeflate.h>
#include <math.h>
#include <stdio.h>

static mt_error err;
static mt_memory_case data;
static mt_settings *settings;
static mt_run *run;

/* Checksums of all that a run has reported, but for its times, and of what it has predicted. */
static struct results {
    uint32_t figures, values;
    int predictions;
} results;

static void teardown(void)
{
    mt_run_close(run);
    mt_settings_destroy(settings);
    mt_heap_free(&data.heap);
    run = NULL;
    settings = NULL;
}

static void add_figures(mt_figures figures)
{
    for (const mt_figure *f = figures.items; f < figures.items + figures.count; f++)
        if (!strstr(f->name, "_ms") && !strstr(f->name, "_per_s"))
            results.figures = libdeflate_crc32(results.figures, &f->value, sizeof f->value);
}

static void listen(void *user, const mt_event *event)
{
    (void)user;
    add_figures(event->figures);
}

static mt_status receive(void *user, const mt_prediction *p, mt_error *error)
{
    (void)user;
    (void)error;
    add_figures(p->figures);
    results.values = libdeflate_crc32(results.values, p->slots, (size_t)p->elements * sizeof *p->slots);
    results.values = libdeflate_crc32(results.values, p->values,
                                      (size_t)(p->elements * p->rows * p->cols) * sizeof *p->values);
    results.predictions++;
    return MT_OK;
}

static void prepare(mt_set_form form, const char *save_dir)
{
    mt_settings_destroy(settings);
    settings = mt_case_settings(&data, form, save_dir);
}

static mt_status open_run(mt_purpose purpose)
{
    mt_run_close(run);
    run = NULL;
    results = (struct results){0};
    return mt_run_open(&run, settings, purpose, listen, NULL, &err);
}

static mt_status train(void)
{
    MT_TRY(open_run(MT_TO_TRAIN));
    while (mt_run_steps_left(run) > 0)
        MT_TRY(mt_run_step(run, &err));
    return MT_OK;
}

static struct results predict(void)
{
    mt_assert_ok(open_run(MT_TO_PREDICT), err);
    mt_assert_ok(mt_run_predict(run, receive, NULL, &err), err);
    return results;
}

static double evaluate(const char *figure)
{
    mt_figures figures;
    mt_assert_ok(mt_run_evaluate(run, &figures, &err), err);
    add_figures(figures);
    return mt_figure_value(figures, figure);
}

static void assert_same_checkpoint(const char *folder, const char *other)
{
    const char *bytes[2];
    size_t sizes[2];
    for (int i = 0; i < 2; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s/latest.safetensors", i ? other : folder);
        bytes[i] = mt_scratch_read(mt_scratch_path(name), &sizes[i]);
    }
    ck_assert_msg(sizes[0] == sizes[1] && memcmp(bytes[0], bytes[1], sizes[0]) == 0,
                  "the checkpoints of %s and %s differ", folder, other);
}

static void assert_all_forms_agree(const char *const *more)
{
    static const char *const folders[] = {"files", "arrays", "source"};
    struct results of_files = {0};
    for (mt_set_form form = MT_AS_FILES; form <= MT_AS_SOURCE; form++) {
        prepare(form, folders[form]);
        mt_test_set_pairs(settings, more);
        mt_assert_ok(train(), err);
        ck_assert(evaluate("loss") > 0);
        mt_assert_ok(mt_run_predict(run, receive, NULL, &err), err);
        of_files = form == MT_AS_FILES ? results : of_files;
        ck_assert_int_ge(results.predictions, 3);
        ck_assert_mem_eq(&results, &of_files, sizeof results);
        assert_same_checkpoint(folders[form], "files");
    }
}

START_TEST(memory_gives_the_bits_of_files)
{
    mt_case_make(&data, (mt_case_id)_i);
    assert_all_forms_agree((const char *[]){NULL});
}
END_TEST

static const mt_case_id formats[] = {MT_ENCODER_CASE, MT_CLIP_CASE, MT_TRACK_CASE};

START_TEST(a_subsample_is_that_of_files)
{
    mt_case_make(&data, formats[_i]);
    assert_all_forms_agree((const char *[]){"train_subsample_step", "2", NULL});
}
END_TEST

START_TEST(a_run_resumes_from_any_form_and_notices_other_data)
{
    static const char *const changed[] = {"ego_current_state", "clips", "y"};
    mt_case_make(&data, formats[_i]);
    prepare(MT_AS_FILES, "whole");
    mt_assert_ok(train(), err);
    prepare(MT_AS_ARRAYS, "parts");
    mt_assert_ok(open_run(MT_TO_TRAIN), err);
    mt_assert_ok(mt_run_step(run, &err), err);
    mt_run_stop(run);
    mt_assert_ok(mt_run_step(run, &err), err);

    float *value = (float *)mt_case_values(&data, changed[_i]) + 5;
    const float original = *value;
    mt_run_close(run);
    run = NULL;
    *value = 0.4375F;
    for (mt_set_form form = MT_AS_ARRAYS; form <= MT_AS_SOURCE; form++) {
        prepare(form, "parts");
        mt_assert_fails(open_run(MT_TO_TRAIN), err, MT_BAD_INPUT, "would not go on as it began");
    }
    *value = original;
    mt_assert_ok(open_run(MT_TO_TRAIN), err);
    ck_assert(mt_run_steps_done(run) > 0 && mt_run_steps_left(run) > 0);
    mt_assert_ok(train(), err);
    assert_same_checkpoint("parts", "whole");
}
END_TEST

/* Only the first 64 validation samples are read at start-up. */
START_TEST(a_resumed_run_notices_stacked_scenes_that_it_does_not_read)
{
    enum { MANY = 70 };
    mt_arrays few;
    mt_case_make(&data, MT_ENCODER_CASE);
    prepare(MT_AS_ARRAYS, "run");
    mt_arrays_copy(&few, &data.arrays);
    for (const struct mt_array_entry *e = few.entries; e < few.entries + few.count; e++) {
        const mt_array scene = mt_array_item(&e->array, 1);
        mt_dims dims = e->array.dims;
        dims.size[0] = MANY;
        char *values = mt_case_add(&data, e->name, e->shown.type, dims);
        for (int i = 0; i < MANY; i++)
            memcpy(values + i * mt_array_bytes(&scene), scene.data, (size_t)mt_array_bytes(&scene));
    }
    mt_case_hand_over(&data, MT_AS_ARRAYS, settings, "valid_set_list");
    mt_test_set(settings, "max_steps", "1");
    mt_assert_ok(train(), err);
    mt_assert_ok(open_run(MT_TO_TRAIN), err);
    mt_run_close(run);
    run = NULL;
    ((float *)mt_case_values(&data, "ego_agent_past"))[MANY * 31 * 3 - 5] += 1;
    mt_assert_fails(open_run(MT_TO_TRAIN), err, MT_BAD_INPUT, "valid_set_list is {");
}
END_TEST

START_TEST(a_sample_that_is_not_finite_is_named_or_skipped)
{
    const bool is_scene = _i < 2;
    mt_case_make(&data, is_scene ? MT_ENCODER_CASE : MT_CLIP_CASE);
    ((float *)mt_case_values(&data, is_scene ? "goal_pose" : "clips"))[is_scene ? 2 * 3 + 1 : 2 * 48] = NAN;
    prepare(_i % 2 ? MT_AS_SOURCE : MT_AS_ARRAYS, "run");
    mt_assert_fails(train(), err, MT_BAD_INPUT,
                    is_scene ? "sample 2: goal_pose[1] is nan" : "clips[2]: patch 0");
    mt_test_set(settings, "skip_bad_samples", "true");
    mt_assert_ok(train(), err);
    ck_assert_ptr_nonnull(strstr(mt_scratch_read(mt_scratch_path("run/skipped_samples.tsv"), NULL),
                                 is_scene ? "sample 2" : "clips[2]"));
    ck_assert_int_eq(predict().predictions, data.count - 1);
}
END_TEST

/* Gives the status in `user` for sample 0, without a message if that is MT_IO_ERROR. */
static mt_status failing_source(void *user, int64_t index, mt_arrays *sample, mt_error *error)
{
    const mt_status status = *(const mt_status *)user;
    if (index > 0)
        return mt_case_source(&data, index, sample, error);
    if (status != MT_IO_ERROR)
        strcpy(error->message, "out of reach");
    return status;
}

START_TEST(only_bad_input_from_a_source_is_skipped)
{
    static mt_status bad_input = MT_BAD_INPUT, io_error = MT_IO_ERROR;
    mt_case_make(&data, (const mt_case_id[]){MT_TOKEN_CASE, MT_IMAGE_CASE}[_i]);
    prepare(MT_AS_ARRAYS, "run");
    mt_assert_ok(
        mt_settings_set_source(settings, "train_set_list", data.count, failing_source, &bad_input, &err),
        err);
    mt_assert_fails(train(), err, MT_BAD_INPUT, _i ? "images[0]: out of reach" : "sample 0: out of reach");
    mt_test_set(settings, "skip_bad_samples", "true");
    mt_assert_ok(train(), err);
    mt_test_set(settings, "save_dir", mt_scratch_path("other"));
    mt_assert_ok(
        mt_settings_set_source(settings, "train_set_list", data.count, failing_source, &io_error, &err), err);
    mt_assert_fails(train(), err, MT_IO_ERROR, "sample 0: the source failed, and gave no message");
}
END_TEST

/* Sample 1 has a row fewer than the others, and sample 2 an array more. */
static mt_status uneven_source(void *user, int64_t index, mt_arrays *sample, mt_error *error)
{
    static const uint8_t frames = 1;
    MT_TRY(mt_case_source(&data, index, sample, error));
    if (index != *(const int *)user)
        return MT_OK;
    return index == 1 ? mt_arrays_set(sample, "images", MT_TYPE_UINT8, 3, (int64_t[]){3, 6, 3},
                                      mt_case_values(&data, "images"), error)
                      : mt_arrays_set(sample, "lengths", MT_TYPE_UINT8, 0, NULL, &frames, error);
}

START_TEST(a_sources_images_must_be_alike)
{
    static int odd_one;
    odd_one = _i;
    mt_case_make(&data, MT_IMAGE_CASE);
    prepare(MT_AS_ARRAYS, "run");
    mt_assert_ok(
        mt_settings_set_source(settings, "train_set_list", data.count, uneven_source, &odd_one, &err), err);
    mt_assert_fails(train(), err, MT_BAD_INPUT,
                    _i == 1 ? "images[1]: images has shape [3, 6, 3], but [4, 6, 3] in the first sample"
                            : "images[2]: at start-up its source failed, or gave other arrays");
}
END_TEST

START_TEST(scenes_without_futures_are_only_predicted_for)
{
    mt_case_make(&data, (mt_case_id)_i);
    prepare(MT_AS_ARRAYS, "run");
    mt_assert_ok(train(), err);
    const struct results with_futures = predict();
    ck_assert(evaluate("ade") > 0);
    mt_arrays_remove(&data.arrays, "ego_agent_future");
    mt_arrays_remove(&data.arrays, "neighbor_agents_future");
    for (mt_set_form form = MT_AS_ARRAYS; form <= MT_AS_SOURCE; form++) {
        prepare(form, "run");
        ck_assert_uint_eq(predict().values, with_futures.values);
        ck_assert(isnan(evaluate("ade")) && isnan(evaluate("loss")) &&
                  isnan(evaluate("constant_velocity_ade")));
        mt_assert_fails(open_run(MT_TO_EVALUATE), err, MT_BAD_INPUT,
                        "without its future, which only prediction");
        mt_test_set(settings, "save_dir", mt_scratch_path("new"));
        mt_assert_fails(open_run(MT_TO_TRAIN), err, MT_BAD_INPUT, "there is no array ego_agent_future");
    }
}
END_TEST

START_TEST(a_split_is_taken_from_memory)
{
    mt_case_make(&data, MT_IMAGE_CASE);
    const mt_named_array images = *mt_arrays_find(&data.arrays, "images");
    const int64_t *labels = mt_case_values(&data, "labels");
    mt_arrays_clear(&data.arrays);
    for (int64_t test = 0, first = 0, count = 5; test < 2; test++, first += count, count = 3) {
        mt_assert_ok(mt_arrays_set(&data.arrays, test ? "x_test" : "x_train", images.type, 4,
                                   (int64_t[]){count, 4, 6, 3}, (const char *)images.data + first * 72, &err),
                     err);
        mt_assert_ok(mt_arrays_set(&data.arrays, test ? "y_test" : "y_train", MT_TYPE_INT64, 1, &count,
                                   labels + first, &err),
                     err);
    }
    prepare(MT_AS_ARRAYS, "run");
    mt_assert_ok(train(), err);
    ck_assert_int_eq(predict().predictions, 3);
    mt_test_set(settings, "split", "train");
    ck_assert_int_eq(predict().predictions, 5);
    mt_test_set(settings, "split", "valid");
    mt_assert_fails(open_run(MT_TO_PREDICT), err, MT_BAD_INPUT, "has no valid split");
}
END_TEST

START_TEST(args_json_explains_a_set_in_memory_and_takes_files_over_it)
{
    mt_case_make(&data, MT_ENCODER_CASE);
    prepare(MT_AS_SOURCE, "run");
    mt_assert_ok(train(), err);
    const struct results from_memory = predict();
    mt_assert_ok(mt_settings_load(settings, mt_scratch_path("run/args.json"), &err), err);
    mt_assert_fails(
        open_run(MT_TO_EVALUATE), err, MT_BAD_INPUT,
        "args.json has it as <in memory>: a program handed these samples over, and no file holds them. "
        "Give files as --valid_set_list PATH");
    mt_test_set(settings, "valid_set_list", data.path);
    ck_assert_uint_eq(predict().values, from_memory.values);
    mt_test_set(settings, "split", "valid");
    mt_case_hand_over(&data, MT_AS_ARRAYS, settings, "valid_set_list");
    ck_assert_uint_eq(predict().values, from_memory.values);
    mt_test_set(settings, "valid_set_list", "missing");
    mt_assert_fails(open_run(MT_TO_PREDICT), err, MT_BAD_INPUT, "missing: No such file");
}
END_TEST

START_TEST(wrong_arguments_are_refused_at_once)
{
    mt_case_make(&data, MT_TRACK_CASE);
    settings = mt_test_settings(NULL);
    mt_assert_fails(mt_settings_set_arrays(settings, "save_dir", &data.arrays, &err), err, MT_BAD_INPUT,
                    "\"save_dir\" is no data set");
    mt_assert_fails(mt_settings_set_arrays(settings, "train_set_list", NULL, &err), err, MT_BAD_INPUT,
                    "is NULL");
    mt_assert_fails(mt_settings_set_source(settings, "train_set_list", 0, mt_case_source, NULL, &err), err,
                    MT_BAD_INPUT, "has 0 samples; expected 1 to");
    mt_assert_fails(mt_settings_set_source(settings, "train_set_list", 1, NULL, NULL, &err), err,
                    MT_BAD_INPUT, "is NULL");
}
END_TEST

START_TEST(arrays_for_another_model_get_its_name)
{
    mt_case_make(&data, _i ? MT_TRACK_CASE : MT_IMAGE_CASE);
    settings = mt_test_settings(NULL);
    mt_test_set(settings, "save_dir", mt_scratch_path("run"));
    if (!_i) /* large enough for the default patches */
        mt_case_add(&data, "images", MT_TYPE_UINT8, (mt_dims){3, {data.count, 32, 32}});
    mt_case_hand_over(&data, MT_AS_ARRAYS, settings, "train_set_list");
    mt_assert_fails(open_run(MT_TO_TRAIN), err, MT_BAD_INPUT,
                    _i ? "For arrays of this kind, give --model scene_encoder --data_format tracks"
                       : "For arrays of this kind, give --model patch_mixer");
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("sets in memory");
    TCase *tests = tcase_create("runs");
    tcase_add_checked_fixture(tests, NULL, teardown);
    tcase_add_loop_test(tests, memory_gives_the_bits_of_files, 0, MT_MEMORY_CASES);
    tcase_add_loop_test(tests, a_subsample_is_that_of_files, 0, MT_COUNT(formats));
    tcase_add_loop_test(tests, a_run_resumes_from_any_form_and_notices_other_data, 0, MT_COUNT(formats));
    tcase_add_test(tests, a_resumed_run_notices_stacked_scenes_that_it_does_not_read);
    tcase_add_loop_test(tests, a_sample_that_is_not_finite_is_named_or_skipped, 0, 4);
    tcase_add_loop_test(tests, only_bad_input_from_a_source_is_skipped, 0, 2);
    tcase_add_loop_test(tests, a_sources_images_must_be_alike, 1, 3);
    tcase_add_loop_test(tests, scenes_without_futures_are_only_predicted_for, 0, MT_IMAGE_CASE);
    tcase_add_test(tests, a_split_is_taken_from_memory);
    tcase_add_test(tests, args_json_explains_a_set_in_memory_and_takes_files_over_it);
    tcase_add_test(tests, wrong_arguments_are_refused_at_once);
    tcase_add_loop_test(tests, arrays_for_another_model_get_its_name, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
