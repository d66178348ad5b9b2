/* test_promise.c - after start-up nothing allocates, and the step never waits.
 *
 * The counts come from interposed allocators and from the GPU stand-in, never from the library. The
 * runs read real files and cross bucket changes, split batches, epoch ends, validation and saving. */
#include "base/error.h"
#include "commands/command.h"
#include "data/memory_cases.h"
#include "runtime/engine.h"
#include "support/allocations.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#if WITH_STAND_IN
#include "gpusim/gpusim.h"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* An epoch is 7 scenes in batches of 3, 3 and 1. With micro-batches of 2 that is 5 launches, and the
 * 3 validation scenes take 2 more. */
enum { EPOCHS = 4, STEPS = 3 * EPOCHS, LAUNCHES = (5 + 2) * EPOCHS };
/* At each epoch's end, and at step 7 besides. */
enum { SNAPSHOTS = EPOCHS + 1 };

static const struct {
    const char *device, *use_amp, *use_fusion;
} forms[] = {
    {"cpu", "true", "true"},  {"cpu", "true", "false"},  {"cpu", "false", "true"},
#if WITH_STAND_IN
    {"cuda", "true", "true"}, {"cuda", "true", "false"}, {"cuda", "false", "true"},
#endif
};

enum { FORMS_PER_DEVICE = 3 };

/* Widths that the GPU has fused kernels for, in bf16. */
/* clang-format off */
static const char *const fused_sizes[] = {
    "train_epochs", "4", "encoder_mixer_hidden_dim", "32", "encoder_mixer_token_dim", "32",
    "encoder_mixer_depth", "1", "hidden_dim", "32", "num_heads", "2", "encoder_fusion_depth", "1", NULL};
/* clang-format on */

/* Seen by the linker's wrapper below, so that a test knows that it crossed what it claims to. */
static int submitted, bucket_changes;

__typeof__(mt_engine_submit) __real_mt_engine_submit, __wrap_mt_engine_submit;

mt_status __wrap_mt_engine_submit(mt_engine *engine, const mt_in_flight_batch *batch, mt_error *err)
{
    static int last_bucket;
    bucket_changes += submitted++ > 0 && batch->staged->bucket != last_bucket;
    last_bucket = batch->staged->bucket;
    return __real_mt_engine_submit(engine, batch, err);
}

static const char *write_list(const char *name, int count)
{
    char text[8 * 4096];
    int size = 0;
    for (int i = 0; i < count; i++)
        size += snprintf(text + size, sizeof text - (size_t)size, "%s\"%s/scene%d.npz\"", i ? ", " : "[",
                         mt_source_path("tests/fixtures/case"), i % 3);
    snprintf(text + size, sizeof text - (size_t)size, "]");
    return mt_scratch_write(name, text);
}

static mt_settings *settings_for(int form, const char *const *more)
{
    const char *const pairs[] = {"device",
                                 forms[form].device,
                                 "use_amp",
                                 forms[form].use_amp,
                                 "use_fusion",
                                 forms[form].use_fusion,
                                 "train_set_list",
                                 write_list("train.json", 7),
                                 "valid_set_list",
                                 write_list("valid.json", 3),
                                 "save_dir",
                                 mt_scratch_path("run"),
                                 "init_model_path",
                                 "",
                                 "save_every_steps",
                                 "7",
                                 "keep_checkpoints",
                                 "2",
                                 "shuffle",
                                 "true",
                                 "micro_batch_size",
                                 "2",
                                 "num_threads",
                                 "2",
                                 "num_workers",
                                 "2",
                                 "encoder_drop_path_rate",
                                 "0.1",
                                 NULL};
    mt_settings *settings = mt_test_settings(MT_SMALL_CASE);
    mt_test_set_pairs(settings, pairs);
    mt_test_set_pairs(settings, more);
    return settings;
}

static void count_event(void *counts, const mt_event *event)
{
    ((int *)counts)[event->kind]++;
}

/* Check's assertions allocate, so none is made between the first step and the last. */
static mt_status take_steps(mt_run *run, int64_t leave, mt_error *err)
{
    while (mt_run_steps_left(run) > leave)
        MT_TRY(mt_run_step(run, err));
    return MT_OK;
}

START_TEST(the_counters_see_allocations)
{
    mt_allocations before = mt_allocations_so_far();
    FILE *file = fopen("/dev/null", "r"); /* inside the C library */
    void *mapped = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mt_allocations after = mt_allocations_so_far();
    ck_assert_int_gt(after.mallocs, before.mallocs);
    ck_assert_int_eq(after.mappings, before.mappings + 1);
    fclose(file);
    munmap(mapped, 4096);
}
END_TEST

