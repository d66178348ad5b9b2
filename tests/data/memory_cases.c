#include "data/memory_cases.h"

#include "base/random.h"
#include "format/npz.h"
#include "format/npz_write.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>

enum { SCENES = 3, IMAGES = 8, SEQUENCES = 8, WALKERS = 3, FRAMES = 8 };

static mt_error err;

#define SCENE_SIZES                                                                                       \
    "agent_num", "11", "lane_num", "41", "route_num", "7", "polygon_num", "3", "line_string_num", "15",   \
        "hidden_dim", "16", "num_heads", "1", "encoder_mixer_hidden_dim", "8", "encoder_mixer_token_dim", \
        "8", "encoder_mixer_depth", "0", "encoder_fusion_depth", "1"

/* clang-format off */
static const char *const models[MT_MEMORY_CASES][40] = {
    {"model", "scene_encoder", SCENE_SIZES},
    {"model", "diffusion_planner", SCENE_SIZES, "decoder_depth", "1", "predicted_neighbor_num", "11", "augment_prob", "1", "save_utd", "1"},
    {"model", "token_planner", SCENE_SIZES, "decoder_depth", "1", "max_action_tokens", "5", "tokenizer_vocab_size", "260"},
    {"model", "patch_mixer", "hidden_dim", "8", "mixer_depth", "1", "patch_size", "2"},
    {"model", "patch_mixer", "hidden_dim", "32", "num_heads", "1", "mixer_depth", "0", "attention_depth", "1", "patch_size", "2"},
    {"model", "sequence_mixer", "hidden_dim", "8", "mixer_depth", "1"},
    {"model", "scene_encoder", "data_format", "tracks", SCENE_SIZES, "time_len", "3", "future_len", "2", "track_noise", "0.1"},
};
/* clang-format on */

void *mt_case_add(mt_memory_case *c, const char *name, mt_value_type type, mt_dims dims)
{
    mt_assert_ok(mt_arrays_set(&c->arrays, name, type, dims.rank, dims.size, c, &err), err);
    const mt_array *numbers = mt_arrays_numbers(&c->arrays, name);
    void *values = mt_heap_alloc(&c->heap, (size_t)mt_dims_count(&dims),
                                 numbers ? (size_t)numbers->item_bytes : sizeof(char *), &err);
    mt_assert_ok(mt_arrays_set(&c->arrays, name, type, dims.rank, dims.size, values, &err), err);
    return values;
}

void *mt_case_values(const mt_memory_case *c, const char *name)
{
    return (void *)mt_arrays_find(&c->arrays, name)->data;
}

void mt_arrays_remove(mt_arrays *arrays, const char *name)
{
    mt_arrays all;
    mt_arrays_copy(&all, arrays);
    mt_arrays_clear(arrays);
    const mt_named_array *a = NULL;
    for (int64_t i = 0; (a = mt_arrays_at(&all, i)); i++)
        if (strcmp(a->name, name) != 0)
            mt_assert_ok(mt_arrays_set(arrays, a->name, a->type, a->rank, a->shape, a->data, &err), err);
}

static void stack_array(mt_memory_case *c, int scene, const char *name, const mt_array *array)
{
    static const mt_value_type types[] = {[MT_KIND_FLOAT] = MT_TYPE_FLOAT32,
                                          [MT_KIND_INT] = MT_TYPE_INT32,
                                          [MT_KIND_UINT] = MT_TYPE_UINT32,
                                          [MT_KIND_BOOL] = MT_TYPE_BOOL};
    mt_dims dims = {array->dims.rank + 1, {SCENES}};
    memcpy(dims.size + 1, array->dims.size, (size_t)array->dims.rank * sizeof *dims.size);
    char *values = scene == 0 ? mt_case_add(c, name, types[array->kind], dims) : mt_case_values(c, name);
    memcpy(values + scene * mt_array_bytes(array), array->data, (size_t)mt_array_bytes(array));
}

static void make_scenes(mt_memory_case *c)
{
    mt_npz *npz = NULL;
    mt_assert_ok(mt_npz_create(&npz, 1 << 20, &err), err);
    for (int scene = 0; scene < SCENES; scene++) {
        char text[MT_NPZ_NAMES_BYTES];
        char *rest = text;
        snprintf(text, sizeof text, "tests/fixtures/case/scene%d.npz", scene);
        mt_assert_ok(mt_npz_open(npz, mt_source_path(text), &err), err);
        mt_npz_names(npz, text);
        for (const char *name = NULL; (name = strtok_r(rest, ", ", &rest));) {
            mt_array array;
            mt_assert_ok(mt_npz_load(npz, name, &array, &err), err);
            stack_array(c, scene, name, &array);
        }
    }
    mt_npz_destroy(npz);
    c->count = SCENES;
    c->path = mt_source_path("tests/fixtures/case/valid.json");
}

static void write_npz(mt_memory_case *c)
{
    static const char *const types[] = {
        [MT_TYPE_FLOAT32] = "<f4", [MT_TYPE_INT64] = "<i8", [MT_TYPE_UINT8] = "|u1"};
    mt_npz_writer npz;
    c->path = mt_scratch_path("arrays.npz");
    mt_assert_ok(mt_npz_start(&npz, c->path, &err), err);
    for (const struct mt_array_entry *e = c->arrays.entries; e < c->arrays.entries + c->arrays.count; e++) {
        mt_assert_ok(mt_npz_begin_array(&npz, e->name, &err), err);
        mt_assert_ok(mt_npz_add_values(&npz, e->array.data, (size_t)mt_array_bytes(&e->array), &err), err);
        mt_assert_ok(mt_npz_end_array(&npz, types[e->shown.type], e->array.dims, &err), err);
    }
    mt_assert_ok(mt_npz_finish(&npz, MT_OK, &err), err);
}

