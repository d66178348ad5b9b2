/* augment_scene.c - augment scene files with draws that are given, for comparison with other code.
 *
 * Each line of the standard input is
 *   augment_prob num_refine ego_past_noise_std smooths fixes chance stretch PLACES <tab> SCENE.npz <tab> OUT
 * with six PLACES. OUT becomes a safetensors file. */
#include "diffusion_planner/planner.h"
#include "scene/reader.h"

#include <stdio.h>
#include <stdlib.h>

/* Returns an array's values as a file has them, or NULL. */
static float *whole_array(const mt_scene_array *a, mt_heap *heap, mt_error *err)
{
    float *values = mt_heap_alloc(heap, (size_t)(a->slots * a->points * a->cols), sizeof *values, err);
    for (int64_t row = 0; values && row < a->slots * a->points; row++)
        if (a->used[row / a->points])
            mt_slot_copy_cols(values + row * a->cols, a, row / a->points, row % a->points, 0, a->cols);
    return values;
}

static mt_status write_scene(const mt_scene *scene, bool is_perturbed, const char *path, mt_error *err)
{
    mt_heap heap = {0};
    mt_named_tensor tensors[MT_SCENE_ARRAYS];
    mt_status status = MT_OK;
    for (int id = 0; id < MT_SCENE_ARRAYS && status == MT_OK; id++) {
        const mt_scene_array *a = &scene->arrays[id];
        float *values = whole_array(a, &heap, err);
        tensors[id] = (mt_named_tensor){a->name, {3, {a->slots, a->points, a->cols}}, values};
        status = values ? MT_OK : MT_NO_MEMORY;
    }
    if (status == MT_OK)
        status = mt_tensor_file_write(path, tensors, MT_SCENE_ARRAYS,
                                      &(mt_metadata){"perturbed", is_perturbed ? "1" : "0"}, 1, err);
    mt_heap_free(&heap);
    return status;
}

static mt_status take_line(mt_scene_reader *reader, char *line, mt_error *err)
{
    double numbers[7 + MT_PERTURBED_PARTS];
    for (int i = 0; i < MT_COUNT(numbers); i++)
        numbers[i] = strtod(line, &line);
    const char *scene = strtok(line, "\t\n");
    const char *out = strtok(NULL, "\t\n");
    if (!out)
        return mt_fail(err, MT_BAD_INPUT, "a line lacks its two paths");
    mt_augment_config config = {numbers[0], numbers[2], (int64_t)numbers[1], numbers[3] != 0,
                                numbers[4] != 0};
    mt_augment_draws draws = {.chance = numbers[5], .stretch = numbers[6]};
    memcpy(draws.places, numbers + 7, sizeof draws.places);
    MT_TRY(mt_scene_reader_load(reader, (mt_source){scene}, err));
    bool is_perturbed = mt_augment(&reader->scene, &config, draws, reader->scratch);
    return write_scene(&reader->scene, is_perturbed, out, err);
}

static mt_status take_lines(mt_settings *settings, mt_heap *heap, mt_error *err)
{
    mt_planner_config config = {0};
    void *reader = NULL;
    MT_TRY(mt_settings_bind(settings, mt_planner_keys, &config, heap, err));
    MT_TRY(mt_scene_reader_open(&config, mt_augment_room(config.scene.future_len), heap, &reader, err));
    mt_status status = MT_OK;
    for (char line[3 * MT_PATH_MAX]; status == MT_OK && fgets(line, sizeof line, stdin);)
        status = take_line(reader, line, err);
    mt_scene_reader_close(reader);
    return status;
}

int main(void)
{
    mt_heap heap = {0};
    mt_settings *settings = NULL;
    mt_error err;
    bool done = mt_settings_create(&settings, &err) == MT_OK && take_lines(settings, &heap, &err) == MT_OK;
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    mt_settings_destroy(settings);
    mt_heap_free(&heap);
    return !done;
}
