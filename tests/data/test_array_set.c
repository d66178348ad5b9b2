/* test_array_set.c - fill a reserved set with arrays, good and bad, and read them with each model's reader.
 */
#include "data/array_set.h"
#include "data/memory_cases.h"
#include "support/allocations.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"
#include "train/run.h"

#include <libdeflate.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 2 };

static mt_error err;
static mt_memory_case data;
static mt_run *run; /* on the case's files. It declares the model */
static mt_set set;
static mt_set_spec spec;
static void *reader;
static mt_sample sample;
static int notices;

static void count_notice(void *listener, const char *text)
{
    (void)listener;
    (void)text;
    notices++;
}

static void reserve(mt_case_id id)
{
    static const mt_logger logger = {count_notice};
    mt_case_make(&data, id);
    mt_settings *settings = mt_case_settings(&data, MT_AS_FILES, "run");
    mt_assert_ok(mt_run_open(&run, settings, MT_TO_TRAIN, NULL, NULL, &err), err);
    mt_settings_destroy(settings);
    mt_setup *setup = run->setup;
    const mt_model *model = setup->model;
    spec = (mt_set_spec){model->data.format(setup->model_state),
                         .model_name = model->name,
                         setup->model_state,
                         "valid_set_list",
                         .logger = &logger,
                         .only_predicts = true};
    mt_assert_ok(mt_reserve_array_set(&set, &spec, MOST_SAMPLES, &err), err);
    mt_assert_ok(mt_reader_open(&model->data.reader, setup->model_state, &setup->heap, &reader, &err), err);
    sample.layout = &setup->model_spec.layout;
    sample.memory = mt_heap_alloc(&setup->heap, 1, (size_t)mt_sample_most_bytes(sample.layout), &err);
}

static void teardown(void)
{
    mt_reader_close(&run->setup->model->data.reader, reader);
    mt_set_free(&set);
    mt_run_close(run);
    mt_heap_free(&data.heap);
}

/* Adds a sample, as the model gets it, to a checksum. */
static mt_status read_sample(const mt_set *from, int64_t index, uint32_t *checksum)
{
    const size_t bytes = (size_t)mt_sample_most_bytes(sample.layout);
    mt_source source;
    memset(sample.memory, 0, bytes);
    MT_TRY(mt_set_fetch(from, index, &source, &err));
    if (run->setup->model->data.reader.read(reader, source, &sample, &err) != MT_OK)
        return mt_set_blame(from, index, &err);
    *checksum = libdeflate_crc32(*checksum, sample.memory, bytes);
    return MT_OK;
}

static mt_status fill_and_read(const mt_arrays *arrays, uint32_t *checksum)
{
    *checksum = 0;
    MT_TRY(mt_fill_array_set(&set, &spec, arrays, &err));
    for (int64_t i = 0; i < set.count; i++)
        MT_TRY(read_sample(&set, i, checksum));
    return MT_OK;
}

static uint32_t checksum_of(const mt_arrays *arrays)
{
    uint32_t checksum = 0;
    mt_assert_ok(fill_and_read(arrays, &checksum), err);
    return checksum;
}

static uint32_t checksum_of_files(int64_t first, int64_t end)
{
    uint32_t checksum = 0;
    for (int64_t i = first; i < end; i++)
        mt_assert_ok(read_sample(&run->setup->valid_set, i, &checksum), err);
    return checksum;
}

START_TEST(filling_gives_the_files_samples_and_neither_allocates_nor_logs_again)
{
    reserve((mt_case_id)_i);
    const uint32_t of_files = checksum_of_files(0, run->setup->valid_set.count);
    uint32_t first = 0, second = 0;
    const mt_allocations before = mt_allocations_so_far();
    const mt_status first_status = fill_and_read(&data.arrays, &first);
    const int first_notices = notices;
    const mt_status second_status = fill_and_read(&data.arrays, &second);
    const mt_allocations after = mt_allocations_so_far();
    ck_assert_msg(first_status == MT_OK && second_status == MT_OK, "%s", err.message);
    ck_assert_int_eq(after.mallocs - before.mallocs + after.mappings - before.mappings, 0);
    ck_assert_uint_eq(first, of_files);
    ck_assert_uint_eq(second, of_files);
    ck_assert_int_eq(notices, first_notices);
    ck_assert(mt_array_set_holds(&set, &data.arrays));
    const mt_named_array *a = mt_arrays_at(&data.arrays, 1);
    mt_case_add(&data, a->name, a->type, data.arrays.entries[1].array.dims);
    ck_assert(!mt_array_set_holds(&set, &data.arrays));
}
END_TEST

