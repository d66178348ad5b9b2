/* tokens.c - from a clip to a sample: choose its patches, give each a place, and copy its pixels. */
#include "patch_mixer/mixer.h"

typedef struct token {
    int64_t patch; /* its number among the clip's stored ones */
    int32_t place[MT_GRID_AXES];
} token;

typedef struct reader {
    const mt_patch_mixer *model;
    token *tokens;
    int64_t count;
    uint8_t *synthetic;
    mt_clip clip;
    int64_t grid[MT_GRID_AXES]; /* of the clip */
    mt_arrays arrays;           /* of a sample from a source */
} reader;

static int64_t synthetic_bytes(const mt_patch_mixer *m)
{
    mt_clip form = mt_synthetic_form(&m->config);
    return m->has_synthetic ? form.size[MT_TIME] * form.stride[MT_TIME] : 0;
}

int64_t mt_patch_reader_bytes(const void *state)
{
    const mt_patch_mixer *m = state;
    return m->most_patches * (int64_t)sizeof(token) + synthetic_bytes(m);
}

mt_status mt_patch_reader_open(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    reader *r;
    MT_NEW(heap, r, 1, err);
    r->model = state;
    MT_NEW(heap, r->tokens, r->model->most_patches, err);
    MT_NEW(heap, r->synthetic, synthetic_bytes(r->model), err);
    *out = r;
    return MT_OK;
}

static int64_t per_frame(const reader *r)
{
    return r->grid[MT_HEIGHT] * r->grid[MT_WIDTH];
}

static token token_at(const reader *r, int64_t number)
{
    return (token){number,
                   {(int32_t)(number / per_frame(r)), (int32_t)(number % per_frame(r) / r->grid[MT_WIDTH]),
                    (int32_t)(number % r->grid[MT_WIDTH])}};
}

static void take_as_listed(reader *r)
{
    const mt_clip *clip = &r->clip;
    int64_t listed = clip->visible_indices ? clip->listed : r->grid[MT_TIME] * per_frame(r);
    for (int64_t i = 0; i < listed; i++) {
        int64_t number = clip->visible_indices ? clip->visible_indices[i] : i;
        if (number < 0)
            continue;
        token *next = &r->tokens[r->count++];
        *next = token_at(r, number);
        next->patch = clip->is_selected ? i : number;
        if (clip->positions)
            memcpy(next->place, clip->positions + i * MT_GRID_AXES, sizeof next->place);
    }
}

/* Takes one frame from each of sampled_frames equal parts: a random one in training, else the middle one. */
static void take_frames(reader *r, mt_source *source, bool as_tall_image)
{
    int64_t wanted = r->model->config.sampled_frames;
    int64_t part = mt_max(1, r->grid[MT_TIME] / wanted);
    for (int64_t i = 0; i < wanted; i++) {
        int64_t within = source->augment ? mt_random_below(&source->draws, part) : part / 2;
        int64_t frame = mt_min(r->grid[MT_TIME] - 1, i * part + within);
        for (int64_t patch = 0; patch < per_frame(r); patch++) {
            token *next = &r->tokens[r->count++];
            *next = token_at(r, frame * per_frame(r) + patch);
            if (as_tall_image) {
                next->place[MT_TIME] = 0;
                next->place[MT_HEIGHT] += (int32_t)(i * r->grid[MT_HEIGHT]);
            }
        }
    }
}

/* Rounds down, but allows for rounding errors: in floating point, 0.29 * 100 is just below 29. */
static int64_t share_of(double share, int64_t samples)
{
    return (int64_t)(share * (double)samples + 1e-9);
}

static void choose_tokens(reader *r, mt_source source)
{
    const mt_patch_config *c = &r->model->config;
    int64_t indexed = share_of(c->indexed_share, source.batch_size);
    int64_t in_time = indexed + share_of(c->sampled_share, source.batch_size);
    bool keeps_indices = r->clip.visible_indices && (!source.augment || source.place < indexed);
    r->count = 0;
    if (c->sampled_frames == 0 || keeps_indices)
        take_as_listed(r);
    else
        take_frames(r, &source, source.augment && source.place >= in_time);

    int64_t wanted = mt_visible_count(c, r->count);
    int64_t kept = 0;
    for (int64_t i = 0; wanted < r->count && kept < wanted; i++)
        if (mt_random_below(&source.draws, r->count - i) < wanted - kept)
            r->tokens[kept++] = r->tokens[i];
    r->count = wanted;
}