static const char *write_packed(const char *name, int count)
{
    mt_settings *settings =
        settings_for(0, (const char *[]){"train_set_list", write_list("all.json", count), NULL});
    extern const mt_command mt_pack_command;
    const char *out = mt_scratch_path(name);
    mt_invocation call = {&mt_builtin_registry, settings, json_pack("{s:s}", "out", out)};
    mt_error err;
    mt_assert_ok(mt_pack_command.run(&call, &err), err);
    mt_invocation_close(&call);
    return out;
}

static void assert_steps_allocate_nothing(mt_run *run, const int *events)
{
    mt_error err;
    mt_allocations before = mt_allocations_so_far();
    mt_status status = take_steps(run, 0, &err);
    mt_allocations after = mt_allocations_so_far();
    mt_assert_ok(status, err);
    ck_assert_int_eq(after.mallocs - before.mallocs, 0);
    ck_assert_int_eq(after.mappings - before.mappings, 0);
    ck_assert_int_eq(events[MT_EVENT_STEP], STEPS);
    ck_assert_int_eq(events[MT_EVENT_VALIDATION], EPOCHS);
    ck_assert_int_eq(submitted, LAUNCHES);
    ck_assert_int_ge(bucket_changes, 2 * EPOCHS);
}

static void assert_no_step_allocates(mt_settings *settings)
{
    mt_run *run = NULL;
    mt_error err;
    int events[3] = {0};
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_TRAIN, count_event, events, &err), err);
    assert_steps_allocate_nothing(run, events);
    mt_run_close(run);
    mt_settings_destroy(settings);
}

START_TEST(no_step_allocates_on_the_cpu)
{
    assert_no_step_allocates(settings_for(_i, fused_sizes));
}
END_TEST

START_TEST(no_step_allocates_on_packed_sets)
{
    assert_no_step_allocates(
        settings_for(FORMS_PER_DEVICE * _i,
                     (const char *[]){"train_epochs", "4", "train_set_list", write_packed("train.pack", 7),
                                      "valid_set_list", write_packed("valid.pack", 3), NULL}));
}
END_TEST

#if WITH_STAND_IN
#define DURING(counter) (after.counter - before.counter)

static void assert_nothing_else(gpusim_counters before, gpusim_counters after)
{
    ck_assert_int_eq(DURING(direct_launches), 0);
    ck_assert_int_eq(DURING(device_allocations) + DURING(pinned_allocations), 0);
    ck_assert_int_eq(DURING(descriptor_calls) + DURING(heuristic_calls), 0);
    ck_assert_int_eq(DURING(blocking_copies) + DURING(event_queries), 0);
    ck_assert_int_eq(DURING(stream_syncs) + DURING(device_syncs), 0);
    ck_assert_int_eq(after.faults, 0);
}
#endif

/* Other models' graphs, readers and validations. Each has two epochs of two steps, and validates after each.
 * The last is a fine-tuning, which validates after every step and uses up its patience at the end. */
#define TRACKS "tests/fixtures/tracks.csv" /* it has four windows */

/* clang-format off */
static const char *const other_models[][32] = {
    {"model", "diffusion_planner", "hidden_dim", "16", "num_heads", "1", "decoder_depth", "1", "encoder_mixer_depth", "0",
     "encoder_fusion_depth", "0", "encoder_mixer_hidden_dim", "8", "augment_prob", "1", "save_utd", "1", NULL},
    {"model", "patch_mixer", "hidden_dim", "32", "num_heads", "1", "mixer_depth", "1", "attention_depth", "1", "patch_size", "2",
     "image_height", "4", "image_width", "4", NULL},
    {"model", "patch_mixer", "hidden_dim", "32", "num_heads", "1", "mixer_depth", "0", "attention_depth", "1", "patch_size", "2",
     "sampled_frames", "2", "visible_share", "0.25", "flip_prob", "0.5", "crop_padding", "1", "mixup_alpha", "1",
     "label_smoothing", "0.1", NULL},
    {"model", "sequence_mixer", "time_len", "10", "future_len", "3", "patch_len", "4", "flag_missing", "on", NULL},
    {"model", "token_planner", "hidden_dim", "16", "num_heads", "1", "decoder_depth", "1", "encoder_mixer_depth", "0",
     "encoder_fusion_depth", "0", "encoder_mixer_hidden_dim", "8", "max_action_tokens", "5", NULL},
    {"model", "sequence_mixer", "hidden_dim", "8", "mixer_depth", "1", "num_tokens", "5", "task", "sequence", "out_tokens", "3",
     "use_rope", "true", "head_drop_rate", "0.1", NULL},
    {"model", "sequence_mixer", "hidden_dim", "8", "mixer_depth", "0", "num_tokens", "5", "task", "classes", NULL},
    {"data_format", "tracks", "train_set_list", TRACKS, "valid_set_list", TRACKS, "time_len", "3", "future_len", "2",
     "hidden_dim", "16", "encoder_fusion_depth", "1", "encoder_mixer_depth", "0", "track_noise", "0.1", NULL},
    {"model", "patch_mixer", "hidden_dim", "32", "mixer_depth", "1", "freeze", "blocks.", "lr_multipliers", "head.=2",
     "decay_norms_and_biases", "false", "use_ema", "true", "best_metric", "ema_loss", "validate_every_steps", "1",
     "early_stopping_patience", "3", "early_stopping_min_delta", "9", "patch_size", "2", "image_height", "4", "image_width", "4", NULL},
};
/* clang-format on */

