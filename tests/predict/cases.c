#include "predict/cases.h"

#include "format/npz.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>

/* clang-format off */
static const char *const of_scenes[] = {
    "encoder_mixer_hidden_dim", "8", "encoder_mixer_token_dim", "8", "encoder_mixer_depth", "0",
    "encoder_fusion_depth", "1", "agent_num", "11", "lane_num", "41", "route_num", "7", "polygon_num", "3",
    "line_string_num", "15", "hidden_dim", "16", "num_heads", "1", NULL};

static const char *const of_case[CASES][16] = {
    [SCENE_ENCODER] = {"model", "scene_encoder", "encoder_mixer_depth", "1", NULL},
    [PLANNER] = {"model", "diffusion_planner", "decoder_depth", "1", "validate_first", "false", NULL},
    [TOKEN_PLANNER] = {"model", "token_planner", "decoder_depth", "1", "max_action_tokens", "6", NULL},
};
/* clang-format on */

static mt_value_type type_of(const mt_array *array)
{
    return array->kind == MT_KIND_FLOAT  ? MT_TYPE_FLOAT32
           : array->kind == MT_KIND_BOOL ? MT_TYPE_BOOL
                                         : MT_TYPE_INT32;
}

static void stack(trained_case *c, mt_npz *npz, const char *name)
{
    mt_error err;
    mt_array array;
    char *data = NULL;
    for (int i = 0; i < SAMPLES; i++) {
        char path[64];
        snprintf(path, sizeof path, "tests/fixtures/case/scene%d.npz", i);
        mt_assert_ok(mt_npz_open(npz, mt_source_path(path), &err), err);
        mt_assert_ok(mt_npz_load(npz, name, &array, &err), err);
        const size_t bytes = (size_t)mt_array_bytes(&array);
        data = data ? data : mt_heap_alloc(&c->heap, SAMPLES, bytes, &err);
        ck_assert_ptr_nonnull(data);
        memcpy(data + (size_t)i * bytes, array.data, bytes);
    }
    int64_t shape[MT_MAX_RANK] = {SAMPLES};
    memcpy(shape + 1, array.dims.size, (size_t)array.dims.rank * sizeof *shape);
    mt_assert_ok(mt_arrays_set(&c->inputs, name, type_of(&array), array.dims.rank + 1, shape, data, &err),
                 err);
}

/* Returns the set of the files. */
static const char *take_scenes(trained_case *c)
{
    /* clang-format off */
    static const char *const names[] = {
        "ego_agent_past", "ego_current_state", "ego_agent_future", "neighbor_agents_past",
        "neighbor_agents_future", "static_objects", "lanes", "lanes_speed_limit", "lanes_has_speed_limit",
        "route_lanes", "route_lanes_speed_limit", "route_lanes_has_speed_limit", "polygons", "line_strings",
        "goal_pose", "turn_indicators", "ego_shape"};
    /* clang-format on */
    mt_error err;
    mt_npz *npz = NULL;
    mt_assert_ok(mt_npz_create(&npz, 1 << 20, &err), err);
    for (int i = 0; i < MT_COUNT(names); i++)
        stack(c, npz, names[i]);
    mt_npz_destroy(npz);
    mt_test_set_pairs(c->settings, of_scenes);
    return mt_source_path("tests/fixtures/case/valid.json");
}

void train_case(trained_case *c, int which, const char *const *more)
{
    *c = (trained_case){.run = mt_scratch_path("run"), mt_test_settings(NULL)};
    const char *set = take_scenes(c);
    /* clang-format off */
    mt_test_set_pairs(c->settings, (const char *[]){
        "device", "cpu", "num_threads", "1", "save_dir", c->run, "train_set_list", set, "batch_size", "3",
        "train_epochs", "2", "warm_up_epoch", "0", "learning_rate", "0.01", NULL});
    /* clang-format on */
    mt_test_set_pairs(c->settings, of_case[which]);
    if (more)
        mt_test_set_pairs(c->settings, more);
    mt_run *run = NULL;
    mt_error err;
    mt_assert_ok(mt_run_open(&run, c->settings, MT_TO_TRAIN, NULL, NULL, &err), err);
    while (mt_run_steps_left(run) > 0)
        mt_assert_ok(mt_run_step(run, &err), err);
    mt_assert_ok(mt_run_save(run, mt_scratch_path("weights.safetensors"), &err), err);
    mt_run_close(run);
    mt_test_set(c->settings, "valid_set_list", set);
}

void free_case(trained_case *c)
{
    mt_settings_destroy(c->settings);
    mt_heap_free(&c->heap);
}

void copy_without(mt_arrays *to, const mt_arrays *from, const char *part)
{
    mt_error err;
    mt_arrays_clear(to);
    for (int i = 0; i < from->count; i++) {
        const mt_named_array *a = mt_arrays_at(from, i);
        if (!strstr(a->name, part))
            mt_assert_ok(mt_arrays_set(to, a->name, a->type, a->rank, a->shape, a->data, &err), err);
    }
}