static void make_pixels(mt_memory_case *c)
{
    mt_random random = mt_random_start(1, "pixels", 0);
    int64_t *labels = mt_case_add(c, "labels", MT_TYPE_INT64, (mt_dims){1, {IMAGES}});
    for (int i = 0; i < IMAGES; i++)
        labels[i] = i % 3;
    if (c->id == MT_IMAGE_CASE) {
        uint8_t *pixels = mt_case_add(c, "images", MT_TYPE_UINT8, (mt_dims){4, {IMAGES, 4, 6, 3}});
        for (int i = 0; i < IMAGES * 4 * 6 * 3; i++)
            pixels[i] = (uint8_t)mt_random_next(&random);
    } else {
        float *pixels = mt_case_add(c, "clips", MT_TYPE_FLOAT32, (mt_dims){5, {IMAGES, 3, 4, 4, 1}});
        uint8_t *lengths = mt_case_add(c, "lengths", MT_TYPE_UINT8, (mt_dims){1, {IMAGES}});
        for (int i = 0; i < IMAGES * 3 * 4 * 4; i++)
            pixels[i] = (float)mt_random_uniform(&random, 0.1, 1);
        for (int i = 0; i < IMAGES; i++)
            lengths[i] = (uint8_t)(3 - i % 2);
    }
    c->count = IMAGES;
    write_npz(c);
}

static void make_sequences(mt_memory_case *c)
{
    mt_random random = mt_random_start(1, "sequences", 0);
    float *x = mt_case_add(c, "x", MT_TYPE_FLOAT32, (mt_dims){3, {SEQUENCES, 5, 3}});
    float *y = mt_case_add(c, "y", MT_TYPE_FLOAT32, (mt_dims){3, {SEQUENCES, 2, 3}});
    for (int i = 0; i < SEQUENCES * 5 * 3; i++)
        x[i] = (float)mt_random_uniform(&random, 10, 20);
    for (int i = 0; i < SEQUENCES * 2 * 3; i++)
        y[i] = (float)mt_random_uniform(&random, -300, 100);
    x[20] = y[10] = NAN;
    c->count = SEQUENCES;
    write_npz(c);
}

/* The rows are in no order, and the positions need all of a double's digits. */
static void make_table(mt_memory_case *c)
{
    static const char *const walkers[WALKERS] = {"b", "10", "9"};
    const mt_dims rows = {1, {(int64_t)WALKERS * FRAMES}};
    int32_t *frames = mt_case_add(c, "Frame", MT_TYPE_INT32, rows);
    const char **ids = mt_case_add(c, "track_id", MT_TYPE_TEXT, rows);
    double *x = mt_case_add(c, "x (m)", MT_TYPE_FLOAT64, rows);
    float *y = mt_case_add(c, "y", MT_TYPE_FLOAT32, rows);
    char text[4096] = "Frame,track_id,x (m),y\n";
    for (int row = 0; row < rows.size[0]; row++) {
        const int64_t point = mt_shuffled(1, row, rows.size[0]), walker = point / FRAMES,
                      step = point % FRAMES;
        frames[row] = (int32_t)(20000001 + 10 * step);
        ids[row] = walkers[walker];
        x[row] = 5e6 + (double)walker + (double)step / 3;
        y[row] = (float)(step * step * walker) / 70;
        snprintf(text + strlen(text), sizeof text - strlen(text), "%d,%s,%.17g,%.17g\n", frames[row],
                 ids[row], x[row], (double)y[row]);
    }
    c->count = 1;
    c->path = mt_scratch_write("walkers.csv", text);
}

void mt_case_make(mt_memory_case *c, mt_case_id id)
{
    *c = (mt_memory_case){id};
    (id == MT_TRACK_CASE      ? make_table
     : id == MT_SEQUENCE_CASE ? make_sequences
     : id >= MT_IMAGE_CASE    ? make_pixels
                              : make_scenes)(c);
}

mt_status mt_case_source(void *user, int64_t index, mt_arrays *sample, mt_error *error)
{
    const mt_memory_case *c = user;
    if (mt_arrays_count(sample) > 0 || index < 0 || index >= c->count)
        return mt_fail(error, MT_INTERNAL, "the source was called against its contract");
    if (c->id == MT_TRACK_CASE)
        mt_arrays_copy(sample, &c->arrays);
    else
        mt_arrays_slice(sample, &c->arrays, c->count, index);
    return MT_OK;
}

void mt_case_hand_over(mt_memory_case *c, mt_set_form form, mt_settings *settings, const char *key)
{
    if (form == MT_AS_FILES)
        mt_test_set(settings, key, c->path);
    else if (form == MT_AS_ARRAYS)
        mt_assert_ok(mt_settings_set_arrays(settings, key, &c->arrays, &err), err);
    else
        mt_assert_ok(mt_settings_set_source(settings, key, c->count, mt_case_source, c, &err), err);
}

mt_settings *mt_case_settings(mt_memory_case *c, mt_set_form form, const char *save_dir)
{
    mt_settings *settings = mt_test_settings(NULL);
    mt_test_set_pairs(settings, models[c->id]);
    mt_test_set_pairs(settings,
                      (const char *[]){"device", "cpu", "num_threads", "1", "num_workers", "2", "batch_size",
                                       c->id < MT_IMAGE_CASE ? "2" : "4", "train_epochs", "2", "save_dir",
                                       mt_scratch_path(save_dir), NULL});
    mt_case_hand_over(c, form, settings, "train_set_list");
    mt_case_hand_over(c, form, settings, "valid_set_list");
    return settings;
}
