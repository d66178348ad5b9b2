/* memory.c - take images or clips from a program's memory, as if they were one file.
 *
 * The pixels are never copied. A source is asked for each sample once at start-up, since the model is sized
 * to its data, and for the pixels again whenever they are read. */
#include "patch_mixer/mixer.h"

#include "data/buckets.h"

#include <libdeflate.h>

/* For labels, lengths, indices and positions as integers. Only the pages that are used take memory. */
enum { LEAST_RESERVED_BYTES = 256 << 20 };

/* Gives all arrays an axis in front, for `count` samples. Returns false if one cannot have it. */
static bool add_first_axis(mt_file_arrays *arrays, int64_t count)
{
    for (mt_clip_array_id id = 0; id < MT_CLIP_ARRAYS; id++) {
        mt_dims *dims = &arrays->of[id].dims;
        if (!arrays->origin[id])
            continue;
        if (dims->rank == MT_MAX_RANK)
            return false;
        memmove(dims->size + 1, dims->size, (size_t)dims->rank++ * sizeof dims->size[0]);
        dims->size[0] = count;
        if (mt_array_bytes(&arrays->of[id]) < 0)
            return false;
    }
    return true;
}

typedef enum likeness { UNLIKE, HAS_THE_CHANNELS, HAS_ALL_SIZES } likeness;

static bool is_unset_or(int64_t setting, int64_t size, int64_t unit)
{
    return setting == 0 || setting / unit == size / unit;
}

/* How well the pixels suit the model, if their first axis counts samples. */
static likeness likeness_of(const mt_file_arrays *arrays, const mt_patch_config *c)
{
    mt_clip_file file = {*arrays};
    mt_error ignored;
    const int64_t *size = file.form.size;
    if (mt_clip_file_measure(&file, c, &ignored) != MT_OK ||
        !is_unset_or(c->in_channels, size[MT_CHANNEL], 1))
        return UNLIKE;
    const bool has_sizes = is_unset_or(c->num_frames, size[MT_TIME], 1) &&
                           is_unset_or(c->image_height, size[MT_HEIGHT], c->patch_size) &&
                           is_unset_or(c->image_width, size[MT_WIDTH], c->patch_size);
    return has_sizes || c->mixer_depth == 0 ? HAS_ALL_SIZES : HAS_THE_CHANNELS;
}

static bool has_scalar(const mt_file_arrays *arrays, mt_clip_array_id id)
{
    return arrays->origin[id] && arrays->of[id].dims.rank == 0;
}

/* In prediction, the arrays are one sample if they suit the model better that way than as several. A label or
 * a length without an axis settles a tie. */
static mt_status take_arrays(mt_clip_file *file, const mt_set_spec *spec, mt_error *err)
{
    MT_TRY(mt_find_arrays(&mt_clip_array_names, spec, &spec->in_memory->arrays, &file->arrays, err));
    mt_file_arrays as_one = file->arrays;
    if (!spec->only_predicts || !add_first_axis(&as_one, 1))
        return MT_OK;
    const likeness of_one = likeness_of(&as_one, spec->model);
    const likeness of_several = likeness_of(&file->arrays, spec->model);
    if (of_one > of_several ||
        (of_one == of_several && of_one != UNLIKE &&
         (has_scalar(&file->arrays, MT_LABELS) || has_scalar(&file->arrays, MT_LENGTHS))))
        file->arrays = as_one;
    return MT_OK;
}

/* Takes one of a sample's arrays, which must be like that of the set's first sample. */
static mt_status load_alike(const mt_clip_file *file, mt_clip_array_id id, const mt_arrays *sample,
                            mt_array *out, mt_error *err)
{
    char shapes[2][MT_SHAPE_TEXT];
    const char *name = file->arrays.origin[id];
    const mt_array first = mt_array_item(&file->arrays.of[id], 0);
    MT_TRY(mt_arrays_load(sample, name, out, err));
    if (!mt_dims_equal(&out->dims, &first.dims))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s has shape %s, but %s in the first sample: give samples of one shape", name,
                       mt_dims_text(&out->dims, shapes[0]), mt_dims_text(&first.dims, shapes[1]));
    if (out->kind != first.kind || out->item_bytes != first.item_bytes)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s has another type than in the first sample: give samples of one type", name);
    return MT_OK;
}

mt_status mt_clip_from_source(const mt_clips *clips, int64_t index, mt_arrays *room, mt_array *pixels,
                              mt_clip *clip, mt_error *err)
{
    const mt_arrays *sample = NULL;
    MT_TRY(mt_memory_sample(clips->source, index, room, &sample, err));
    for (mt_clip_array_id id = MT_LABELS; clips->was_bad[index] && id < MT_CLIP_ARRAYS; id++)
        if (clips->files->arrays.origin[id])
            MT_TRY(load_alike(clips->files, id, sample, pixels, err));
    MT_TRY(load_alike(clips->files, MT_PIXELS, sample, pixels, err));
    if (clips->was_bad[index])
        return mt_fail(
            err, MT_BAD_INPUT,
            "at start-up its source failed, or gave other arrays than for the first sample: give all "
            "samples the same arrays, and open the run again");
    clip->pixels = pixels;
    clip->first = 0;
    return MT_OK;
}

/* A source's samples while they are stacked. */
typedef struct stacking {
    const mt_set_spec *spec;
    mt_clips *clips;
    mt_arrays *room;              /* for the source to fill */
    mt_arrays *first;             /* the list of the first good sample, which holds the arrays' names */
    int64_t first_index;          /* of that sample; -1 until there is one */
    char *values[MT_CLIP_ARRAYS]; /* of each stacked array but the pixels; else NULL */
} stacking;