START_TEST(one_sample_needs_no_first_axis)
{
    mt_arrays one;
    reserve((mt_case_id)_i);
    mt_arrays_slice(&one, &data.arrays, data.count, 2);
    ck_assert_uint_eq(checksum_of(&one), checksum_of_files(2, 3));
    ck_assert_int_eq(set.count, 1);
}
END_TEST

START_TEST(scenes_may_have_other_types_and_more_arrays)
{
    mt_arrays given;
    reserve(MT_PLANNER_CASE);
    const uint32_t as_stored = checksum_of(&data.arrays);
    mt_arrays_copy(&given, &data.arrays);
    for (const struct mt_array_entry *e = given.entries; e < given.entries + given.count; e++) {
        double *values = mt_case_add(&data, e->name, MT_TYPE_FLOAT64, e->array.dims);
        for (int64_t i = 0; i < mt_dims_count(&e->array.dims); i++)
            values[i] = mt_array_value(&e->array, i);
    }
    mt_case_add(&data, "map_name", MT_TYPE_TEXT, (mt_dims){0});
    mt_case_add(&data, "tokens", MT_TYPE_TEXT, (mt_dims){1, {data.count}});
    mt_case_add(&data, "version", MT_TYPE_INT8, (mt_dims){1, {7}});
    ck_assert_uint_eq(checksum_of(&data.arrays), as_stored);
}
END_TEST

/* clang-format off */
static const struct refusal {
    mt_case_id id;
    mt_value_type type; /* 0 to remove the array */
    const char *name;
    mt_dims dims;
    const char *words;
} refusals[] = {
    {MT_ENCODER_CASE, 0, "lanes", {0}, "an incomplete scene, or one of an older layout: there is no array lanes; the arrays are: version, ego"},
    {MT_ENCODER_CASE, MT_TYPE_TEXT, "goal_pose", {2, {3, 3}}, "goal_pose holds text; expected numbers"},
    {MT_ENCODER_CASE, MT_TYPE_INT8, "goal_pose", {2, {2, 3}}, "goal_pose has shape [2, 3], but ego_agent_past has 3 scenes"},
    {MT_ENCODER_CASE, MT_TYPE_INT8, "goal_pose", {0}, "goal_pose has shape [], but"},
    {MT_ENCODER_CASE, MT_TYPE_INT8, "ego_agent_past", {3, {0, 31, 3}}, "ego_agent_past has 0 scenes"},
    {MT_ENCODER_CASE, MT_TYPE_INT8, "lanes", {4, {3, 42, 20, 33}}, "in each of the 3 scenes: lanes has shape [42, 20, 33]; expected [up to lane_num = 41"},
    {MT_IMAGE_CASE, 0, "images", {0}, "has no array of pixels for validation; it has labels. Name the pixels images"},
    {MT_IMAGE_CASE, MT_TYPE_TEXT, "labels", {1, {8}}, "labels holds text"},
    {MT_IMAGE_CASE, MT_TYPE_INT8, "labels", {1, {7}}, "labels has shape [7]; expected [8], for the samples of images"},
    {MT_IMAGE_CASE, MT_TYPE_UINT8, "images", {4, {0, 4, 6, 3}}, "images has shape [0, 4, 6, 3]; expected some images"},
    {MT_IMAGE_CASE, MT_TYPE_UINT8, "images", {4, {8, 4, 8, 3}}, "images needs image_width 8, but that is 6 (the model's)"},
    {MT_IMAGE_CASE, MT_TYPE_UINT8, "images", {4, {8, 4, 6, 1}}, "images needs in_channels 1, but that is 3"},
    {MT_CLIP_CASE, MT_TYPE_UINT8, "clips", {5, {8, 3, 4, 6, 1}}, "clips needs room for 18 patches in 3 frames, 2 rows and 3 columns"},
    {MT_CLIP_CASE, MT_TYPE_UINT8, "patch_positions", {3, {8, 12, 3}}, "patch_positions places the patches"},
    {MT_CLIP_CASE, MT_TYPE_UINT8, "visible_indices", {2, {8, 9 << 20}}, "more than the 256 MiB that are reserved for it: hand them over in several parts"},
    {MT_SEQUENCE_CASE, 0, "x", {0}, "has no array of sequences for validation; it has y"},
    {MT_SEQUENCE_CASE, MT_TYPE_INT8, "x", {3, {8, 6, 3}}, "needs num_tokens 6, but that is 5 (the model's)"},
    {MT_SEQUENCE_CASE, MT_TYPE_INT8, "y", {3, {7, 2, 3}}, "y has shape [7, 2, 3]; expected one value"},
    {MT_SEQUENCE_CASE, MT_TYPE_INT8, "y", {3, {8, 2, 4}}, "needs out_channels 4, but that is 3"},
    {MT_TRACK_CASE, 0, "y", {0}, "there is no column y; the arrays are: Frame, track_id, x (m)"},
    {MT_TRACK_CASE, MT_TYPE_INT8, "Y", {1, {24}}, "stand for y: leave one out"},
    {MT_TRACK_CASE, MT_TYPE_INT8, "y", {1, {23}}, "y has 23 rows, but x (m) has 24"},
    {MT_TRACK_CASE, MT_TYPE_INT8, "y", {2, {24, 1}}, "y has shape [24, 1]; expected one axis"},
    {MT_TRACK_CASE, MT_TYPE_INT8, "Frame", {1, {0}}, "at least one row"},
    {MT_TRACK_CASE, MT_TYPE_TEXT, "Frame", {1, {24}}, "table: Frame[0] is \"\", and every row needs one"},
    {MT_TRACK_CASE, MT_TYPE_INT8, "Frame", {1, {24}}, " put id 9 at two places in frame 0"},
};
/* clang-format on */

