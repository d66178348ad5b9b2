/* files.c - predictions as Diffusion Planner's validation script saves them, for its visualiser. */
#include "diffusion_planner/planner.h"
#include "format/npz_write.h"

#include <stdio.h>

#define SUMMARY_FILE "../valid_dict.json"

enum { MOST_PARTS = MT_PATH_MAX / 2, PARTS_WITHOUT_SPLIT = 5 };

typedef struct part {
    const char *text;
    int length;
} part;

static bool is_word(part p, const char *word)
{
    return (size_t)p.length == strlen(word) && strncmp(p.text, word, strlen(word)) == 0;
}

/* Splits a path into parts, with "." and ".." resolved so that no part can lead out of the folder. Returns
 * their number. */
static int split_path(const char *path, part parts[MOST_PARTS])
{
    int count = 0;
    while (*(path += strspn(path, "/")) && count < MOST_PARTS) {
        part next = {path, (int)strcspn(path, "/")};
        path += next.length;
        if (is_word(next, ".."))
            count -= count > 0;
        else if (!is_word(next, "."))
            parts[count++] = next;
    }
    return count;
}

/* The stem is the end of the sample's path. It starts at the folder above the first one called valid or
 * train, or else at the fifth part from the end. */
static mt_status stem_of(const char *name, char stem[MT_PATH_MAX], mt_error *err)
{
    part parts[MOST_PARTS];
    int count = split_path(name, parts);
    int first = count - PARTS_WITHOUT_SPLIT;
    for (int i = count - 1; i >= 0; i--)
        first = is_word(parts[i], "valid") || is_word(parts[i], "train") ? i - 1 : first;
    if (count == 0 || strlen(name) >= MT_PATH_MAX)
        return mt_fail(err, MT_BAD_INPUT, "\"%.200s\" gives no name for a prediction's files: use --out FILE",
                       name);
    char *end = stem;
    for (int i = (int)mt_max(first, 0); i < count; i++)
        end += snprintf(end, (size_t)(stem + MT_PATH_MAX - end), "%s%.*s", end > stem ? "/" : "",
                        parts[i].length, parts[i].text);
    char *dot = strrchr(end - parts[count - 1].length + 1, '.');
    if (dot)
        *dot = '\0';
    return MT_OK;
}

/* Writes the predicted elements' `values` with a row for every agent slot, which is `dims`' first size. Those
 * of an absent agent are zero. */
static mt_status write_slots(mt_npz_writer *npz, const char *name, const mt_prediction *p,
                             const float *values, mt_dims dims, const float *zeros, mt_error *err)
{
    int64_t size = mt_dims_count(&dims) / dims.size[0];
    MT_TRY(mt_npz_begin_array(npz, name, err));
    for (int64_t slot = 0, e = 0; slot < dims.size[0]; slot++) {
        const float *row = e < p->elements && p->slots[e] == slot ? values + size * e++ : zeros;
        MT_TRY(mt_npz_add_values(npz, row, (size_t)size * sizeof *row, err));
    }
    return mt_npz_end_array(npz, "<f4", dims, err);
}

static mt_status write_arrays(mt_npz_writer *npz, const mt_prediction *p, int64_t slots, const float *zeros,
                              mt_error *err)
{
    int64_t turn = (int64_t)mt_figure_value(p->figures, MT_TURN_FIGURE);
    MT_TRY(write_slots(npz, "prediction", p, p->values, (mt_dims){3, {slots, p->rows, p->cols}}, zeros, err));
    if (p->draws > 0)
        MT_TRY(write_slots(npz, "sampled_prediction", p, p->sampled,
                           (mt_dims){4, {slots, p->draws, p->rows, p->cols}}, zeros, err));
    MT_TRY(mt_npz_begin_array(npz, MT_TURN_FIGURE, err));
    MT_TRY(mt_npz_add_values(npz, &turn, sizeof turn, err));
    return mt_npz_end_array(npz, "<i8", (mt_dims){0}, err);
}

static mt_status write_npz(const char *path, const mt_prediction *p, int64_t slots, mt_error *err)
{
    mt_heap heap = {0};
    mt_npz_writer npz;
    float *zeros;
    MT_NEW(&heap, zeros, mt_max(p->draws, 1) * p->rows * p->cols, err);
    mt_status status = mt_npz_start(&npz, path, err);
    if (status == MT_OK)
        status = mt_npz_finish(&npz, write_arrays(&npz, p, slots, zeros, err), err);
    mt_heap_free(&heap);
    return status;
}

static mt_status write_json(const char *path, mt_figures figures, mt_error *err)
{
    json_t *object = json_object();
    for (const mt_figure *f = figures.items; f < figures.items + figures.count; f++)
        if (strcmp(f->name, MT_TURN_FIGURE) != 0)
            json_object_set_new(object, f->name, isfinite(f->value) ? json_real(f->value) : json_null());
    mt_status status = mt_json_save(path, object, err);
    json_decref(object);
    return status;
}

static mt_status write_scene(const void *state, const mt_prediction *p, const char *stem, mt_error *err)
{
    char path[MT_PATH_MAX + sizeof ".json"];
    snprintf(path, sizeof path, "%s.npz", stem);
    MT_TRY(write_npz(path, p, mt_agent_slots(&((const mt_planner *)state)->config), err));
    snprintf(path, sizeof path, "%s.json", stem);
    return write_json(path, p->figures, err);
}

static mt_status conclude(mt_figures metrics, const char *folder, mt_error *err)
{
    char path[MT_PATH_MAX];
    MT_TRY(mt_path_join(path, folder, SUMMARY_FILE, err));
    return write_json(path, metrics, err);
}

static const mt_export_file of_scene[] = {
    {".npz", {"prediction for a scene", .arrays = {"prediction", MT_TURN_FIGURE}}},
    {".json", {"file of a prediction's losses", .key = "loss_ego_total"}},
    {NULL},
};
static const mt_export_file of_set[] = {{SUMMARY_FILE, {"summary of a validation", .key = "avg_loss_ego"}},
                                        {NULL}};

const mt_sample_files mt_planner_files = {stem_of, write_scene, conclude, of_scene, of_set};
