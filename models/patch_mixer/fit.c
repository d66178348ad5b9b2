/* fit.c - size the model to its data. A size that the settings leave at 0 is taken from the first file, and
 * the other files must then agree with it. */
#include "patch_mixer/mixer.h"

enum { MOST_PATCHES = 1 << 24 };

static const char extent_key[] = "largest_sample"; /* in the record of the normalisation */

typedef struct fitting {
    mt_patch_mixer *m;
    const mt_settings *settings; /* NULL once the model has been sized */
    int64_t classes;
    mt_patch_config given;
    int64_t reach[MT_GRID_AXES]; /* the greatest of the files so far */
    const mt_declaration *from;  /* NULL once the model has been sized */
    bool has_names;              /* the file's labels count in its set's list of names, not in the model's */
} fitting;

static const char *origin_of(const fitting *f, const char *key)
{
    return f->settings ? mt_settings_origin(f->settings, key) : "the model's";
}

/* Sets a size that is still 0, or checks that the file agrees with it. Sizes are compared in whole `unit`s,
 * so a remainder does not matter. */
static mt_status agree(const fitting *f, const char *origin, const char *key, int64_t given, int64_t *setting,
                       int64_t size, int64_t unit, mt_error *err)
{
    *setting = *setting ? *setting : size;
    if (*setting / unit == size / unit)
        return MT_OK;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s needs %s %lld, but that is %lld (%s): give samples of one size, or set image_axes if its axes "
        "are misread",
        origin, key, (long long)size, (long long)*setting, given ? origin_of(f, key) : "from the first file");
}

#define AGREE(key, size, unit) agree(f, origin, #key, f->given.key, &c->key, size, unit, err)

static mt_clip_extent recorded_extent(const json_t *normalization)
{
    json_int_t n[MT_GRID_AXES + 1] = {0};
    bool is_usable = json_unpack(json_object_get(normalization, extent_key), "{s:I, s:I, s:I, s:I}", "frames",
                                 &n[0], "rows", &n[1], "cols", &n[2], "patches", &n[3]) == 0;
    for (int i = 0; i < MT_COUNT(n); i++)
        is_usable &= n[i] > 0 && n[i] <= INT32_MAX;
    return is_usable ? (mt_clip_extent){{n[0], n[1], n[2]}, n[3]} : (mt_clip_extent){{0}};
}

/* A token-mixing MLP is as wide as a sample has patches, so its weights fit samples of one size. Without a
 * record of that size, a square image is the likely one. */
static mt_status check_trained_size(const fitting *f, const int64_t *size, const char *origin, mt_error *err)
{
    const mt_tensor_file *weights = f->from ? f->from->weights : NULL;
    const mt_array *mlp = weights ? mt_tensor_file_find(weights, "blocks.0.mlp_tokens.fc1.weight") : NULL;
    const mt_array *stem = weights ? mt_tensor_file_find(weights, "stem.proj.weight") : NULL;
    const int64_t unit = f->m->config.patch_size;
    if (!mlp || mlp->dims.rank != 2 || !stem || stem->dims.rank != 4 || stem->dims.size[2] != unit)
        return MT_OK; /* loading them will say what else is wrong */
    const int64_t patches = size[MT_TIME] * (size[MT_HEIGHT] / unit) * (size[MT_WIDTH] / unit);
    const int64_t trained = mlp->dims.size[1];
    if (patches == trained)
        return MT_OK;
    const mt_clip_extent recorded = recorded_extent(f->from->normalization);
    const bool is_recorded = recorded.patches == trained;
    const int64_t frames = is_recorded               ? recorded.reach[MT_TIME]
                           : trained % size[MT_TIME] ? 1
                                                     : size[MT_TIME];
    const int64_t per_frame = trained / frames;
    int64_t rows = is_recorded ? recorded.reach[MT_HEIGHT] : mt_max((int64_t)sqrt((double)per_frame), 1);
    while (per_frame % rows != 0)
        rows--;
    return mt_fail(
        err, MT_BAD_INPUT,
        "%s has %lld x %lld pixels in %lld frame%s, but the Mixer blocks of %s need %lld patches, %s %lld x "
        "%lld pixels in %lld frame%s: give samples of that size. PNG and JPEG files are resized by "
        "--image_height %lld --image_width %lld",
        origin, (long long)size[MT_HEIGHT], (long long)size[MT_WIDTH], (long long)size[MT_TIME],
        size[MT_TIME] == 1 ? "" : "s", f->from->weights_path, (long long)trained,
        is_recorded ? "which are" : "such as", (long long)(rows * unit), (long long)(per_frame / rows * unit),
        (long long)frames, frames == 1 ? "" : "s", (long long)(rows * unit),
        (long long)(per_frame / rows * unit));
}

