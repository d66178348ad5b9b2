/* test_predictor.c - a predictor gives the bits of mt_run_predict, whose program has its loss and whose
 * batches are padded; and once open it neither allocates nor touches a file. */
#include "data/memory_cases.h"
#include "predict/predictor.h"
#include "support/allocations.h"
#include "support/file_calls.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"
#include "train/run.h"

#if WITH_STAND_IN
#include "gpusim/gpusim.h"
#endif

#include <pthread.h>

enum { SCENES = 3, MOST_ELEMENTS = 64, MOST_VALUES = 1 << 15 };

/* The predictions for all of a case's samples, one after another. */
typedef struct results {
    int64_t elements, count;
    int32_t slots[MOST_ELEMENTS];
    int64_t samples[MOST_ELEMENTS];
    double values[MOST_VALUES];
} results;

static mt_memory_case c;
static mt_settings *trained_with; /* their valid_set_list is the case's files */
static const char *folder;        /* of that run */
static results wanted, got;
static mt_error err;

static void tear_down(void)
{
    mt_settings_destroy(trained_with);
    mt_heap_free(&c.heap);
}

/* `more` is further keys and values, or NULL. With no validation, the best weights are the latest. */
static void train(mt_case_id id, const char *const *more)
{
    mt_run *run = NULL;
    mt_case_make(&c, id);
    folder = mt_scratch_path("run");
    trained_with = mt_case_settings(&c, MT_AS_FILES, "run");
    mt_test_set_pairs(trained_with, (const char *[]){"valid_set_list", "", "warm_up_epoch", "0",
                                                     "learning_rate", "0.01", NULL});
    if (more)
        mt_test_set_pairs(trained_with, more);
    mt_assert_ok(mt_run_open(&run, trained_with, MT_TO_TRAIN, NULL, NULL, &err), err);
    while (mt_run_steps_left(run) > 0)
        mt_assert_ok(mt_run_step(run, &err), err);
    mt_assert_ok(mt_run_save(run, mt_scratch_path("weights.safetensors"), &err), err);
    mt_run_close(run);
    mt_test_set(trained_with, "valid_set_list", c.path);
}

/* With one sampled future, that is kept in place of the prediction; so it is in predict_all. */
static mt_status keep(void *user, const mt_prediction *p, mt_error *error)
{
    (void)error;
    results *r = user;
    for (int64_t e = 0; e < p->elements; e++) {
        r->slots[r->elements] = p->slots[e];
        r->samples[r->elements++] = p->sample;
    }
    for (int64_t i = 0; i < p->elements * p->rows * p->cols; i++)
        r->values[r->count++] = p->precise ? p->precise[i] : p->draws > 0 ? p->sampled[i] : p->values[i];
    return MT_OK;
}

static mt_run *open_run(void)
{
    mt_run *run = NULL;
    mt_assert_ok(mt_run_open(&run, trained_with, MT_TO_PREDICT, NULL, NULL, &err), err);
    return run;
}

static void prepare(mt_case_id id, const char *const *more)
{
    train(id, more);
    mt_run *run = open_run();
    wanted.elements = wanted.count = 0;
    mt_assert_ok(mt_run_predict(run, keep, &wanted, &err), err);
    mt_run_close(run);
}

static mt_status try_to_open(mt_predictor **out, const char *path, int64_t batch, const char *const *pairs)
{
    mt_settings *settings = mt_test_settings(NULL);
    mt_test_set_pairs(settings, (const char *[]){"device", "cpu", "num_threads", "2", NULL});
    if (pairs)
        mt_test_set_pairs(settings, pairs);
    const mt_status status = mt_predictor_open(out, path, batch, settings, NULL, NULL, &err);
    mt_settings_destroy(settings);
    return status;
}

static mt_predictor *open_predictor(const char *path, int64_t batch, const char *const *pairs)
{
    mt_predictor *p = NULL;
    mt_assert_ok(try_to_open(&p, path, batch, pairs), err);
    return p;
}

