/* mixer.h - the state of the model "patch_mixer", and the parts that share it. */
#ifndef MT_PATCH_MIXER_MIXER_H
#define MT_PATCH_MIXER_MIXER_H

#include "model/model.h"
#include "patch_mixer/clips.h"

typedef struct mt_patch_mixer {
    mt_patch_config config; /* first, since the keys fill it by offset */
    int64_t most_patches;   /* of a sample, before visible_share */
    int64_t grid[MT_GRID_AXES];
    bool has_positions; /* else a token's slot, its number in `grid`, gives its angles */
    bool has_synthetic;
    int tokens; /* a space; without attention blocks only if there are no Mixer blocks either */
    /* Inputs. With Mixer blocks the patches are per sample, and else per token. */
    int patches, labels, weights;
    int ranges, mixer_rows, positions;
    int labelled; /* a tally */
} mt_patch_mixer;

static inline int64_t mt_patch_values(const mt_patch_config *c)
{
    return c->in_channels * c->patch_size * c->patch_size;
}

static inline bool mt_has_token_axis(const mt_patch_config *c)
{
    return c->attention_depth > 0 || c->mixer_depth == 0;
}

/* fit.c. Fill in the sizes that the settings leave to the data, and check the data against the others. */
mt_status mt_patch_mixer_fit(mt_patch_mixer *m, const mt_declaration *from, mt_error *err);

/* graph.c */
void mt_patch_mixer_build(const void *state, mt_scope root);

/* tokens.c. The model's mt_sample_reader. */
int64_t mt_patch_reader_bytes(const void *state);
mt_status mt_patch_reader_open(const void *state, mt_heap *heap, void **out, mt_error *err);
mt_status mt_patch_reader_read(void *opened, mt_source source, mt_sample *sample, mt_error *err);

#endif