START_TEST(a_refusal_says_what_is_wrong_and_leaves_the_set_usable)
{
    const struct refusal *r = &refusals[_i];
    mt_arrays good;
    reserve(r->id);
    mt_arrays_copy(&good, &data.arrays);
    const uint32_t checksum = checksum_of(&good);
    if (r->type)
        mt_case_add(&data, r->name, r->type, r->dims);
    else
        mt_arrays_remove(&data.arrays, r->name);
    mt_assert_fails(mt_fill_array_set(&set, &spec, &data.arrays, &err), err, MT_BAD_INPUT, r->words);
    ck_assert_int_eq(set.count, 0);
    ck_assert_uint_eq(checksum_of(&good), checksum);
}
END_TEST

START_TEST(pixels_need_no_labels_but_the_trained_scale)
{
    reserve(MT_IMAGE_CASE);
    mt_arrays_remove(&data.arrays, "labels");
    const uint32_t of_bytes = checksum_of(&data.arrays);
    const mt_array bytes = *mt_arrays_numbers(&data.arrays, "images");
    float *floats = mt_case_add(&data, "images", MT_TYPE_FLOAT32, bytes.dims);
    mt_array_to_floats(&bytes, floats);
    mt_assert_fails(mt_fill_array_set(&set, &spec, &data.arrays, &err), err, MT_BAD_INPUT,
                    "images has pixels of float32 from");
    for (int64_t i = 0; i < mt_dims_count(&bytes.dims); i++)
        floats[i] /= 255;
    ck_assert_uint_eq(checksum_of(&data.arrays), of_bytes);
}
END_TEST

static const char *name_of_window(int64_t index)
{
    static char room[MT_SAMPLE_NAME_BYTES];
    mt_assert_ok(mt_fill_array_set(&set, &spec, &data.arrays, &err), err);
    return mt_set_name(&set, index, room);
}

START_TEST(ids_and_times_are_read_as_in_a_file)
{
    static const char *const times[] = {"2031-03-04 23:59:58", "2031-03-04 23:59:59", "2031-03-05 00:00:00"};
    const mt_dims rows = {1, {6}};
    reserve(MT_TRACK_CASE);
    mt_arrays_clear(&data.arrays);
    const char **frames = mt_case_add(&data, "time", MT_TYPE_TEXT, rows);
    int64_t *large = mt_case_add(&data, "id", MT_TYPE_INT64, rows);
    double *x = mt_case_add(&data, "lon", MT_TYPE_FLOAT64, rows);
    mt_case_add(&data, "lat", MT_TYPE_UINT16, rows);
    for (int row = 0; row < 6; row++) {
        frames[row] = times[row % 3];
        large[row] = INT64_MIN + row / 3; /* no double tells them apart */
        x[row] = 1e-5 * row;
    }
    ck_assert_str_eq(name_of_window(0), "table: id -9223372036854775807, frame 2031-03-05T00:00:00");
    ck_assert_int_eq(set.count, 2);
    double *broken = mt_case_add(&data, "id", MT_TYPE_FLOAT64, rows);
    broken[0] = broken[1] = broken[2] = 1.1;
    ck_assert_ptr_nonnull(strstr(name_of_window(1), "id 1.1,"));
    x[4] = INFINITY;
    mt_assert_fails(mt_fill_array_set(&set, &spec, &data.arrays, &err), err, MT_BAD_INPUT,
                    "lon[4] is \"inf\"; expected a finite number");
    x[4] = 400;
    mt_assert_fails(mt_fill_array_set(&set, &spec, &data.arrays, &err), err, MT_BAD_INPUT,
                    "table: row 4: longitude");
    broken[3] = NAN;
    mt_assert_fails(mt_fill_array_set(&set, &spec, &data.arrays, &err), err, MT_BAD_INPUT,
                    "id[3] is \"nan\", and every row needs one");
}
END_TEST