/* Check's assertions allocate, so this makes none. */
static mt_status predict_all(mt_predictor *p, const mt_arrays *inputs, results *r, mt_error *error)
{
    const mt_arrays *out = NULL;
    r->elements = r->count = 0;
    for (int64_t first = 0, total = 1; first < total; first += mt_arrays_find(out, "name")->shape[0]) {
        MT_TRY(mt_predictor_run_from(p, inputs, first, &out, &total, error));
        const mt_named_array *sampled = mt_arrays_find(out, "sampled_poses");
        const mt_named_array *values = sampled ? sampled : mt_arrays_at(out, 0);
        for (int64_t e = 0; e < values->shape[0]; e++) {
            r->slots[r->elements] = ((const int32_t *)mt_arrays_find(out, "slot")->data)[e];
            r->samples[r->elements++] = ((const int64_t *)mt_arrays_find(out, "sample")->data)[e];
        }
        for (int64_t i = 0; i < mt_dims_count(&mt_arrays_numbers(out, values->name)->dims); i++)
            r->values[r->count++] = values->type == MT_TYPE_FLOAT64 ? ((const double *)values->data)[i]
                                                                    : ((const float *)values->data)[i];
    }
    return MT_OK;
}

/* `tolerance` is a share of the largest value. */
static void assert_as_wanted(const results *r, double tolerance)
{
    double largest = 0;
    int64_t close = 0;
    ck_assert_int_eq(r->elements, wanted.elements);
    ck_assert_int_eq(r->count, wanted.count);
    ck_assert_mem_eq(r->slots, wanted.slots, (size_t)r->elements * sizeof *r->slots);
    ck_assert_mem_eq(r->samples, wanted.samples, (size_t)r->elements * sizeof *r->samples);
    for (int64_t i = 0; i < r->count; i++)
        largest = fmax(largest, fabs(wanted.values[i]));
    for (int64_t i = 0; i < r->count; i++)
        close += fabs(r->values[i] - wanted.values[i]) <= tolerance * largest;
    ck_assert_double_gt(largest, 0);
    ck_assert_int_eq(close, r->count);
}

static int64_t allocations_and_file_calls(void)
{
    const mt_allocations a = mt_allocations_so_far();
    return a.mallocs + a.mappings + mt_file_calls_so_far();
}

static void assert_quietly_predicts(mt_predictor *p, const mt_arrays *inputs, double tolerance)
{
    const int64_t before = allocations_and_file_calls();
    const mt_status status = predict_all(p, inputs, &got, &err);
    const int64_t after = allocations_and_file_calls();
    mt_assert_ok(status, err);
    ck_assert_int_eq(after - before, 0);
    assert_as_wanted(&got, tolerance);
}

START_TEST(any_split_gives_the_bits_of_a_run_with_or_without_targets)
{
    static mt_arrays unknown;
    prepare(_i, NULL);
    mt_arrays_copy(&unknown, &c.arrays);
    mt_arrays_remove(&unknown, "ego_agent_future");
    mt_arrays_remove(&unknown, "neighbor_agents_future");
    mt_arrays_remove(&unknown, "labels");
    if (c.id == MT_SEQUENCE_CASE)
        mt_arrays_remove(&unknown, "y");
    const char *paths[] = {folder, mt_scratch_path("run/latest.safetensors"), folder};
    for (int batch = 1; batch <= MT_COUNT(paths); batch++) {
        const char *const split[] = {"micro_batch_size", "2", "with_tokens", "true", NULL};
        mt_predictor *p = open_predictor(paths[batch - 1], batch, batch > 2 ? split : NULL);
        assert_quietly_predicts(p, &c.arrays, 0);
        assert_quietly_predicts(p, &unknown, 0);
        mt_predictor_close(p);
    }
}
END_TEST

START_TEST(a_file_of_weights_needs_only_the_models_keys)
{
    prepare(_i, NULL);
    mt_predictor *p = NULL;
    mt_assert_ok(
        mt_predictor_open(&p, mt_scratch_path("weights.safetensors"), 2, trained_with, NULL, NULL, &err),
        err);
    assert_quietly_predicts(p, &c.arrays, 0);
    mt_predictor_close(p);
}
END_TEST

