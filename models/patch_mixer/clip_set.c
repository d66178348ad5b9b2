/* clip_set.c - join a set's files into one collection. */
#include "patch_mixer/clips.h"

#include "data/ranges.h"
#include "format/array_scan.h"

#include <libdeflate.h>
#include <stdio.h>

enum { BLOCK_BYTES = 768, PAGE_BYTES = 4096 }; /* what a heap's block may take beyond its contents */

const mt_array_names mt_clip_array_names = {
    "pixels",
    {[MT_PIXELS] = {"images", "clips", "videos", "image", "imgs", "x", "X", "data", "arr_0"},
     [MT_LABELS] = {"labels", "label", "y", "Y", "targets", "target", "arr_1"},
     [MT_LENGTHS] = {"lengths"},
     [MT_VISIBLE_INDICES] = {"visible_indices"},
     [MT_PATCH_POSITIONS] = {"patch_positions"}},
    {"logits"},
};

static void introduce(const mt_clip_file *file, const mt_set_spec *spec)
{
    const int64_t *size = file->form.size;
    const int64_t patch_size = ((const mt_patch_config *)spec->model)->patch_size;
    const char *origin = file->arrays.origin[MT_PIXELS];
    mt_log(spec->logger, "%s: %s: %lld samples, as %s: frames %lld, height %lld, width %lld, channels %lld%s",
           spec->key, origin, (long long)file->count, file->axes, (long long)size[MT_TIME],
           (long long)size[MT_HEIGHT], (long long)size[MT_WIDTH], (long long)size[MT_CHANNEL],
           file->form.is_selected ? "; each patch has a visible index, so these only place them" : "");
    if (size[MT_HEIGHT] % patch_size || size[MT_WIDTH] % patch_size)
        mt_log(spec->logger, "%s: patch_size %lld leaves out the last %lld rows and %lld columns of pixels",
               origin, (long long)patch_size, (long long)(size[MT_HEIGHT] % patch_size),
               (long long)(size[MT_WIDTH] % patch_size));
}

static const mt_clip_file *file_of(const mt_clips *clips, int64_t index)
{
    const int64_t found = mt_find_range(&clips->files->first, sizeof *clips->files, clips->file_count, index);
    return &clips->files[found];
}

mt_clip mt_clips_at(const mt_clips *clips, int64_t index)
{
    const mt_clip_file *file = file_of(clips, index);
    return mt_clip_of(file, index - file->first);
}

static void name_sample(const mt_collection *collection, int64_t index, char room[MT_SAMPLE_NAME_BYTES])
{
    const mt_clip_file *file = file_of((const mt_clips *)collection, index);
    snprintf(room, MT_SAMPLE_NAME_BYTES, "%s[%lld]", mt_path_for_name(file->arrays.origin[MT_PIXELS]),
             (long long)(index - file->first));
}

static mt_status check_mapped(const mt_collection *collection, int64_t index, mt_error *err)
{
    const mt_clip_file *file = file_of((const mt_clips *)collection, index);
    if (!file->arrays.is_mapped[MT_PIXELS])
        return MT_OK;
    return mt_check_mapped(file->form.pixels, index - file->first, file->sample_stride, err);
}

static int64_t block_bytes(int64_t contents)
{
    return contents + BLOCK_BYTES + mt_min(contents / 32, PAGE_BYTES);
}

/* Each array stays as it is stored, with the text of its origin. All but the pixels have a copy as integers.
 */
static int64_t file_bytes(const mt_clip_file *file)
{
    int64_t bytes = (int64_t)sizeof *file;
    for (mt_clip_array_id id = 0; id < MT_CLIP_ARRAYS; id++) {
        const mt_array *array = &file->arrays.of[id];
        if (!file->arrays.origin[id])
            continue;
        bytes += block_bytes(file->arrays.is_mapped[id] ? 0 : mt_array_bytes(array)) +
                 block_bytes((int64_t)strlen(file->arrays.origin[id]));
        int64_t integers = id == MT_LABELS ? file->count : mt_dims_count(&array->dims);
        bytes += id == MT_PIXELS ? 0 : block_bytes(integers * (int64_t)sizeof(int32_t));
    }
    return bytes + (file->labels ? 0 : block_bytes((int64_t)strlen(file->arrays.label_hint)));
}

mt_status mt_clips_start(mt_clips **out, const mt_set_spec *spec, int64_t files, mt_error *err)
{
    MT_NEW(spec->heap, *out, 1, err);
    MT_NEW(spec->heap, (*out)->files, files, err);
    (*out)->collection.name = name_sample;
    (*out)->collection.check = check_mapped;
    (*out)->only_predicts = spec->only_predicts;
    return MT_OK;
}

/* Finds the range of the pixels, if it has them, and continues the checksum over all its arrays. A predictor
 * takes any pixels in full, since it is about to read them all. */
static void scan(mt_clip_file *file, const mt_set_spec *spec, uint32_t *checksum)
{
    const bool whole = ((const mt_patch_config *)spec->model)->scan_whole_arrays || spec->most_samples > 0;
    if (file->form.pixels->data)
        mt_array_scan(file->form.pixels, whole, checksum, &file->least, &file->most);
    for (mt_clip_array_id id = MT_LABELS; id < MT_CLIP_ARRAYS; id++) {
        const mt_array *array = &file->arrays.of[id];
        if (file->arrays.origin[id] && array->data)
            *checksum = libdeflate_crc32(*checksum, array->data, (size_t)mt_array_bytes(array));
    }
}

mt_status mt_clips_add_next(mt_clips *clips, const mt_set_spec *spec, mt_error *err)
{
    mt_collection *all = &clips->collection;
    mt_clip_file *file = &clips->files[clips->file_count++];
    MT_TRY(mt_clip_file_take(file, spec, err));
    if (clips->file_count <= MT_FILES_INTRODUCED)
        introduce(file, spec);
    if (!file->labels && spec->most_samples == 0) /* a model that is sized already only predicts */
        mt_log(spec->logger, "%s has no labels, so no figure counts it; they would be %s",
               file->arrays.origin[MT_PIXELS], file->arrays.label_hint);
    file->first = all->count;
    all->count += file->count;
    all->host_bytes += file_bytes(file) - (spec->in_memory ? mt_array_bytes(file->form.pixels) : 0);
    all->loading_bytes = mt_max(all->loading_bytes, file->arrays.loading_bytes);
    scan(file, spec, &all->checksum);
    return MT_OK;
}

/* A range makes the pixels other data, so the checksum takes it in. */
void mt_clips_apply_range(mt_clips *clips, const mt_set_spec *spec)
{
    const mt_patch_config *c = spec->model;
    bool is_train_set_list = strcmp(spec->key, "train_set_list") == 0;
    const mt_numbers *range = is_train_set_list ? &c->train_pixel_range : &c->valid_pixel_range;
    clips->range_key = is_train_set_list ? "train_pixel_range" : "valid_pixel_range";
    clips->has_range = range->count > 0;
    if (!clips->has_range)
        return;
    for (mt_clip_file *file = clips->files; file < clips->files + clips->file_count; file++) {
        file->form.black = (float)range->of[0];
        file->form.full_scale = (float)(range->of[1] - range->of[0]);
    }
    clips->collection.checksum =
        libdeflate_crc32(clips->collection.checksum, range->of, 2 * sizeof *range->of);
}