static mt_run *open_other_model(int index, int form)
{
    const char *const pairs[] = {"device",
                                 forms[form].device,
                                 "train_set_list",
                                 "synthetic:4:1",
                                 "valid_set_list",
                                 "synthetic:1:2",
                                 "batch_size",
                                 "2",
                                 "train_epochs",
                                 "2",
                                 "save_dir",
                                 mt_scratch_path("run"),
                                 NULL};
    mt_settings *settings = mt_test_settings(NULL);
    mt_run *run = NULL;
    mt_error err;
    mt_test_set_pairs(settings, pairs);
    for (const char *const *pair = other_models[index]; *pair; pair += 2)
        mt_test_set(settings, pair[0], strcmp(pair[1], TRACKS) == 0 ? mt_source_path(TRACKS) : pair[1]);
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_TRAIN, NULL, NULL, &err), err);
    mt_settings_destroy(settings);
    return run;
}

START_TEST(no_step_of_another_model_allocates_or_waits)
{
    mt_run *run =
        open_other_model(_i % MT_COUNT(other_models), FORMS_PER_DEVICE * (_i / MT_COUNT(other_models)));
    mt_error err;
#if WITH_STAND_IN
    gpusim_counters before = gpusim_read_counters();
    int launches = -submitted;
#endif
    mt_allocations first = mt_allocations_so_far();
    mt_status status = take_steps(run, 0, &err);
    mt_allocations last = mt_allocations_so_far();
    mt_assert_ok(status, err);
    ck_assert_int_eq(mt_run_steps_done(run), 4);
    ck_assert_int_eq(last.mallocs - first.mallocs + last.mappings - first.mappings, 0);
#if WITH_STAND_IN
    gpusim_counters after = gpusim_read_counters();
    launches = _i < MT_COUNT(other_models) ? 0 : launches + submitted;
    ck_assert_int_eq(DURING(copies_to_device), launches);
    ck_assert_int_eq(DURING(graph_launches), launches);
    ck_assert_int_eq(DURING(event_waits), launches);
    assert_nothing_else(before, after);
#endif
    mt_run_close(run);
}
END_TEST

START_TEST(no_step_allocates_on_a_set_in_memory)
{
    static mt_memory_case data;
    mt_run *run = NULL;
    mt_error err;
    mt_case_make(&data, (mt_case_id)(_i / 2));
    mt_settings *settings = mt_case_settings(&data, _i % 2 ? MT_AS_SOURCE : MT_AS_ARRAYS, "run");
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_TRAIN, NULL, NULL, &err), err);
    mt_settings_destroy(settings);
    mt_allocations first = mt_allocations_so_far();
    mt_status status = take_steps(run, 0, &err);
    mt_allocations last = mt_allocations_so_far();
    mt_assert_ok(status, err);
    ck_assert_int_ge(mt_run_steps_done(run), 2);
    ck_assert_int_eq(last.mallocs - first.mallocs + last.mappings - first.mappings, 0);
    mt_run_close(run);
    mt_heap_free(&data.heap);
}
END_TEST

static int64_t mallocs_of_run(int form, const char *steps, const char *folder)
{
    /* The smallest model, for the stand-in's sake. The folders' names are equally long. */
    mt_settings *settings =
        settings_for(form, (const char *[]){"train_set_list", "synthetic:9", "valid_set_list", "synthetic:1",
                                            "train_epochs", "100", "max_steps", steps, "save_dir",
                                            mt_scratch_path(folder), "batch_size", "1", "encoder_mixer_depth",
                                            "0", "encoder_fusion_depth", "0", NULL});
    mt_run *run = NULL;
    mt_error err;
    mt_allocations before = mt_allocations_so_far();
    mt_status status = mt_run_open(&run, settings, MT_TO_TRAIN, NULL, NULL, &err);
    if (status == MT_OK)
        status = take_steps(run, 0, &err);
    mt_run_close(run);
    mt_allocations after = mt_allocations_so_far();
    mt_assert_ok(status, err);
    mt_settings_destroy(settings);
    return after.mallocs - before.mallocs;
}