START_TEST(a_checkpoint_gives_its_precision_and_its_ema)
{
    prepare(MT_ENCODER_CASE,
            (const char *[]){"use_amp", "false", "use_ema", "true", "use_ema_weights", "true", NULL});
    mt_predictor *p = open_predictor(folder, 1, (const char *[]){"use_ema_weights", "true", NULL});
    assert_quietly_predicts(p, &c.arrays, 0);
    mt_predictor_close(p);
}
END_TEST

START_TEST(a_folder_gives_the_keys_that_its_checkpoints_lack)
{
    prepare(MT_TRACK_CASE, (const char *[]){"track_predict", "latest", NULL});
    ck_assert_int_eq(wanted.elements, 3); /* one for each walker */
    mt_predictor *p = open_predictor(folder, 2, NULL);
    assert_quietly_predicts(p, &c.arrays, 0);
    mt_predictor_close(p);
}
END_TEST

START_TEST(sampled_futures_follow_from_the_runs_seed_and_the_samples_number)
{
    prepare(MT_PLANNER_CASE, (const char *[]){"num_samples", "1", "seed", "9", NULL});
    mt_predictor *p = open_predictor(folder, 2, NULL);
    assert_quietly_predicts(p, &c.arrays, 0);
    mt_assert_ok(mt_predictor_set_first_number(p, INT32_MAX, &err), err);
    mt_assert_fails(mt_predictor_set_first_number(p, -1, &err), err, MT_BAD_INPUT, "first_number is -1");
    mt_assert_ok(predict_all(p, &c.arrays, &got, &err), err);
    ck_assert_mem_eq(got.samples, wanted.samples, (size_t)wanted.elements * sizeof *got.samples);
    ck_assert_mem_ne(got.values, wanted.values, (size_t)wanted.count * sizeof *got.values);
    mt_assert_ok(mt_predictor_set_first_number(p, 0, &err), err);
    assert_quietly_predicts(p, &c.arrays, 0);
    mt_predictor_close(p);
}
END_TEST

static int count_nodes(const mt_graph *graph, mt_op_id op)
{
    int count = 0;
    for (int n = 0; n < graph->node_count; n++)
        count += graph->nodes[n].op == op;
    return count;
}

START_TEST(the_plan_has_no_loss_and_no_optimiser)
{
    train(MT_PLANNER_CASE, NULL);
    mt_run *run = open_run();
    mt_predictor *p = open_predictor(folder, SCENES, NULL);
    const mt_setup *setup = mt_predictor_setup(p);
    const mt_graph *whole = &run->setup->graphs[run->setup->forward_program];
    ck_assert_int_eq(setup->program_count, 1);
    ck_assert_int_eq(setup->plan.report, setup->plan.gradients); /* the moments and the EMA lie between */
    ck_assert_int_eq(count_nodes(setup->graphs, MT_OP_WEIGHTED_SUM), 0);
    /* The encoder's one block, and two attentions in each pass of the denoiser. */
    ck_assert_int_eq(count_nodes(whole, MT_OP_ATTENTION), 1 + 2 * 12);
    ck_assert_int_eq(count_nodes(setup->graphs, MT_OP_ATTENTION), 1 + 2 * 11);
    mt_predictor_close(p);
    mt_run_close(run);
}
END_TEST

static void assert_quietly_refused(mt_predictor *p, const mt_arrays *inputs, int64_t first, const char *words)
{
    const mt_arrays *out = NULL;
    int64_t total = 0;
    const int64_t before = allocations_and_file_calls();
    const mt_status status = first == 0 ? mt_predictor_run(p, inputs, &out, &err)
                                        : mt_predictor_run_from(p, inputs, first, &out, &total, &err);
    const int64_t after = allocations_and_file_calls();
    mt_assert_fails(status, err, MT_BAD_INPUT, words);
    ck_assert_int_eq(after - before, 0);
}

