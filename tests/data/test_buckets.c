/* test_buckets.c - the survey of a data set, and the buckets built from it. */
#include "cuda/backend.h"
#include "data/buckets.h"
#include "runtime/runtime.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#include "toy_data.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static mt_error err;
static toy_data toy;
static mt_survey survey;
static mt_buckets buckets;

static int64_t ten_or_thirty(int64_t index)
{
    return index % 2 ? 10 : 30;
}

static int64_t none(int64_t index)
{
    (void)index;
    return 0;
}

static int64_t rarely_all(int64_t index)
{
    return index % 50 ? 1 : TOY_MOST_ITEMS;
}

static void take_survey(int64_t samples, int64_t (*items_of)(int64_t))
{
    toy_start(&toy, samples);
    toy.items_of = items_of;
    mt_stream_spec stream = toy_stream(&toy);
    mt_assert_ok(mt_survey_stream(&survey, &stream, MT_SURVEY_SAMPLES, &err), err);
}

START_TEST(survey_measures_a_small_set_whole)
{
    take_survey(6, ten_or_thirty);
    ck_assert_int_eq(survey.samples, 6);
    ck_assert_double_eq(survey.mean[toy.items], 20);
    ck_assert_double_eq(survey.deviation[toy.items], 10);
    ck_assert_int_eq(survey.least.of[toy.items], 10);
    ck_assert_int_eq(survey.most.of[toy.items], 30);
}
END_TEST

START_TEST(survey_does_not_scan_a_large_set)
{
    take_survey(1000000, ten_or_thirty);
    ck_assert_int_eq(survey.samples, MT_SURVEY_SAMPLES);
    ck_assert_int_lt(toy_reads, MT_SURVEY_SAMPLES + 20);
}
END_TEST

START_TEST(survey_stops_at_a_bad_sample)
{
    toy_start(&toy, 10);
    toy.bad_from = 4;
    mt_stream_spec stream = toy_stream(&toy);
    mt_assert_fails(mt_survey_stream(&survey, &stream, MT_SURVEY_SAMPLES, &err), err, MT_BAD_INPUT,
                    "sample 4 is bad");
}
END_TEST

static int64_t (*const kinds_of_data[])(int64_t) = {toy_scattered_items, ten_or_thirty, none, rarely_all};

static void assert_sound(int64_t micro_batch)
{
    ck_assert_int_le(buckets.count, MT_MAX_BUCKETS);
    ck_assert_int_ge(buckets.capacities[0].of[MT_SAMPLES], 1);
    for (int b = 1; b < buckets.count; b++) {
        ck_assert(mt_counts_fit(&buckets.capacities[b - 1], &buckets.capacities[b]));
        ck_assert_int_eq(mt_buckets_find(&buckets, &buckets.capacities[b]), b);
    }
    mt_counts largest = mt_layout_largest_sample(&toy.layout);
    ck_assert_int_ge(mt_buckets_find(&buckets, &largest), 0);
    ck_assert_int_ge(mt_buckets_typical(&buckets, &survey, micro_batch), 0);
    mt_counts top = *mt_buckets_top(&buckets);
    ck_assert_int_eq(top.of[MT_SAMPLES], micro_batch);
    top.of[toy.items]++;
    ck_assert_int_eq(mt_buckets_find(&buckets, &top), -1);
}

START_TEST(buckets_rises_and_holds_any_legal_sample)
{
    static const int64_t micro_batches[] = {1, 2, 7, 64, 4096, 1 << 20};
    static const double growths[] = {1.02, 1.1, 2, 4};
    take_survey(200, kinds_of_data[_i]);
    for (int m = 0; m < MT_COUNT(micro_batches); m++) {
        for (int g = 0; g < MT_COUNT(growths); g++) {
            mt_buckets_build(&buckets, &toy.layout, &survey, micro_batches[m], growths[g]);
            assert_sound(micro_batches[m]);
        }
    }
}
END_TEST

START_TEST(without_data_a_batch_of_the_largest_samples_fits)
{
    toy_start(&toy, 0);
    survey = mt_survey_of_largest(&toy.layout);
    mt_buckets_build(&buckets, &toy.layout, &survey, 16, 1.1);
    assert_sound(16);
    ck_assert_int_eq(mt_buckets_top(&buckets)->of[toy.items], 16 * TOY_MOST_ITEMS);
}
END_TEST