static mt_status fit_mixer(const fitting *f, const mt_clip_file *file, const char *origin, mt_error *err)
{
    mt_patch_config *c = &f->m->config;
    const int64_t *size = file->form.size;
    if (file->form.visible_indices || file->least_frames != size[MT_TIME])
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s gives samples their own patches, but Mixer blocks need the same in all: set mixer_depth "
            "to 0, and use attention_depth",
            file->arrays.origin[file->form.visible_indices ? MT_VISIBLE_INDICES : MT_LENGTHS]);
    MT_TRY(check_trained_size(f, size, origin, err));
    MT_TRY(AGREE(num_frames, size[MT_TIME], 1));
    MT_TRY(AGREE(image_height, size[MT_HEIGHT], c->patch_size));
    return AGREE(image_width, size[MT_WIDTH], c->patch_size);
}

static mt_status widen_grid(const fitting *f, const int64_t reach[MT_GRID_AXES], const char *origin,
                            mt_error *err)
{
    static const char *const keys[] = {"rope_max_frames", "rope_max_rows", "rope_max_cols"};
    const mt_patch_config *c = &f->m->config;
    const int64_t most[] = {c->rope_max_frames, c->rope_max_rows, c->rope_max_cols};
    for (int axis = 0; axis < MT_GRID_AXES; axis++) {
        if (most[axis] > 0 && reach[axis] > most[axis])
            return mt_fail(
                err, MT_BAD_INPUT, "%s needs %s %lld, but that is %lld (%s): raise it, or set it to 0",
                origin, keys[axis], (long long)reach[axis], (long long)most[axis], origin_of(f, keys[axis]));
        f->m->grid[axis] = mt_max(f->m->grid[axis], mt_max(reach[axis], most[axis]));
    }
    return MT_OK;
}

static mt_status fit_file(fitting *f, const mt_clip_file *file, const char *origin, mt_error *err)
{
    mt_patch_config *c = &f->m->config;
    const mt_clip *form = &file->form;
    MT_TRY(AGREE(in_channels, form->size[MT_CHANNEL], 1));
    if (c->mixer_depth > 0)
        MT_TRY(fit_mixer(f, file, origin, err));
    if (c->num_classes > 0 && !f->has_names && file->classes > c->num_classes)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has the label %lld, but num_classes is %lld (%s): count labels from 0, or raise it", origin,
            (long long)file->classes - 1, (long long)c->num_classes, origin_of(f, "num_classes"));
    f->classes = mt_max(f->classes, file->classes);
    f->m->has_positions |= form->positions != NULL;

    int64_t reach[] = {file->reach[MT_TIME], file->reach[MT_HEIGHT], file->reach[MT_WIDTH]};
    int64_t patches = file->most_visible;
    for (int axis = 0; axis < MT_GRID_AXES; axis++)
        f->reach[axis] = mt_max(f->reach[axis], reach[axis]);
    if (c->sampled_frames > 0) {
        if (form->positions || form->is_selected)
            return mt_fail(
                err, MT_BAD_INPUT,
                "%s places the patches, so the stored frames are not the clip's: set sampled_frames to 0",
                file->arrays.origin[form->positions ? MT_PATCH_POSITIONS : MT_VISIBLE_INDICES]);
        patches = mt_max(form->visible_indices ? patches : 0,
                         c->sampled_frames * reach[MT_HEIGHT] * reach[MT_WIDTH]);
        reach[MT_HEIGHT] *= c->sampled_frames; /* sampled frames may be stacked into one tall image */
    }
    if (patches > MOST_PATCHES)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s gives %lld patches a sample; expected at most %d: raise patch_size", origin,
                       (long long)patches, MOST_PATCHES);
    f->m->most_patches = mt_max(f->m->most_patches, patches);
    return widen_grid(f, reach, origin, err);
}

