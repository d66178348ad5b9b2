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
    for (int64_t channel = 0; channel < v->model->config.in_channels; channel++) {
        const scaling s = scaling_of(v, channel);
        for (int stored = 0; stored <= UINT8_MAX; stored++)
            v->table[channel][stored] = scaled(s, (float)stored);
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

/* The part [from, to) of a patch's rows, or of its columns, that lies within the clip. */
typedef struct span {
    int64_t from, to;
} span;

static span span_within(int64_t start, int64_t patch_size, int64_t size)
{
    return (span){mt_max(-start, 0), mt_min(size - start, patch_size)};
}

bool mt_clip_view_patch(const mt_clip_view *v, int64_t patch, float *out)
{
    const mt_patch_config *c = &v->model->config;
    const mt_clip *clip = &v->clip;
    const int64_t *stride = clip->stride;
    const int64_t side = c->patch_size;
    const int64_t line = patch / v->grid[MT_WIDTH]; /* of patches, counted through all frames */
    const int64_t top = line % v->grid[MT_HEIGHT] * side + v->down;
    const int64_t left = patch % v->grid[MT_WIDTH] * side + v->right;
    const span rows = span_within(top, side, clip->size[MT_HEIGHT]);
    const span cols = span_within(left, side, clip->size[MT_WIDTH]);
    const bool has_padding = rows.to - rows.from < side || cols.to - cols.from < side;
    const int64_t step = v->is_mirrored ? -stride[MT_WIDTH] : stride[MT_WIDTH];
    const int64_t corner = clip->first + line / v->grid[MT_HEIGHT] * stride[MT_TIME] +
                           top * stride[MT_HEIGHT] +
                           (v->is_mirrored ? clip->size[MT_WIDTH] - 1 - left : left) * stride[MT_WIDTH];
    const uint8_t *bytes = has_bytes(clip) ? clip->pixels->data : NULL;
    bool is_finite = true;
    for (int64_t channel = 0; channel < c->in_channels; channel++, out += side * side) {
        const float *table = v->table[channel];
        const scaling s = bytes && !has_padding ? (scaling){0} : scaling_of(v, channel);
        const float black = has_padding ? scaled(s, s.black) : 0;
        for (int64_t i = 0; has_padding && i < side * side; i++)
            out[i] = black;
        for (int64_t y = rows.from; y < rows.to; y++) {
            const int64_t at = corner + channel * stride[MT_CHANNEL] + y * stride[MT_HEIGHT];
            for (int64_t x = cols.from; x < cols.to; x++) {
                const float value = bytes ? table[bytes[at + x * step]]
                                          : scaled(s, mt_array_stored_value(clip->pixels, at + x * step));
                out[y * side + x] = value;
                is_finite &= isfinite(value);
            }
        }
    }
    return is_finite;
}
