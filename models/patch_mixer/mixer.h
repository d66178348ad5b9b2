/* mixer.h - the state of the model "patch_mixer", and the parts that share it. */
#ifndef MT_PATCH_MIXER_MIXER_H
#define MT_PATCH_MIXER_MIXER_H

#include "model/model.h"
#include "patch_mixer/clips.h"

/* Some pixels as they are stored, and as the model gets them. */
typedef struct mt_pixel_scale {
    char type[16];      /* as NumPy names it; empty if the scale is not known */
    double least, most; /* of the stored values */
    /* The model gets offset + gain * v for a stored value v, with the channels' average mean and deviation.
     */
    double offset, gain;
    double black, white; /* the train_pixel_range that they are read with; both 0 if there is none */
} mt_pixel_scale;

/* How large a run's samples are, at most. Its checkpoints record this for a predictor, which has no data to
 * be sized by. All is 0 if it is not known. */
typedef struct mt_clip_extent {
    int64_t reach[MT_GRID_AXES]; /* the frames, and the rows and columns of patches */
    int64_t patches;
} mt_clip_extent;

/* The model's class for each of a set's named classes, or -1 where it has none. */
typedef struct mt_class_map {
    const mt_clips *clips; /* NULL if the set's labels are the model's classes as they are */
    const int32_t *classes;
} mt_class_map;

typedef struct mt_patch_mixer {
    mt_patch_config config;     /* first, since the keys fill it by offset */
    int64_t most_patches;       /* the most patches in a sample, before visible_share drops any */
    int64_t grid[MT_GRID_AXES]; /* the frames, rows and columns of RoPE's table */
    bool has_positions; /* the batch has `positions`. If not, a token's slot is its number in `grid` */
    bool has_synthetic; /* one of the sets is synthetic, so a reader needs room for a clip */
    int tokens;         /* the ragged axis of the visible patches, if mt_has_token_axis */
    /* Inputs. With Mixer blocks the patches are per sample, and else per token. */
    int patches, labels, weights;
    /* Inputs for the axis `tokens`: each sample's range, each token's row in the Mixer's output, and its
     * time, row and column. */
    int ranges, mixer_rows, positions;
    int patch_numbers; /* an input for that axis only with with_tokens, and else 0 */
    mt_clip_extent extent;
    int labelled;                 /* a counter of the samples that have a label */
    mt_pixel_scale trained_scale; /* that of the pixels on which the weights are trained */
    /* An input only with mixup or label smoothing, and else 0: for each class, the one-hot label minus the
     * soft target, times num_classes. */
    int target_shifts;
    const mt_set *train_set;        /* from which mixup draws partners */
    const char *const *class_names; /* [num_classes], or NULL if the classes are only numbered */
    mt_class_map class_maps[2];     /* for the training set and the validation set */
    bool has_new_head; /* the starting weights have a head for other classes, which is not loaded */
} mt_patch_mixer;

static inline int64_t mt_patch_values(const mt_patch_config *c)
{
    return c->in_channels * c->patch_size * c->patch_size;
}

/* Whether the graph has tokens on a ragged axis. Mixer blocks alone need none, since all samples then have
 * the same patches. */
static inline bool mt_has_token_axis(const mt_patch_config *c)
{
    return c->attention_depth > 0 || c->mixer_depth == 0;
}

/* In fit.c: fills in the sizes that the settings leave to the data, and checks the data against the
 * others. */
mt_status mt_patch_mixer_fit(mt_patch_mixer *m, const mt_declaration *from, mt_error *err);
/* In fit.c: adds the model's `extent` to a record of its normalisation, if it is known. */
void mt_record_extent(const mt_patch_mixer *m, json_t *record);
/* In fit.c: refuses a file that a model which has been sized cannot take. Does not allocate. */
mt_status mt_check_clips_fit(const mt_patch_mixer *m, const mt_clip_file *file, mt_error *err);

/* In scale.c: settles trained_scale, and refuses files whose pixels are on another. */
mt_status mt_check_pixel_scales(mt_patch_mixer *m, const mt_declaration *from, mt_error *err);
/* In scale.c: scales a set's pixels as in training, and refuses those that are on another scale. Does not
 * allocate. */
mt_status mt_follow_trained_scale(const mt_patch_mixer *m, const mt_clips *clips, const mt_logger *logger,
                                  mt_error *err);
/* In scale.c: a new record of the normalisation, with trained_scale. */
json_t *mt_pixel_scale_record(const void *state);

/* In classes.c: settles num_classes unless no data shows it, class_names, class_maps and has_new_head. */
mt_status mt_settle_classes(mt_patch_mixer *m, const mt_declaration *from, mt_heap *heap, mt_error *err);
/* In classes.c: adds class_names to a record of the normalisation, if there are any. */
void mt_record_class_names(const mt_patch_mixer *m, json_t *record);
/* In classes.c: the model's class for a label of `clips`, which is NULL for a synthetic set. */
int32_t mt_class_of_label(const mt_patch_mixer *m, const mt_clips *clips, int32_t label);

/* In augment.c: refuses a training set that the settings cannot augment. */
mt_status mt_check_augmentation(const mt_patch_config *config, const mt_declaration *from, mt_error *err);

/* In graph.c: the model's graph.build. */
void mt_patch_mixer_build(const void *state, mt_scope root);

/* In tokens.c: the model's mt_sample_reader, and its exports.thumbnail. */
int64_t mt_patch_reader_bytes(const void *state);
mt_status mt_patch_reader_open(const void *state, mt_heap *heap, void **out, mt_error *err);
mt_status mt_patch_reader_read(void *opened, mt_source source, mt_sample *sample, mt_error *err);
mt_status mt_patch_reader_draw(void *opened, mt_source source, mt_svg *svg, double x, double y, double side,
                               mt_error *err);

#endif