mt_status mt_check_clips_fit(const mt_patch_mixer *m, const mt_clip_file *file, mt_error *err)
{
    const char *origin = file->arrays.origin[MT_PIXELS];
    mt_patch_mixer needed = *m;
    MT_TRY(fit_file(&(fitting){&needed, .given = m->config}, file, origin, err));
    if (needed.has_positions && !m->has_positions && mt_has_token_axis(&m->config))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s places the patches, but the model was opened without an input for that: "
                       "leave it out",
                       file->arrays.origin[MT_PATCH_POSITIONS]);
    if (needed.most_patches > m->most_patches || memcmp(needed.grid, m->grid, sizeof m->grid) != 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s needs room for %lld patches in %lld frames, %lld rows and %lld columns, but the model was "
            "opened for %lld in %lld, %lld and %lld: open it with a larger num_frames, image_height or "
            "image_width",
            origin, (long long)needed.most_patches, (long long)needed.grid[MT_TIME],
            (long long)needed.grid[MT_HEIGHT], (long long)needed.grid[MT_WIDTH], (long long)m->most_patches,
            (long long)m->grid[MT_TIME], (long long)m->grid[MT_HEIGHT], (long long)m->grid[MT_WIDTH]);
    return MT_OK;
}

static mt_status fit_synthetic(fitting *f, mt_error *err)
{
    mt_clip_file file = {.form = mt_synthetic_form(&f->m->config), .classes = MT_DIRECTIONS};
    mt_clip_grid(&file.form, f->m->config.patch_size, file.reach);
    file.least_frames = file.reach[MT_TIME];
    file.most_visible = file.reach[MT_TIME] * file.reach[MT_HEIGHT] * file.reach[MT_WIDTH];
    f->m->has_synthetic = true;
    f->has_names = false;
    return fit_file(f, &file, "a synthetic set", err);
}

void mt_record_extent(const mt_patch_mixer *m, json_t *record)
{
    const mt_clip_extent *e = &m->extent;
    if (e->patches > 0)
        json_object_set_new(record, extent_key,
                            json_pack("{s:I, s:I, s:I, s:I}", "frames", (json_int_t)e->reach[MT_TIME], "rows",
                                      (json_int_t)e->reach[MT_HEIGHT], "cols", (json_int_t)e->reach[MT_WIDTH],
                                      "patches", (json_int_t)e->patches));
}

/* Makes room for the samples that the weights were trained on, and for those of the sizes in the settings. */
static mt_status fit_predictor(fitting *f, const mt_clip_extent *recorded, mt_error *err)
{
    const mt_patch_config *c = &f->m->config;
    const int64_t given[] = {c->num_frames, c->image_height, c->image_width};
    mt_clip_file file = {.form.size[MT_CHANNEL] = mt_max(c->in_channels, 1)};
    if (recorded->patches == 0 && (c->image_height == 0 || c->image_width == 0))
        return mt_fail(
            err, MT_BAD_INPUT,
            "the weights do not record how large a sample may be: set image_height and image_width, "
            "and for clips num_frames");
    double patches = 1;
    for (int axis = 0; axis < MT_GRID_AXES; axis++) {
        const int64_t unit = axis == MT_TIME ? 1 : c->patch_size;
        const int64_t length = mt_max(given[axis] > 0 ? given[axis] / unit : recorded->reach[axis], 1);
        file.form.size[axis] = length * unit;
        file.reach[axis] = mt_max(length, recorded->reach[axis]);
        patches *= (double)length;
    }
    if (c->mixer_depth == 0)
        patches = fmax(given[0] + given[1] + given[2] > 0 ? patches : 0, (double)recorded->patches);
    file.least_frames = file.form.size[MT_TIME];
    file.most_visible = (int64_t)fmin(patches, INT32_MAX);
    f->m->most_patches = c->sampled_frames > 0 ? mt_min(recorded->patches, MOST_PATCHES) : 0;
    f->m->has_positions = true; /* the caller's arrays may have them */
    return fit_file(f, &file, "the largest sample", err);
}

