/* clips.c - give a file's axes their meanings, and check what goes with its pixels. */
#include "patch_mixer/clips.h"

#include <stdio.h>

enum { MOST_USUAL_CHANNELS = 4, MOST_WHOLE = 1 << 24 }; /* float32 holds whole numbers up to there */

static const char axis_letters[] = "thwc";

static bool may_be_channels(int64_t known, int64_t size, bool is_last)
{
    return known > 0 ? size == known : size == 1 || size == 3 || (is_last && size <= MOST_USUAL_CHANNELS);
}

/* The second axis of pixels that are named so is not taken for channels. */
static bool is_named_clips(const mt_file_arrays *arrays)
{
    return strcmp(arrays->inputs_word, "clips") == 0 || strcmp(arrays->inputs_word, "videos") == 0;
}

/* Guesses the order of the axes from the pixels' shape. Returns NULL if the shape does not tell. */
static const char *guess_axes(const mt_patch_config *c, const mt_file_arrays *arrays)
{
    const mt_dims *dims = &arrays->of[MT_PIXELS].dims;
    if (dims->rank < 4 || dims->rank > 5)
        return dims->rank == 3 ? "nhw" : NULL;
    /* Pixels with other channels than in_channels are read as usual, and refused for that. */
    int64_t known = c->in_channels;
    if (dims->size[1] != known && dims->size[dims->rank - 1] != known && dims->size[dims->rank - 3] != known)
        known = known == 1 && dims->size[dims->rank - 1] > MOST_USUAL_CHANNELS && dims->rank == 4 ? 1 : 0;
    bool is_first = may_be_channels(known, dims->size[1], false);
    if (may_be_channels(known, dims->size[dims->rank - 1], true))
        return dims->rank == 4 ? "nhwc" : "nthwc";
    if (dims->rank == 4)
        return is_first && !is_named_clips(arrays) ? "nchw" : "nthw";
    if (is_first == may_be_channels(known, dims->size[2], false))
        return NULL;
    return is_first ? "ncthw" : "ntchw";
}

static float full_scale_of(const mt_array *pixels)
{
    if (pixels->kind == MT_KIND_UINT && pixels->item_bytes == 2)
        return UINT16_MAX;
    return pixels->kind == MT_KIND_UINT || pixels->kind == MT_KIND_INT ? UINT8_MAX : 1;
}

mt_status mt_clip_file_measure(mt_clip_file *file, const mt_patch_config *c, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    const mt_array *pixels = &file->arrays.of[MT_PIXELS];
    const char *origin = file->arrays.origin[MT_PIXELS];
    const int rank = pixels->dims.rank;
    const char *axes = file->axes ? file->axes : c->image_axes;
    axes = strcmp(axes, "auto") == 0 ? guess_axes(c, &file->arrays) : axes;
    mt_dims_text(&pixels->dims, shape);
    if (rank < 3 || rank > 5 || mt_dims_count(&pixels->dims) == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has shape %s; expected some images [n, height, width(, channels)] or clips [n, frames, "
            "height, width(, channels)]: name the file of pixels, and reshape flat ones",
            origin, shape);
    if (!axes)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s has shape %s, which does not tell frames from channels: set image_axes to nthwc, "
                       "ntchw or ncthw",
                       origin, shape);
    if ((int)strlen(axes) != rank)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s has shape %s, but image_axes %s names %zu axes: change that setting", origin,
                       shape, axes, strlen(axes));
    file->axes = axes;
    mt_clip *form = &file->form;
    *form = (mt_clip){pixels, .size = {1, 1, 1, 1}, .full_scale = full_scale_of(pixels), .label = -1};
    int64_t stride = 1;
    for (int i = 0; i < rank; i++) {
        int axis = pixels->fortran_order ? i : rank - 1 - i;
        if (axis == 0) {
            file->sample_stride = stride;
        } else {
            form->size[strchr(axis_letters, axes[axis]) - axis_letters] = pixels->dims.size[axis];
            form->stride[strchr(axis_letters, axes[axis]) - axis_letters] = stride;
        }
        stride *= pixels->dims.size[axis];
    }
    file->count = pixels->dims.size[0];
    if (mt_min(form->size[MT_HEIGHT], form->size[MT_WIDTH]) < c->patch_size)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s has shape %s, read as %s, so no patch of %lld pixels fits: lower patch_size, or "
                       "set image_axes",
                       origin, shape, axes, (long long)c->patch_size);
    return MT_OK;
}

static mt_status refuse_shape(const mt_clip_file *file, mt_clip_array_id id, const char *rest, mt_error *err)
{
    char shape[MT_SHAPE_TEXT];
    return mt_fail(err, MT_BAD_INPUT, "%s has shape %s; expected [%lld%s], for the samples of %s",
                   file->arrays.origin[id], mt_dims_text(&file->arrays.of[id].dims, shape),
                   (long long)file->count, rest, file->arrays.origin[MT_PIXELS]);
}