/* Copies a patch's pixels in the order of a convolution's weights: channel, row, column. Returns false if one
 * is not finite. */
static bool copy_patch(const reader *r, int64_t patch, float *out)
{
    const mt_patch_config *c = &r->model->config;
    const mt_clip *clip = &r->clip;
    const int64_t *stride = clip->stride;
    const token home = token_at(r, patch);
    const int32_t *stored = home.place;
    const uint8_t *bytes =
        clip->pixels->kind == MT_KIND_UINT && clip->pixels->item_bytes == 1 ? clip->pixels->data : NULL;
    const int64_t corner =
        clip->first + stored[MT_TIME] * stride[MT_TIME] +
        c->patch_size * (stored[MT_HEIGHT] * stride[MT_HEIGHT] + stored[MT_WIDTH] * stride[MT_WIDTH]);
    bool is_finite = true;
    for (int64_t channel = 0; channel < c->in_channels; channel++) {
        float mean = (float)c->pixel_mean.of[channel % c->pixel_mean.count];
        float deviation = (float)c->pixel_std.of[channel % c->pixel_std.count];
        for (int64_t y = 0; y < c->patch_size; y++) {
            int64_t at = corner + channel * stride[MT_CHANNEL] + y * stride[MT_HEIGHT];
            for (int64_t x = 0; x < c->patch_size; x++, at += stride[MT_WIDTH]) {
                float value = bytes ? (float)bytes[at] : mt_array_stored_value(clip->pixels, at);
                *out = ((value - clip->black) / clip->full_scale - mean) / deviation;
                is_finite &= isfinite(*out++);
            }
        }
    }
    return is_finite;
}

static void place_tokens(const reader *r, const mt_sample *sample)
{
    const mt_patch_mixer *m = r->model;
    for (int64_t i = 0; i < r->count; i++) {
        const int32_t *place = r->tokens[i].place;
        if (m->has_positions)
            memcpy(mt_sample_integer(sample, m->positions, i), place, sizeof r->tokens[i].place);
        mt_sample_set_slot(sample, m->tokens, i,
                           m->has_positions ? i
                                            : (place[MT_TIME] * m->grid[MT_HEIGHT] + place[MT_HEIGHT]) *
                                                      m->grid[MT_WIDTH] +
                                                  place[MT_WIDTH]);
        if (m->patch_numbers)
            *mt_sample_integer(sample, m->patch_numbers, i) = (int32_t)r->tokens[i].patch;
        if (m->config.mixer_depth > 0)
            *mt_sample_integer(sample, m->mixer_rows, i) = (int32_t)i;
    }
}

mt_status mt_patch_reader_read(void *opened, mt_source source, mt_sample *sample, mt_error *err)
{
    reader *r = opened;
    const mt_patch_mixer *m = r->model;
    const mt_clips *clips = (const mt_clips *)source.collection;
    mt_array pixels; /* unless the set holds them */
    r->clip = clips ? mt_clips_at(clips, source.index)
                    : mt_synthetic_clip(&m->config, source, &pixels, r->synthetic);
    if (clips && clips->source)
        MT_TRY(mt_clip_from_source(clips, source.index, &r->arrays, &pixels, &r->clip, err));
    mt_clip_grid(&r->clip, m->config.patch_size, r->grid);
    choose_tokens(r, source);

    mt_counts counts = {{0}};
    counts.of[m->tokens] = r->count;
    mt_sample_start(sample, &counts);
    if (mt_has_token_axis(&m->config))
        place_tokens(r, sample);
    *mt_sample_integer(sample, m->labels, 0) = r->clip.label;
    sample->counters[m->labelled] = *mt_sample_floats(sample, m->weights, 0) = r->clip.label >= 0 ? 1 : 0;
    float *values = mt_sample_floats(sample, m->patches, 0);
    for (int64_t i = 0; i < r->count; i++)
        if (!copy_patch(r, r->tokens[i].patch, values + i * mt_patch_values(&m->config)))
            return mt_fail(err, MT_BAD_INPUT,
                           "patch %lld has a pixel that is not finite: mend the sample or leave it out",
                           (long long)r->tokens[i].patch);
    return MT_OK;
}