static mt_status start_stack(stacking *s, const mt_arrays *sample, mt_error *err)
{
    mt_clip_file *file = s->clips->files;
    mt_arrays_copy(s->first, sample);
    MT_TRY(mt_find_arrays(&mt_clip_array_names, s->spec, s->first, &file->arrays, err));
    if (!add_first_axis(&file->arrays, s->spec->in_memory->count))
        return mt_fail(err, MT_BAD_INPUT, "its arrays have too many axes or values to be stacked");
    if (mt_clip_file_measure(file, s->spec->model, err) != MT_OK)
        return mt_error_prefix(err, "with an axis for the samples in front");
    file->least = INFINITY;
    file->most = -INFINITY;
    for (mt_clip_array_id id = 0; id < MT_CLIP_ARRAYS; id++) {
        if (id != MT_PIXELS && file->arrays.origin[id])
            MT_NEW(s->spec->heap, s->values[id], mt_array_bytes(&file->arrays.of[id]), err);
        file->arrays.of[id].data = s->values[id];
    }
    return MT_OK;
}

/* Sets item `index` of a stacked array. */
static void put_item(const stacking *s, mt_clip_array_id id, int64_t index, const mt_array *item)
{
    const int64_t bytes = mt_array_bytes(item);
    if (bytes > 0)
        memcpy(s->values[id] + index * bytes, item->data, (size_t)bytes);
}

static void note_pixels(mt_clips *clips, const mt_array *pixels)
{
    mt_clip_file *file = clips->files;
    float least, most;
    mt_array_range(pixels, &least, &most);
    clips->collection.checksum =
        libdeflate_crc32(clips->collection.checksum, pixels->data, (size_t)mt_array_bytes(pixels));
    if (least == 0 && most == 0 && !isfinite(mt_array_stored_value(pixels, 0)))
        return; /* it has no range */
    file->least = fminf(file->least, least);
    file->most = fmaxf(file->most, most);
}

static mt_status add_sample(stacking *s, int64_t index, mt_error *err)
{
    char names[2][MT_ARRAY_LIST_BYTES];
    const mt_clip_file *file = s->clips->files;
    const mt_arrays *sample = NULL;
    mt_array items[MT_CLIP_ARRAYS];
    MT_TRY(mt_memory_sample(s->spec->in_memory, index, s->room, &sample, err));
    if (s->first_index < 0) {
        MT_TRY(start_stack(s, sample, err));
        s->first_index = index;
    }
    if (sample->count != s->first->count)
        return mt_fail(err, MT_BAD_INPUT, "its arrays are %s, but the first sample's are %s",
                       mt_arrays_names(sample, names[0]), mt_arrays_names(s->first, names[1]));
    MT_TRY(load_alike(file, MT_PIXELS, sample, &items[MT_PIXELS], err));
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++) {
        if (!s->values[id])
            continue;
        MT_TRY(load_alike(file, id, sample, &items[id], err));
        put_item(s, id, index, &items[id]);
    }
    note_pixels(s->clips, &items[MT_PIXELS]);
    return MT_OK;
}

/* A bad sample is left for the loader to report. Until then it has the first good one's label and the like.
 */
static mt_status take_source(mt_clips *clips, const mt_set_spec *spec, mt_error *err)
{
    const int64_t count = spec->in_memory->count;
    mt_clip_file *file = clips->files;
    stacking s = {spec, clips, .first_index = -1};
    MT_NEW(spec->heap, s.room, 1, err);
    MT_NEW(spec->heap, s.first, 1, err);
    MT_NEW(spec->heap, clips->was_bad, count, err);
    clips->source = spec->in_memory;
    for (int64_t index = 0; index < count; index++) {
        clips->was_bad[index] = add_sample(&s, index, err) != MT_OK;
        if (!clips->was_bad[index])
            continue;
        if (mt_error_prefix(err, "sample %lld", (long long)index) != MT_BAD_INPUT)
            return err->status;
        if (s.first_index < 0 && index + 1 == mt_min(count, MT_SURVEY_SAMPLES))
            return mt_error_prefix(err, "all %lld samples tried are bad; the last", (long long)index + 1);
    }
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++) {
        for (int64_t index = 0; s.values[id] && index < count; index++) {
            const mt_array good = mt_array_item(&file->arrays.of[id], s.first_index);
            if (clips->was_bad[index])
                put_item(&s, id, index, &good);
        }
    }
    if (file->least > file->most)
        file->least = file->most = 0;
    return MT_OK;
}

mt_status mt_collect_clip_arrays(const mt_set_spec *spec, const mt_collection **out, mt_error *err)
{
    mt_clips *clips;
    MT_TRY(mt_clips_start(&clips, spec, 1, err));
    MT_TRY(spec->in_memory->source ? take_source(clips, spec, err) : take_arrays(clips->files, spec, err));
    MT_TRY(mt_clips_add_next(clips, spec, err));
    mt_clips_apply_range(clips, spec);
    *out = &clips->collection;
    if (spec->most_samples == 0)
        return MT_OK;
    MT_TRY(mt_check_clips_fit(spec->model, clips->files, err));
    return mt_follow_trained_scale(spec->model, clips, spec->logger, err);
}

int64_t mt_clip_reserved_bytes(const void *model, int64_t most_samples)
{
    const int64_t integers = ((const mt_patch_mixer *)model)->most_patches * (1 + MT_GRID_AXES);
    return LEAST_RESERVED_BYTES + most_samples * integers * (int64_t)sizeof(int32_t);
}
