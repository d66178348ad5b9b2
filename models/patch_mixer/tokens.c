/* tokens.c - from a clip to a sample: choose its patches, give each a place, and copy its pixels. */
#include "patch_mixer/augment.h"

typedef struct token {
    int64_t patch; /* its number among the clip's stored ones */
    int32_t place[MT_GRID_AXES];
} token;

typedef struct reader {
    const mt_patch_mixer *model;
    token *tokens;
    int64_t count;
    mt_clip_view own, partner; /* the second is the other sample of a blend */
    float *patch;              /* room for one of the partner's patches */
} reader;

int64_t mt_patch_reader_bytes(const void *state)
{
    const mt_patch_mixer *m = state;
    return m->most_patches * (int64_t)sizeof(token) + 2 * mt_clip_view_bytes(m) +
           mt_patch_values(&m->config) * (int64_t)sizeof(float);
}

mt_status mt_patch_reader_open(const void *state, mt_heap *heap, void **out, mt_error *err)
{
    reader *r;
    MT_NEW(heap, r, 1, err);
    r->model = state;
    MT_NEW(heap, r->tokens, r->model->most_patches, err);
    MT_NEW(heap, r->patch, mt_patch_values(&r->model->config), err);
    MT_TRY(mt_clip_view_start(&r->own, r->model, heap, err));
    MT_TRY(mt_clip_view_start(&r->partner, r->model, heap, err));
    *out = r;
    return MT_OK;
}

static int64_t per_frame(const reader *r)
{
    return r->own.grid[MT_HEIGHT] * r->own.grid[MT_WIDTH];
}

static token token_at(const reader *r, int64_t number)
{
    return (token){number,
                   {(int32_t)(number / per_frame(r)),
                    (int32_t)(number % per_frame(r) / r->own.grid[MT_WIDTH]),
                    (int32_t)(number % r->own.grid[MT_WIDTH])}};
}

static void take_as_listed(reader *r)
{
    const mt_clip *clip = &r->own.clip;
    int64_t listed = clip->visible_indices ? clip->listed : r->own.grid[MT_TIME] * per_frame(r);
    for (int64_t i = 0; i < listed; i++) {
        int64_t number = clip->visible_indices ? clip->visible_indices[i] : i;
        if (number < 0)
            continue;
        if (clip->visible_indices && r->own.is_mirrored) /* the same patches are now on the other side */
            number += r->own.grid[MT_WIDTH] - 1 - 2 * (number % r->own.grid[MT_WIDTH]);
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
    int64_t part = mt_max(1, r->own.grid[MT_TIME] / wanted);
    for (int64_t i = 0; i < wanted; i++) {
        int64_t within = source->augment ? mt_random_below(&source->draws, part) : part / 2;
        int64_t frame = mt_min(r->own.grid[MT_TIME] - 1, i * part + within);
        for (int64_t patch = 0; patch < per_frame(r); patch++) {
            token *next = &r->tokens[r->count++];
            *next = token_at(r, frame * per_frame(r) + patch);
            if (as_tall_image) {
                next->place[MT_TIME] = 0;
                next->place[MT_HEIGHT] += (int32_t)(i * r->own.grid[MT_HEIGHT]);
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
    bool keeps_indices = r->own.clip.visible_indices && (!source.augment || source.place < indexed);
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

static mt_status copy_patches(const reader *r, float *values, mt_error *err)
{
    for (int64_t i = 0; i < r->count; i++, values += mt_patch_values(&r->model->config))
        if (!mt_clip_view_patch(&r->own, r->tokens[i].patch, values))
            return mt_fail(err, MT_BAD_INPUT,
                           "patch %lld has a pixel that is not finite: mend the sample or leave it out",
                           (long long)r->tokens[i].patch);
    return MT_OK;
}

/* Blends a partner into the copied patches, and gives its share. If the partner turns out to be a bad sample,
 * the patches are copied again and the share is 0. */
static mt_status mix_up(reader *r, mt_random *random, float *values, float *share, mt_error *err)
{
    const int64_t size = mt_patch_values(&r->model->config);
    MT_TRY(mt_draw_partner(&r->partner, random, share, err));
    for (int64_t i = 0; *share > 0 && i < r->count; i++) {
        if (mt_blend_patch(&r->own, &r->partner, *share, r->tokens[i].patch, values + i * size, r->patch))
            continue;
        *share = 0;
        MT_TRY(copy_patches(r, values, err));
    }
    return MT_OK;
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
    mt_random random = mt_random_start(source.draws.state, "augmentation", 0);
    MT_TRY(mt_clip_view_open(&r->own, source, err));
    if (source.augment)
        mt_flip_and_crop(&r->own, &random);
    choose_tokens(r, source);

    mt_counts counts = {{0}};
    counts.of[m->tokens] = r->count;
    mt_sample_start(sample, &counts);
    if (mt_has_token_axis(&m->config))
        place_tokens(r, sample);
    const int32_t label = r->own.clip.label;
    *mt_sample_integer(sample, m->labels, 0) = label;
    sample->counters[m->labelled] = *mt_sample_floats(sample, m->weights, 0) = label >= 0 ? 1 : 0;
    float *values = mt_sample_floats(sample, m->patches, 0);
    float share = 0;
    MT_TRY(copy_patches(r, values, err));
    if (!m->target_shifts || label < 0)
        return MT_OK;
    if (source.augment)
        MT_TRY(mix_up(r, &random, values, &share, err));
    mt_write_target_shifts(&m->config, label, r->partner.clip.label, share,
                           mt_sample_floats(sample, m->target_shifts, 0));
    return MT_OK;
}

mt_status mt_patch_reader_draw(void *opened, mt_source source, mt_svg *svg, double x, double y, double side,
                               mt_error *err)
{
    reader *r = opened;
    MT_TRY(mt_clip_view_open(&r->own, source, err));
    return mt_clip_view_draw(&r->own, svg, x, y, side, err);
}
