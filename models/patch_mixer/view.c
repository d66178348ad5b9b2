#include "patch_mixer/view.h"

static int64_t synthetic_bytes(const mt_patch_mixer *m)
{
    mt_clip form = mt_synthetic_form(&m->config);
    return m->has_synthetic ? form.size[MT_TIME] * form.stride[MT_TIME] : 0;
}

int64_t mt_clip_view_bytes(const mt_patch_mixer *m)
{
    return synthetic_bytes(m) + m->config.in_channels * (UINT8_MAX + 1) * (int64_t)sizeof(float);
}

mt_status mt_clip_view_start(mt_clip_view *v, const mt_patch_mixer *m, mt_heap *heap, mt_error *err)
{
    v->model = m;
    MT_NEW(heap, v->synthetic, synthetic_bytes(m), err);
    MT_NEW(heap, v->table, m->config.in_channels, err);
    return MT_OK;
}

/* How one channel's stored values become the model's. */
typedef struct scaling {
    float black, full_scale, mean, deviation;
} scaling;

static scaling scaling_of(const mt_clip_view *v, int64_t channel)
{
    const mt_patch_config *c = &v->model->config;
    return (scaling){v->clip.black, v->clip.full_scale,
                     (float)c->pixel_mean.of[channel % c->pixel_mean.count],
                     (float)c->pixel_std.of[channel % c->pixel_std.count]};
}

static float scaled(scaling s, float stored)
{
    return ((stored - s.black) / s.full_scale - s.mean) / s.deviation;
}

static bool has_bytes(const mt_clip *clip)
{
    return clip->pixels->kind == MT_KIND_UINT && clip->pixels->item_bytes == 1;
}

static void update_table(mt_clip_view *v)
{
    if (v->table_black == v->clip.black && v->table_scale == v->clip.full_scale)
        return;
    v->table_black = v->clip.black;
    v->table_scale = v->clip.full_scale;
    v->is_table_finite = true;
    for (int64_t channel = 0; channel < v->model->config.in_channels; channel++) {
        const scaling s = scaling_of(v, channel);
        for (int stored = 0; stored <= UINT8_MAX; stored++) {
            v->table[channel][stored] = scaled(s, (float)stored);
            v->is_table_finite &= isfinite(v->table[channel][stored]);
        }
    }
}

mt_status mt_clip_view_open(mt_clip_view *v, mt_source source, mt_error *err)
{
    const mt_patch_mixer *m = v->model;
    const mt_clips *clips = (const mt_clips *)source.collection;
    v->clip = clips ? mt_clips_at(clips, source.index)
                    : mt_synthetic_clip(&m->config, source, &v->pixels, v->synthetic);
    if (clips && clips->source)
        MT_TRY(mt_clip_from_source(clips, source.index, &v->arrays, &v->pixels, &v->clip, err));
    v->clip.label = mt_class_of_label(m, clips, v->clip.label);
    mt_clip_grid(&v->clip, m->config.patch_size, v->grid);
    v->is_mirrored = false;
    v->down = v->right = 0;
    if (has_bytes(&v->clip))
        update_table(v);
    return MT_OK;
}

/* The part of a patch that lies within the clip: rows [top, bottom) and columns [left, right). Its pixel (y,
 * x) in channel 0 is stored at corner + y * y_stride + x * x_stride. */
typedef struct window {
    int64_t top, bottom, left, right;
    int64_t corner, y_stride, x_stride;
} window;

static window window_of(const mt_clip_view *v, int64_t patch)
{
    const mt_clip *clip = &v->clip;
    const int64_t *size = clip->size, *stride = clip->stride;
    const int64_t side = v->model->config.patch_size;
    const int64_t line = patch / v->grid[MT_WIDTH]; /* of patches, counted through all frames */
    const int64_t frame = line / v->grid[MT_HEIGHT];
    const int64_t y = (line - frame * v->grid[MT_HEIGHT]) * side + v->down;
    const int64_t x = (patch - line * v->grid[MT_WIDTH]) * side + v->right;
    return (window){mt_max(-y, 0),
                    mt_min(size[MT_HEIGHT] - y, side),
                    mt_max(-x, 0),
                    mt_min(size[MT_WIDTH] - x, side),
                    clip->first + frame * stride[MT_TIME] + y * stride[MT_HEIGHT] +
                        (v->is_mirrored ? size[MT_WIDTH] - 1 - x : x) * stride[MT_WIDTH],
                    stride[MT_HEIGHT],
                    v->is_mirrored ? -stride[MT_WIDTH] : stride[MT_WIDTH]};
}

static void copy_bytes(const uint8_t *bytes, const float *table, window w, int64_t side, float *out)
{
    for (int64_t y = w.top; y < w.bottom; y++)
#pragma GCC unroll 4
        for (int64_t x = w.left; x < w.right; x++)
            out[y * side + x] = table[bytes[w.corner + y * w.y_stride + x * w.x_stride]];
}

static bool copy_values(const mt_array *pixels, scaling s, window w, int64_t side, float *out)
{
    bool is_finite = true;
    for (int64_t y = w.top; y < w.bottom; y++) {
        for (int64_t x = w.left; x < w.right; x++) {
            out[y * side + x] =
                scaled(s, mt_array_stored_value(pixels, w.corner + y * w.y_stride + x * w.x_stride));
            is_finite &= isfinite(out[y * side + x]);
        }
    }
    return is_finite;
}

bool mt_clip_view_patch(const mt_clip_view *v, int64_t patch, float *out)
{
    const mt_patch_config *c = &v->model->config;
    const int64_t side = c->patch_size;
    window w = window_of(v, patch);
    const bool has_padding = w.bottom - w.top < side || w.right - w.left < side;
    const bool uses_table = has_bytes(&v->clip) && v->is_table_finite;
    bool is_finite = true;
    for (int64_t channel = 0; channel < c->in_channels; channel++, out += side * side) {
        const float black = has_padding ? scaled(scaling_of(v, channel), v->clip.black) : 0;
        for (int64_t i = 0; has_padding && i < side * side; i++)
            out[i] = black;
        if (uses_table)
            copy_bytes(v->clip.pixels->data, v->table[channel], w, side, out);
        else
            is_finite &= copy_values(v->clip.pixels, scaling_of(v, channel), w, side, out);
        w.corner += v->clip.stride[MT_CHANNEL];
    }
    return is_finite;
}