/* Returns the x of a sample's goal. */
static float *goal_of(int64_t sample)
{
    return (float *)mt_case_values(&c, "goal_pose") + 3 * sample;
}

START_TEST(bad_inputs_leave_it_usable)
{
    static mt_arrays bad;
    prepare(MT_PLANNER_CASE, NULL);
    mt_predictor *p = open_predictor(folder, 2, (const char *[]){"micro_batch_size", "1", NULL});
    assert_quietly_refused(p, NULL, 0, "the inputs are NULL");
    assert_quietly_refused(p, &bad, 0, "ego_agent_past");
    assert_quietly_refused(p, &c.arrays, 0, "hold 3 samples, but largest_batch is 2");
    assert_quietly_refused(p, &c.arrays, SCENES, "first is 3, but the inputs hold 3 samples");
    assert_quietly_refused(p, &c.arrays, -1, "first is -1");
    mt_arrays_copy(&bad, &c.arrays);
    mt_arrays_remove(&bad, "polygons");
    assert_quietly_refused(p, &bad, 0, "polygons");
    mt_assert_ok(
        mt_arrays_set(&bad, "polygons", MT_TYPE_FLOAT32, 2, (int64_t[]){SCENES, 3}, goal_of(0), &err), err);
    assert_quietly_refused(p, &bad, 0, "polygons");
    assert_quietly_predicts(p, &c.arrays, 0);

    const float goal = *goal_of(2);
    *goal_of(2) = NAN; /* in the call's second micro-batch */
    assert_quietly_refused(p, &c.arrays, 1, "sample 2: goal_pose");
    *goal_of(2) = goal;
    assert_quietly_predicts(p, &c.arrays, 0);
    mt_predictor_close(p);
}
END_TEST

static void count_skips(void *count, const mt_event *event)
{
    *(int *)count += strstr(event->text, "skipping sample 0: goal_pose") != NULL;
}

START_TEST(a_skipped_sample_has_no_elements_and_no_figures)
{
    const mt_arrays *out = NULL;
    mt_predictor *p = NULL;
    int skips = 0;
    train(MT_PLANNER_CASE, (const char *[]){"skip_bad_samples", "true", "micro_batch_size", "1", NULL});
    mt_assert_ok(mt_predictor_open(&p, folder, SCENES, trained_with, count_skips, &skips, &err), err);
    *goal_of(0) = NAN;
    mt_assert_ok(mt_predictor_run(p, &c.arrays, &out, &err), err);
    const double *turns = mt_arrays_find(out, "turn_indicator")->data;
    ck_assert(isnan(turns[0]) && turns[1] >= 0 && turns[2] >= 0);
    ck_assert_int_eq(*(const int64_t *)mt_arrays_find(out, "sample")->data, 1);
    ck_assert_int_eq(mt_arrays_find(out, "name")->shape[0], SCENES);
    ck_assert_int_eq(skips, 1);
    mt_predictor_close(p);
}
END_TEST

START_TEST(what_cannot_be_opened_says_why)
{
    mt_predictor *p = NULL;
    train(MT_ENCODER_CASE, NULL);
    mt_assert_fails(try_to_open(&p, folder, 0, NULL), err, MT_BAD_INPUT, "largest_batch is 0");
    mt_assert_fails(try_to_open(&p, NULL, 1, NULL), err, MT_BAD_INPUT, "the path is empty");
    mt_assert_fails(try_to_open(&p, mt_scratch_path("none"), 1, NULL), err, MT_BAD_INPUT, "none");
    mt_assert_fails(try_to_open(&p, mt_scratch_folder(), 1, NULL), err, MT_BAD_INPUT,
                    "holds no best.safetensors");
    mt_assert_fails(try_to_open(&p, folder, 1, (const char *[]){"model", "diffusion_planner", NULL}), err,
                    MT_BAD_INPUT, "holds the weights of a scene_encoder: leave model out");
    mt_assert_fails(try_to_open(&p, folder, 1, (const char *[]){"with_token", "true", NULL}), err,
                    MT_BAD_INPUT, "with_tokens");
    ck_assert_ptr_null(p);
}
END_TEST