START_TEST(a_long_run_allocates_as_much_as_a_short_one)
{
    int form = FORMS_PER_DEVICE * _i;
    mallocs_of_run(form, "1", "run1"); /* the C library keeps some memory from the first threads */
    int64_t of_short = mallocs_of_run(form, "20", "run2");
    ck_assert_int_gt(of_short, 0);
    ck_assert_int_eq(mallocs_of_run(form, "200", "run3"), of_short);
}
END_TEST

#if WITH_STAND_IN

START_TEST(a_micro_batch_is_one_copy_and_one_launch_with_no_wait_or_allocation)
{
    mt_settings *settings = settings_for(_i, fused_sizes);
    mt_run *run = NULL;
    mt_error err;
    int events[3] = {0};
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_TRAIN, count_event, events, &err), err);
    gpusim_counters before = gpusim_read_counters();
    int64_t mixers = gpusim_kernel_runs("mixer_grad_kernel");
    int64_t flashes = gpusim_kernel_runs("flash_grad_kernel");
    assert_steps_allocate_nothing(run, events);
    gpusim_counters after = gpusim_read_counters();
    ck_assert_int_eq(DURING(copies_to_device), LAUNCHES);
    ck_assert_int_eq(DURING(overlapped_copies), LAUNCHES - 1); /* the first has no launch before it */
    ck_assert_int_eq(DURING(copies_on_device), LAUNCHES);
    ck_assert_int_eq(DURING(graph_launches), LAUNCHES);
    ck_assert_int_eq(DURING(copies_to_host), LAUNCHES + 2 * SNAPSHOTS); /* reports; weights and moments */
    assert_nothing_else(before, after);
    bool uses_tensor_cores = _i == FORMS_PER_DEVICE;
    ck_assert_int_eq(gpusim_kernel_runs("mixer_grad_kernel") > mixers, uses_tensor_cores);
    ck_assert_int_eq(gpusim_kernel_runs("flash_grad_kernel") > flashes, uses_tensor_cores);
    /* Each wait is for a slot with two launches queued behind it, until the run's end empties the queue.
     * Only a snapshot that comes hard on the one before waits for that one's buffer with fewer. */
    int64_t early_waits = 0;
    ck_assert_int_eq(DURING(event_waits), LAUNCHES);
    for (int64_t wait = 0; wait < LAUNCHES; wait++) {
        int64_t lag = gpusim_event_wait_lag(before.event_waits + wait);
        ck_assert_int_ge(lag, mt_min(1, LAUNCHES - 1 - wait));
        early_waits += lag != mt_min(2, LAUNCHES - 1 - wait);
    }
    ck_assert_int_eq(early_waits, 1); /* for the validation that step 7 follows */
    mt_run_close(run);
    mt_settings_destroy(settings);
    ck_assert_int_eq(gpusim_live_objects(), 0);
}
END_TEST

#endif

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("promise");
    TCase *tests = tcase_create("promise");
    tcase_add_test(tests, the_counters_see_allocations);
    tcase_add_loop_test(tests, no_step_allocates_on_the_cpu, 0, FORMS_PER_DEVICE);
    const int devices = getenv("MT_THOROUGH") ? MT_COUNT(forms) / FORMS_PER_DEVICE : 1;
    tcase_add_loop_test(tests, a_long_run_allocates_as_much_as_a_short_one, 0, devices);
    tcase_add_loop_test(tests, no_step_allocates_on_packed_sets, 0, devices);
    tcase_add_loop_test(tests, no_step_allocates_on_a_set_in_memory, 0, 2 * MT_MEMORY_CASES);
    tcase_add_loop_test(tests, no_step_of_another_model_allocates_or_waits, 0,
                        MT_COUNT(other_models) * (MT_COUNT(forms) / FORMS_PER_DEVICE));
#if WITH_STAND_IN
    tcase_add_loop_test(tests, a_micro_batch_is_one_copy_and_one_launch_with_no_wait_or_allocation,
                        FORMS_PER_DEVICE, MT_COUNT(forms));
    if (!getenv("MT_THOROUGH"))
        mt_report_skipped(
            2, "the long run and packed sets are slow on the stand-in: see `tools/check thorough`");
#elif !defined(IS_EMULATED)
    /* The long run, packed sets, each other model and each form of micro-batch. */
    mt_report_skipped(2 + MT_COUNT(other_models) + FORMS_PER_DEVICE, "the stand-in is not built");
#endif
    suite_add_tcase(suite, tests);
    return suite;
}