/* Of all rows, over batches of samples that the survey did not see. Each batch must fit. */
static double padding_share(int64_t batch_size)
{
    double used = 0;
    double room = 0;
    for (int64_t batch = 0; batch < 200; batch++) {
        mt_counts counts = {{batch_size}};
        for (int64_t i = 0; i < batch_size; i++)
            counts.of[toy.items] += toy.items_of(MT_SURVEY_SAMPLES + batch * batch_size + i);
        int bucket = mt_buckets_find(&buckets, &counts);
        ck_assert_int_ge(bucket, 0);
        used += (double)counts.of[toy.items];
        room += (double)buckets.capacities[bucket].of[toy.items];
    }
    return 1 - used / room;
}

START_TEST(full_batches_get_little_padding)
{
    int64_t micro_batch = 16 << (2 * _i);
    take_survey(MT_SURVEY_SAMPLES, toy_scattered_items);
    mt_buckets_build(&buckets, &toy.layout, &survey, micro_batch, 1.1);
    ck_assert_double_lt(padding_share(micro_batch), 0.08);
}
END_TEST

START_TEST(a_short_batch_does_not_pay_for_a_full_one)
{
    take_survey(MT_SURVEY_SAMPLES, toy_scattered_items);
    mt_buckets_build(&buckets, &toy.layout, &survey, 256, 1.1);
    ck_assert_double_lt(padding_share(20), 0.5);
    ck_assert_double_lt(padding_share(90), 0.5);
}
END_TEST

static const char driving_set[] = "../shared/data/driving/train";

/* Of an epoch's rows, with an element counted as its rows in the model's input. */
static double padding_share_of_epoch(const mt_setup *setup, mt_loader *loader)
{
    const mt_layout *layout = &setup->model_spec.layout;
    mt_counts rows_each = {{0}};
    for (const mt_input *input = layout->inputs; input < layout->inputs + layout->input_count; input++)
        rows_each.of[input->shape.axis] = mt_max(rows_each.of[input->shape.axis], input->shape.tokens);
    double used = 0;
    double room = 0;
    for (bool done = false; !done; mt_loader_give_back(loader)) {
        mt_staged *staged = NULL;
        mt_assert_ok(mt_loader_take(loader, &staged, &err), err);
        for (int s = 0; s < layout->axis_count; s++) {
            used += (double)(rows_each.of[s] * staged->counts.of[s]);
            room += (double)(rows_each.of[s] * setup->buckets.capacities[staged->bucket].of[s]);
        }
        done = staged->ends_epoch;
    }
    return 1 - used / room;
}

START_TEST(the_driving_set_gets_little_padding)
{
    mt_settings *settings = mt_test_settings("models/scene_encoder/mixer-32.json");
    mt_runtime runtime;
    mt_loader *loader = NULL;
    mt_test_set(settings, "train_set_list", mt_source_path(driving_set));
    mt_test_set(settings, "batch_size", "64");
    mt_test_set(settings, "device", "cuda");
    mt_job_options needs = {&mt_builtin_registry, .train_set = MT_REQUIRED, .trains = true,
                            .without_device = true};
    mt_assert_ok(mt_runtime_open(&runtime, settings, &needs, MT_STAGE_PLAN, &err), err);
    mt_loader_spec spec = mt_setup_train_loader(&runtime.setup);
    mt_assert_ok(mt_loader_start(&loader, &spec, NULL, &err), err);
    ck_assert_double_lt(padding_share_of_epoch(&runtime.setup, loader), 0.15);
    mt_loader_destroy(loader);
    mt_runtime_close(&runtime);
    mt_settings_destroy(settings);
}
END_TEST

Suite *mt_test_suite(void)
{
    TCase *tests = tcase_create("buckets");
    tcase_add_test(tests, survey_measures_a_small_set_whole);
    tcase_add_test(tests, survey_does_not_scan_a_large_set);
    tcase_add_test(tests, survey_stops_at_a_bad_sample);
    tcase_add_loop_test(tests, buckets_rises_and_holds_any_legal_sample, 0, MT_COUNT(kinds_of_data));
    tcase_add_test(tests, without_data_a_batch_of_the_largest_samples_fits);
    tcase_add_loop_test(tests, full_batches_get_little_padding, 0, 4);
    tcase_add_test(tests, a_short_batch_does_not_pay_for_a_full_one);
    if (mt_source_has(driving_set))
        tcase_add_test(tests, the_driving_set_gets_little_padding);
    else
        mt_report_skipped(1, "there is no ../shared/data/driving beside the source folder");
    Suite *suite = suite_create("buckets");
    suite_add_tcase(suite, tests);
    return suite;
}