/* Reads value `index` of one of the file's arrays, whose first axis is the samples. It must be an integer
 * from `least` to `most`. */
static mt_status read_integer(const mt_clip_file *file, mt_clip_array_id id, int64_t index, int64_t least,
                              int64_t most, int32_t *out, mt_error *err)
{
    const mt_array *array = &file->arrays.of[id];
    float value = mt_array_value(array, index);
    if (!(value >= (float)least && value <= (float)most && value == (float)(int32_t)value))
        return mt_fail(
            err, MT_BAD_INPUT, "%s: sample %lld has %.9g; expected a whole number from %lld to %lld",
            file->arrays.origin[id], (long long)(index / (mt_dims_count(&array->dims) / file->count)),
            (double)value, (long long)least, (long long)most);
    *out = (int32_t)value;
    return MT_OK;
}

static mt_status take_integers(const mt_clip_file *file, mt_clip_array_id id, int64_t least, int64_t most,
                               mt_heap *heap, int32_t **out, mt_error *err)
{
    const int64_t count = mt_dims_count(&file->arrays.of[id].dims);
    MT_NEW(heap, *out, count, err);
    for (int64_t i = 0; i < count; i++)
        MT_TRY(read_integer(file, id, i, least, most, *out + i, err));
    return MT_OK;
}

static mt_status take_one_hot(mt_clip_file *file, int64_t classes, mt_heap *heap, mt_error *err)
{
    MT_NEW(heap, file->labels, file->count, err);
    for (int64_t sample = 0; sample < file->count; sample++) {
        int64_t ones = 0;
        for (int64_t i = 0; i < classes; i++) {
            int32_t bit = 0;
            MT_TRY(read_integer(file, MT_LABELS, sample * classes + i, 0, 1, &bit, err));
            ones += bit;
            file->labels[sample] = bit ? (int32_t)i : file->labels[sample];
        }
        if (ones != 1)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: sample %lld has %lld ones; expected one class for each sample",
                           file->arrays.origin[MT_LABELS], (long long)sample, (long long)ones);
    }
    file->classes = classes;
    return MT_OK;
}

static mt_status take_labels(mt_clip_file *file, mt_heap *heap, mt_error *err)
{
    const mt_dims *dims = &file->arrays.of[MT_LABELS].dims;
    if (dims->rank < 1 || dims->rank > 2 || dims->size[0] != file->count || mt_dims_count(dims) == 0)
        return refuse_shape(file, MT_LABELS, "", err);
    int64_t width = mt_dims_count(dims) / file->count;
    if (width > 1)
        return take_one_hot(file, width, heap, err);
    MT_TRY(take_integers(file, MT_LABELS, 0, MT_MOST_CLASSES - 1, heap, &file->labels, err));
    for (int64_t i = 0; i < file->count; i++)
        file->classes = mt_max(file->classes, file->labels[i] + 1);
    return MT_OK;
}

static mt_status take_lengths(mt_clip_file *file, mt_heap *heap, mt_error *err)
{
    const mt_dims *dims = &file->arrays.of[MT_LENGTHS].dims;
    if (dims->rank < 1 || dims->size[0] != file->count || mt_dims_count(dims) != file->count)
        return refuse_shape(file, MT_LENGTHS, "", err);
    return take_integers(file, MT_LENGTHS, 1, file->form.size[MT_TIME], heap, &file->lengths, err);
}

static mt_status take_visible(mt_clip_file *file, int64_t patches, mt_heap *heap, mt_error *err)
{
    const mt_dims *dims = &file->arrays.of[MT_VISIBLE_INDICES].dims;
    int32_t *indices = NULL;
    if (dims->rank != 2 || dims->size[0] != file->count || dims->size[1] == 0)
        return refuse_shape(file, MT_VISIBLE_INDICES, ", patches", err);
    MT_TRY(take_integers(file, MT_VISIBLE_INDICES, -1, MOST_WHOLE - 1, heap, &indices, err));
    file->form.visible_indices = indices;
    file->form.listed = dims->size[1];
    file->form.is_selected = dims->size[1] == patches && !file->lengths;
    for (int64_t i = 0; i < mt_dims_count(dims); i++)
        file->form.is_selected &= indices[i] >= 0;
    return MT_OK;
}

static mt_status take_positions(mt_clip_file *file, int64_t patches, mt_heap *heap, mt_error *err)
{
    char rest[48];
    int32_t *positions = NULL;
    file->form.listed = file->form.visible_indices ? file->form.listed : patches;
    snprintf(rest, sizeof rest, ", %lld, 3", (long long)file->form.listed);
    if (!mt_dims_equal(&file->arrays.of[MT_PATCH_POSITIONS].dims,
                       &(mt_dims){3, {file->count, file->form.listed, MT_GRID_AXES}}))
        return refuse_shape(file, MT_PATCH_POSITIONS, rest, err);
    MT_TRY(take_integers(file, MT_PATCH_POSITIONS, -1, MOST_WHOLE - 1, heap, &positions, err));
    file->form.positions = positions;
    return MT_OK;
}