START_TEST(larger_clips_than_in_training_need_their_size_in_the_settings)
{
    train(MT_CLIP_CASE, NULL);
    mt_arrays_clear(&c.arrays);
    float *pixels = mt_case_add(&c, "clips", MT_TYPE_FLOAT32, (mt_dims){5, {1, 3, 6, 4, 1}});
    for (int i = 0; i < 3 * 6 * 4; i++)
        pixels[i] = (float)(i + 8) / 80;
    mt_predictor *p = open_predictor(folder, 1, NULL);
    assert_quietly_refused(p, &c.arrays, 0, "image_height");
    mt_predictor_close(p);
    p = open_predictor(folder, 1, (const char *[]){"image_height", "6", "with_tokens", "true", NULL});
    const mt_arrays *out = NULL;
    mt_assert_ok(mt_predictor_run(p, &c.arrays, &out, &err), err);
    ck_assert_int_eq(mt_arrays_find(out, "token_slot")->shape[0], 18);
    ck_assert_int_eq(((const int32_t *)mt_arrays_find(out, "token_slot")->data)[17], 17);
    mt_predictor_close(p);
}
END_TEST

typedef struct worker {
    pthread_t thread;
    results results;
    mt_error err;
    mt_status status;
} worker;

static void *open_and_predict(void *argument)
{
    worker *w = argument;
    mt_predictor *p = NULL;
    w->status = mt_predictor_open(&p, folder, 2, trained_with, NULL, NULL, &w->err);
    for (int i = 0; i < 3 && w->status == MT_OK; i++)
        w->status = predict_all(p, &c.arrays, &w->results, &w->err);
    mt_predictor_close(p);
    return NULL;
}

/* The threads share their settings and their inputs. The stage brief_threads runs this under TSan. */
START_TEST(two_predictors_work_on_two_threads)
{
    static worker workers[2];
    prepare(_i, NULL);
    mt_test_set(trained_with, "num_threads", "2");
    for (worker *w = workers; w < workers + 2; w++)
        ck_assert_int_eq(pthread_create(&w->thread, NULL, open_and_predict, w), 0);
    for (worker *w = workers; w < workers + 2; w++)
        pthread_join(w->thread, NULL);
    for (const worker *w = workers; w < workers + 2; w++) {
        mt_assert_ok(w->status, w->err);
        assert_as_wanted(&w->results, 0);
    }
}
END_TEST

START_TEST(buckets_without_a_survey_hold_anything_with_little_padding)
{
    static const int64_t batches[] = {1, 5, 64, 1000, 1 << 20};
    static mt_layout layout;
    static mt_buckets buckets;
    mt_layout_start(&layout);
    const int axis = mt_layout_axis(&layout, "points", 100);
    mt_buckets_for_any(&buckets, &layout, batches[_i], false);
    ck_assert_int_eq(mt_buckets_top(&buckets)->of[MT_SAMPLES], batches[_i]);
    ck_assert_int_eq(mt_buckets_top(&buckets)->of[axis], 100 * batches[_i]);
    for (int64_t samples = batches[_i]; samples >= mt_max(8, batches[_i] / 1000); samples = samples * 3 / 4) {
        for (int64_t points = 50; points <= 100; points += 10) {
            mt_counts counts = {{samples}};
            counts.of[axis] = samples * points;
            const mt_counts *bucket = &buckets.capacities[mt_buckets_find(&buckets, &counts)];
            ck_assert_int_lt(bucket->of[MT_SAMPLES], 2 * samples);
            ck_assert_int_lt(2 * bucket->of[axis], 3 * counts.of[axis]);
        }
    }
}
END_TEST