static mt_status check_per_channel(const fitting *f, const char *key, const mt_numbers *list, mt_error *err)
{
    int64_t channels = f->m->config.in_channels;
    if (list->count == 1 || list->count == channels)
        return MT_OK;
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: %s has %lld numbers; expected one, or one for each of the %lld channels",
                   mt_settings_origin(f->settings, key), key, (long long)list->count, (long long)channels);
}

mt_status mt_patch_mixer_fit(mt_patch_mixer *m, const mt_declaration *from, mt_error *err)
{
    mt_patch_config *c = &m->config;
    fitting f = {m, from->settings, .given = *c, .from = from};
    const mt_set *sets[] = {from->train_set, from->valid_set};
    for (int i = 0; i < MT_COUNT(sets); i++) {
        const mt_clips *clips = (const mt_clips *)sets[i]->common.collection;
        if (clips && clips->is_of_image_files && i == 0) { /* later images must be resized alike */
            c->image_height = c->image_height ? c->image_height : clips->files->form.size[MT_HEIGHT];
            c->image_width = c->image_width ? c->image_width : clips->files->form.size[MT_WIDTH];
        }
        for (int64_t n = 0; clips && n < clips->file_count; n++) {
            const mt_file_arrays *arrays = &clips->files[n].arrays;
            if (!arrays->origin[MT_LABELS] && from->train_set->count > 0)
                return mt_fail(
                    err, MT_BAD_INPUT,
                    "%s has no labels to choose the best weights by; expected %s, or no valid_set_list",
                    arrays->origin[MT_PIXELS], arrays->label_hint);
            f.has_names = clips->class_names != NULL;
            MT_TRY(fit_file(&f, &clips->files[n], arrays->origin[MT_PIXELS], err));
        }
    }
    const mt_clip_extent recorded = recorded_extent(from->resumed ? from->resumed : from->normalization);
    if (from->awaits_arrays)
        MT_TRY(fit_predictor(&f, &recorded, err));
    /* A plan without data is for the sizes in the settings. */
    if (sets[0]->kind == &mt_synthetic_set || sets[1]->kind == &mt_synthetic_set || m->most_patches == 0)
        MT_TRY(fit_synthetic(&f, err));
    /* A resumed run keeps its record, or its lack of one, since a change would count as other settings. */
    m->extent =
        from->resumed || from->train_set->count == 0
            ? recorded
            : (mt_clip_extent){{f.reach[MT_TIME], f.reach[MT_HEIGHT], f.reach[MT_WIDTH]}, m->most_patches};
    c->num_classes = c->num_classes ? c->num_classes : f.classes;
    if (c->num_classes == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "num_classes is not set, and no file has labels to show it: set it");
    if (c->in_channels > MT_MOST_NUMBERS)
        return mt_fail(err, MT_BAD_INPUT,
                       "the pixels have %lld channels; expected at most %d: set image_axes",
                       (long long)c->in_channels, MT_MOST_NUMBERS);
    c->token_mlp_dim = c->token_mlp_dim ? c->token_mlp_dim : mt_max(c->hidden_dim / 2, 1);
    c->channel_mlp_dim = c->channel_mlp_dim ? c->channel_mlp_dim : 4 * c->hidden_dim;
    /* In so large a grid a token's number would not fit the 32 bits of its slot, so positions are an
     * input. */
    m->has_positions |= (double)m->grid[0] * (double)m->grid[1] * (double)m->grid[2] > INT32_MAX;
    MT_TRY(check_per_channel(&f, "pixel_mean", &c->pixel_mean, err));
    return check_per_channel(&f, "pixel_std", &c->pixel_std, err);
}