void mt_clip_grid(const mt_clip *clip, int64_t patch_size, int64_t grid[MT_GRID_AXES])
{
    for (int axis = 0; axis < MT_GRID_AXES; axis++)
        grid[axis] = clip->size[axis] / (axis == MT_TIME ? 1 : patch_size);
}

mt_clip mt_clip_of(const mt_clip_file *file, int64_t sample)
{
    mt_clip clip = file->form;
    clip.first = sample * file->sample_stride;
    clip.label = file->labels ? file->labels[sample] : -1;
    clip.size[MT_TIME] = file->lengths ? file->lengths[sample] : clip.size[MT_TIME];
    if (clip.visible_indices)
        clip.visible_indices += sample * clip.listed;
    if (clip.positions)
        clip.positions += sample * clip.listed * MT_GRID_AXES;
    return clip;
}

static mt_status survey_sample(mt_clip_file *file, int64_t sample, int64_t patch_size, mt_error *err)
{
    const mt_clip clip = mt_clip_of(file, sample);
    int64_t grid[MT_GRID_AXES];
    mt_clip_grid(&clip, patch_size, grid);
    const int64_t per_frame = grid[MT_HEIGHT] * grid[MT_WIDTH];
    const int64_t patches = grid[MT_TIME] * per_frame;
    int64_t visible = 0;
    file->least_frames = mt_min(file->least_frames, grid[MT_TIME]);
    for (int64_t i = 0; i < (clip.visible_indices ? clip.listed : mt_min(clip.listed, patches)); i++) {
        int64_t index = clip.visible_indices ? clip.visible_indices[i] : i;
        if (index < 0)
            continue;
        if (index >= patches && !clip.is_selected)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s: sample %lld has %lld; expected less than its %lld patches of patch_size %lld, or -1",
                file->arrays.origin[MT_VISIBLE_INDICES], (long long)sample, (long long)index,
                (long long)patches, (long long)patch_size);
        visible++;
        for (int axis = 0; clip.positions && axis < MT_GRID_AXES; axis++) {
            int64_t position = clip.positions[i * MT_GRID_AXES + axis];
            if (position < 0)
                return mt_fail(err, MT_BAD_INPUT,
                               "%s: sample %lld has -1 for patch %lld, which is no padding",
                               file->arrays.origin[MT_PATCH_POSITIONS], (long long)sample, (long long)i);
            file->reach[axis] = mt_max(file->reach[axis], position + 1);
        }
        if (!clip.positions)
            file->reach[MT_TIME] = mt_max(file->reach[MT_TIME], index / per_frame + 1);
    }
    if (clip.visible_indices && visible == 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: sample %lld has only -1; expected a visible patch at least",
                       file->arrays.origin[MT_VISIBLE_INDICES], (long long)sample);
    file->most_visible = mt_max(file->most_visible, clip.visible_indices ? visible : patches);
    return MT_OK;
}

mt_status mt_clip_file_take(mt_clip_file *file, const mt_set_spec *spec, mt_error *err)
{
    const mt_patch_config *c = spec->model;
    const char *const *origin = file->arrays.origin;
    int64_t grid[MT_GRID_AXES];
    MT_TRY(mt_clip_file_measure(file, c, err));
    mt_clip_grid(&file->form, c->patch_size, grid);
    const int64_t patches = grid[MT_TIME] * grid[MT_HEIGHT] * grid[MT_WIDTH];
    if (!origin[MT_LABELS] && spec->is_for_training && !spec->only_packs)
        return mt_fail(err, MT_BAD_INPUT, "%s has no labels to train on; expected %s", origin[MT_PIXELS],
                       file->arrays.label_hint);
    MT_TRY(origin[MT_LABELS] ? take_labels(file, spec->heap, err) : MT_OK);
    MT_TRY(origin[MT_LENGTHS] ? take_lengths(file, spec->heap, err) : MT_OK);
    MT_TRY(origin[MT_VISIBLE_INDICES] ? take_visible(file, patches, spec->heap, err) : MT_OK);
    MT_TRY(origin[MT_PATCH_POSITIONS] ? take_positions(file, patches, spec->heap, err) : MT_OK);
    if (!file->form.positions)
        memcpy(file->reach, grid, sizeof grid);
    file->least_frames = grid[MT_TIME];
    for (int64_t sample = 0; sample < file->count; sample++)
        MT_TRY(survey_sample(file, sample, c->patch_size, err));
    return MT_OK;
}