#if WITH_STAND_IN
START_TEST(on_a_gpu_a_call_is_one_launch_with_the_results_of_the_cpu)
{
    prepare(_i, (const char *[]){"use_amp", "false", NULL});
    mt_predictor *p =
        open_predictor(folder, 2, (const char *[]){"device", "cuda", "with_tokens", "true", NULL});
    const gpusim_counters before = gpusim_read_counters();
    assert_quietly_predicts(p, &c.arrays, 1e-4);
    const gpusim_counters after = gpusim_read_counters();
    ck_assert_int_eq(after.graph_launches - before.graph_launches, got.samples[got.elements - 1] / 2 + 1);
    ck_assert_int_eq(after.direct_launches, before.direct_launches);
    ck_assert_int_eq(after.blocking_copies, before.blocking_copies);
    ck_assert_int_eq(after.device_allocations + after.pinned_allocations,
                     before.device_allocations + before.pinned_allocations);
    ck_assert_int_eq(after.faults, 0);
    mt_predictor_close(p);
    ck_assert_int_eq(gpusim_live_objects(), 0);
}
END_TEST

static void *predict_and_close(void *predictor)
{
    static mt_status status;
    status = predict_all(predictor, &c.arrays, &got, &err);
    mt_predictor_close(predictor);
    return &status;
}

/* A new thread starts on card 0, which must get no context. The launcher's variable concerns only `trainer`.
 */
START_TEST(a_predictor_keeps_to_its_card_beside_another_and_in_any_thread)
{
    mt_predictor *on_card[3];
    pthread_t thread;
    void *status = NULL;
    prepare(0, (const char *[]){"use_amp", "false", "use_fusion", "false", NULL});
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("OMPI_COMM_WORLD_SIZE", "4", 1);
    gpusim_settings()->cards = 3;
    on_card[1] = open_predictor(folder, 2, (const char *[]){"device", "cuda", "device_index", "1", NULL});
    on_card[2] = open_predictor(folder, 2, (const char *[]){"device", "cuda", "device_index", "2", NULL});
    assert_quietly_predicts(on_card[1], &c.arrays, 1e-4);
    mt_predictor_close(on_card[2]);
    ck_assert_int_eq(pthread_create(&thread, NULL, predict_and_close, on_card[1]), 0);
    pthread_join(thread, &status);
    mt_assert_ok(*(mt_status *)status, err);
    assert_as_wanted(&got, 1e-4);
    ck_assert_int_eq(gpusim_read_counters().faults, 0);
    ck_assert_int_eq(gpusim_read_counters().cards_used, 1 << 1 | 1 << 2);
    ck_assert_int_eq(gpusim_live_objects(), 0);
}
END_TEST
#endif

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("predictor");
    TCase *tests = tcase_create("predictor");
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, any_split_gives_the_bits_of_a_run_with_or_without_targets, 0, MT_MEMORY_CASES);
    tcase_add_loop_test(tests, a_file_of_weights_needs_only_the_models_keys, 0, MT_MEMORY_CASES);
    tcase_add_test(tests, a_checkpoint_gives_its_precision_and_its_ema);
    tcase_add_test(tests, a_folder_gives_the_keys_that_its_checkpoints_lack);
    tcase_add_test(tests, sampled_futures_follow_from_the_runs_seed_and_the_samples_number);
    tcase_add_test(tests, the_plan_has_no_loss_and_no_optimiser);
    tcase_add_test(tests, bad_inputs_leave_it_usable);
    tcase_add_test(tests, a_skipped_sample_has_no_elements_and_no_figures);
    tcase_add_test(tests, larger_clips_than_in_training_need_their_size_in_the_settings);
    tcase_add_test(tests, what_cannot_be_opened_says_why);
    tcase_add_loop_test(tests, two_predictors_work_on_two_threads, 0, MT_MEMORY_CASES);
    tcase_add_loop_test(tests, buckets_without_a_survey_hold_anything_with_little_padding, 0, 5);
#if WITH_STAND_IN
    tcase_add_loop_test(tests, on_a_gpu_a_call_is_one_launch_with_the_results_of_the_cpu, 0, MT_MEMORY_CASES);
    tcase_add_test(tests, a_predictor_keeps_to_its_card_beside_another_and_in_any_thread);
#else
    mt_report_skipped(MT_MEMORY_CASES + 1, "the stand-in is not built");
#endif
    suite_add_tcase(suite, tests);
    return suite;
}