START_TEST(a_table_may_be_large_up_to_its_bound)
{
    enum { AGENTS = 100, MOST_ROWS = (1 << 18) + MOST_SAMPLES * (1 + 11) * (3 + 2) };
    static const char *const columns[] = {"frame", "id", "x", "y"};
    reserve(MT_TRACK_CASE);
    mt_arrays_clear(&data.arrays);
    int32_t *values[MT_COUNT(columns)];
    for (int c = 0; c < MT_COUNT(columns); c++)
        values[c] = mt_case_add(&data, columns[c], MT_TYPE_INT32, (mt_dims){1, {MOST_ROWS + 1}});
    for (int row = 0; row <= MOST_ROWS; row++) {
        values[0][row] = values[2][row] = row / AGENTS;
        values[1][row] = values[3][row] = row % AGENTS;
    }
    mt_assert_fails(
        mt_fill_array_set(&set, &spec, &data.arrays, &err), err, MT_BAD_INPUT,
        "has 262265 rows, and there is room for 262264: hand over fewer recordings or frames at a time, "
        "or raise largest_batch from 2");
    for (int c = 0; c < MT_COUNT(columns); c++)
        mt_assert_ok(mt_arrays_set(&data.arrays, columns[c], MT_TYPE_INT32, 1, (int64_t[]){MOST_ROWS},
                                   values[c], &err),
                     err);
    const mt_allocations before = mt_allocations_so_far();
    const mt_status status = mt_fill_array_set(&set, &spec, &data.arrays, &err);
    const mt_allocations after = mt_allocations_so_far();
    mt_assert_ok(status, err);
    ck_assert_int_eq(after.mallocs - before.mallocs + after.mappings - before.mappings, 0);
    ck_assert_int_eq(set.count, MOST_ROWS - AGENTS * (3 + 2 - 1));
}
END_TEST

static void fill_at_random(void *values, const mt_named_array *a, int64_t count, mt_random *random)
{
    static const char *const texts[] = {NULL,  "",       "1",          "2.5",      "1,250", "b",
                                        "nan", "\xff\n", "2031-03-04", "12:00:01", "1e999"};
    const mt_array *numbers = mt_arrays_numbers(&data.arrays, a->name);
    const int64_t style = mt_random_below(random, 3); /* zeros, small numbers or any bits */
    for (int64_t i = 0; !numbers && i < count; i++)
        ((const char **)values)[i] = texts[mt_random_below(random, MT_COUNT(texts))];
    for (int64_t i = 0; numbers && style > 0 && i < mt_min(count * numbers->item_bytes, 4096); i++)
        ((uint8_t *)values)[i] = (uint8_t)(style == 2                ? mt_random_next(random)
                                           : i % numbers->item_bytes ? 0
                                                                     : mt_random_next(random) % 3);
}

