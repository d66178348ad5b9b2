#include "patch_mixer/augment.h"

/* Refuses a training file that the settings cannot augment. `first` is the set's first file. */
static mt_status check_file(const mt_patch_config *c, const mt_settings *settings, const mt_clip_file *file,
                            const mt_clip_file *first, mt_error *err)
{
    const mt_clip *form = &file->form;
    const char *key = c->flip_prob > 0 ? "flip_prob" : c->crop_padding > 0 ? "crop_padding" : "mixup_alpha";
    const char *origin = file->arrays.origin[MT_PIXELS];
    int64_t grids[2][MT_GRID_AXES];
    if (form->positions || form->is_selected)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s places the patches, so the stored pixels are no picture for %s (%s) to work on: set "
            "flip_prob, crop_padding and mixup_alpha to 0",
            file->arrays.origin[form->positions ? MT_PATCH_POSITIONS : MT_VISIBLE_INDICES], key,
            mt_settings_origin(settings, key));
    if (c->crop_padding >= mt_min(form->size[MT_HEIGHT], form->size[MT_WIDTH]))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has %lld x %lld pixels, so with crop_padding %lld (%s) a crop could miss them all: "
            "lower it; an eighth of the side is usual",
            origin, (long long)form->size[MT_HEIGHT], (long long)form->size[MT_WIDTH],
            (long long)c->crop_padding, mt_settings_origin(settings, "crop_padding"));
    mt_clip_grid(form, c->patch_size, grids[0]);
    mt_clip_grid(&first->form, c->patch_size, grids[1]);
    if (c->mixup_alpha > 0 &&
        (grids[0][MT_HEIGHT] != grids[1][MT_HEIGHT] || grids[0][MT_WIDTH] != grids[1][MT_WIDTH]))
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s has %lld x %lld patches in a frame and %s has %lld x %lld, so mixup_alpha (%s) cannot "
            "blend them: give frames of one size, or set it to 0",
            origin, (long long)grids[0][MT_HEIGHT], (long long)grids[0][MT_WIDTH],
            first->arrays.origin[MT_PIXELS], (long long)grids[1][MT_HEIGHT], (long long)grids[1][MT_WIDTH],
            mt_settings_origin(settings, "mixup_alpha"));
    return MT_OK;
}

mt_status mt_check_augmentation(const mt_patch_config *c, const mt_declaration *from, mt_error *err)
{
    const mt_clips *clips = (const mt_clips *)from->train_set->common.collection;
    const bool changes_pixels = c->flip_prob > 0 || c->crop_padding > 0 || c->mixup_alpha > 0;
    for (int64_t i = 0; clips && changes_pixels && i < clips->file_count; i++)
        MT_TRY(check_file(c, from->settings, &clips->files[i], clips->files, err));
    return MT_OK;
}

void mt_flip_and_crop(mt_clip_view *v, mt_random *random)
{
    const mt_patch_config *c = &v->model->config;
    v->is_mirrored = mt_random_uniform(random, 0, 1) < c->flip_prob;
    v->down = mt_random_below(random, 2 * c->crop_padding + 1) - c->crop_padding;
    v->right = mt_random_below(random, 2 * c->crop_padding + 1) - c->crop_padding;
}

/* The logarithm of a draw from Gamma(shape), by Marsaglia and Tsang's method: a draw from Gamma(shape + 1),
 * times u^(1 / shape). For a small shape that power would underflow. */
static double draw_log_gamma(mt_random *random, double shape)
{
    const double d = shape + 2.0 / 3;
    for (;;) {
        const double x = mt_random_normal(random);
        const double root = 1 + x / sqrt(9 * d);
        const double v = root * root * root;
        if (v > 0 && log(1 - mt_random_uniform(random, 0, 1)) < x * x / 2 + d * (1 - v + log(v)))
            return log(d * v) + log(1 - mt_random_uniform(random, 0, 1)) / shape;
    }
}

/* The lesser of b and 1 - b, where b is drawn from Beta(alpha, alpha). */
static double draw_lesser_share(mt_random *random, double alpha)
{
    const double first = draw_log_gamma(random, alpha);
    return 1 / (1 + exp(fmin(fabs(first - draw_log_gamma(random, alpha)), 80)));
}

mt_status mt_draw_partner(mt_clip_view *partner, mt_random *random, float *share, mt_error *err)
{
    const mt_patch_mixer *m = partner->model;
    const mt_set *set = m->train_set;
    mt_source source;
    *share = 0;
    if (m->config.mixup_alpha == 0)
        return MT_OK;
    const int64_t index = mt_set_draw(set, 0, mt_random_below(random, set->count), false, 0);
    if (mt_set_fetch(set, index, &source, err) != MT_OK || mt_clip_view_open(partner, source, err) != MT_OK) {
        const bool is_bad = mt_set_blame(set, index, err) == MT_BAD_INPUT; /* its own turn will report it */
        return is_bad ? MT_OK : mt_error_prefix(err, "its partner for mixup");
    }
    mt_flip_and_crop(partner, random);
    if (partner->clip.label >= 0)
        *share = (float)draw_lesser_share(random, m->config.mixup_alpha);
    return MT_OK;
}

/* A partner with another number of frames is played faster or slower, so that both clips end together. */
bool mt_blend_patch(const mt_clip_view *own, const mt_clip_view *partner, float share, int64_t patch,
                    float *restrict values, float *restrict room)
{
    const int64_t per_frame = own->grid[MT_HEIGHT] * own->grid[MT_WIDTH];
    const int64_t frame = patch / per_frame * partner->grid[MT_TIME] / own->grid[MT_TIME];
    const int64_t count = mt_patch_values(&own->model->config);
    if (!mt_clip_view_patch(partner, frame * per_frame + patch % per_frame, room))
        return false;
    for (int64_t i = 0; i < count; i++)
        values[i] = (1 - share) * values[i] + share * room[i];
    return true;
}

/* The soft target is t = (1 - smoothing) * ((1 - share) * onehot(label) + share * onehot(other))
 *                        + smoothing / classes, as in timm's Mixup. */
void mt_write_target_shifts(const mt_patch_config *c, int32_t label, int32_t other, float share,
                            float *shifts)
{
    const double classes = (double)c->num_classes;
    const double moved = classes * (1 - c->label_smoothing) * share;
    for (int64_t i = 0; i < c->num_classes; i++)
        shifts[i] = (float)-c->label_smoothing;
    shifts[label] += (float)(classes * c->label_smoothing + moved);
    if (share > 0)
        shifts[other] -= (float)moved;
}