/* Replaces an array by one of another name, type or shape, or removes it. */
static void spoil(mt_random *random)
{
    static const char *const names[] = {"labels",
                                        "lengths",
                                        "visible_indices",
                                        "patch_positions",
                                        "x_test",
                                        "videos",
                                        "x",
                                        "recording",
                                        "date",
                                        "lon",
                                        "lat",
                                        "id",
                                        "time",
                                        "lanes",
                                        "goal_pose",
                                        "\xc3("};
    const struct mt_array_entry old = data.arrays.entries[mt_random_below(random, data.arrays.count)];
    mt_dims dims = old.array.dims;
    const int64_t change = mt_random_below(random, 8);
    const char *name = change < 2 ? names[mt_random_below(random, MT_COUNT(names))] : old.name;
    if (change == 2 && data.arrays.count > 1) {
        mt_arrays_remove(&data.arrays, name);
        return;
    }
    if (change == 3 && dims.rank > 0)
        dims.size[mt_random_below(random, dims.rank)] = mt_random_below(random, 14);
    if (change == 0 || change == 4) {
        dims.rank = (int)mt_random_below(random, change ? MT_MAX_RANK + 1 : 4);
        for (int axis = 1; axis < dims.rank; axis++)
            dims.size[axis] = mt_random_below(random, 4);
    }
    const mt_value_type type = (mt_value_type)(1 + mt_random_below(random, MT_TYPE_TEXT));
    void *values = mt_case_add(&data, name, type, dims);
    fill_at_random(values, mt_arrays_find(&data.arrays, name), mt_dims_count(&dims), random);
}

/* Opens a run that is sized to the arrays, and takes a step or predicts for them. */
static mt_status use_in_a_run(mt_set_form form, mt_purpose purpose, int attempt)
{
    char folder[32];
    mt_run *other = NULL;
    mt_figures figures;
    snprintf(folder, sizeof folder, "run%d", attempt);
    mt_settings *settings = mt_case_settings(&data, form, folder);
    mt_test_set(settings, "save_dir", purpose == MT_TO_TRAIN ? mt_scratch_path(folder) : "");
    mt_status status = mt_run_open(&other, settings, purpose, NULL, NULL, &err);
    if (status == MT_OK)
        status = purpose == MT_TO_TRAIN ? mt_run_step(other, &err) : mt_run_evaluate(other, &figures, &err);
    mt_run_close(other);
    mt_settings_destroy(settings);
    return status;
}

START_TEST(random_arrays_are_read_or_refused)
{
    const int tries = getenv("MT_THOROUGH") ? 5000 : 300;
    mt_arrays good;
    int refused = 0;
    reserve((mt_case_id)_i);
    mt_arrays_copy(&good, &data.arrays);
    mt_heap of_good = data.heap;
    data.heap = (mt_heap){0};
    for (int attempt = 0; attempt < tries; attempt++) {
        mt_random random = mt_random_start((uint64_t)_i, "arrays", (uint64_t)attempt);
        uint32_t checksum = 0;
        mt_arrays_copy(&data.arrays, &good);
        if (attempt % 5 == 4 && _i != MT_TRACK_CASE)
            mt_arrays_slice(&data.arrays, &good, data.count, 0);
        for (int i = 0; i <= attempt % 3; i++)
            spoil(&random);
        err.message[0] = '\0';
        mt_status status = fill_and_read(&data.arrays, &checksum);
        refused += status != MT_OK;
        if ((status == MT_OK || status == MT_BAD_INPUT) && attempt % 11 == 0)
            status = use_in_a_run(attempt % 2 ? MT_AS_SOURCE : MT_AS_ARRAYS,
                                  attempt % 4 < 2 ? MT_TO_TRAIN : MT_TO_PREDICT, attempt);
        ck_assert_msg(status == MT_OK || (status == MT_BAD_INPUT && err.message[0]), "attempt %d: %s",
                      attempt, err.message);
        mt_heap_free(&data.heap);
    }
    data.heap = of_good;
    ck_assert_msg(refused > tries / 20 && refused < tries - tries / 20, "%d of %d refused", refused, tries);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("array set");
    TCase *tests = tcase_create("fill");
    tcase_add_checked_fixture(tests, NULL, teardown);
    tcase_add_loop_test(tests, filling_gives_the_files_samples_and_neither_allocates_nor_logs_again, 0,
                        MT_MEMORY_CASES);
    tcase_add_loop_test(tests, one_sample_needs_no_first_axis, 0, MT_TRACK_CASE);
    tcase_add_test(tests, scenes_may_have_other_types_and_more_arrays);
    tcase_add_loop_test(tests, a_refusal_says_what_is_wrong_and_leaves_the_set_usable, 0, MT_COUNT(refusals));
    tcase_add_test(tests, pixels_need_no_labels_but_the_trained_scale);
    tcase_add_test(tests, ids_and_times_are_read_as_in_a_file);
    tcase_add_test(tests, a_table_may_be_large_up_to_its_bound);
    tcase_add_loop_test(tests, random_arrays_are_read_or_refused, 0, MT_MEMORY_CASES);
    suite_add_tcase(suite, tests);
    return suite;
}
