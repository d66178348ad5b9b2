/* view.h - one clip as the model sees it: fetched from its source, perhaps mirrored and shifted, and scaled.
 */
#ifndef MT_PATCH_MIXER_VIEW_H
#define MT_PATCH_MIXER_VIEW_H

#include "patch_mixer/mixer.h"

/* It belongs to one thread, and is used for one sample after another. */
typedef struct mt_clip_view {
    const mt_patch_mixer *model;
    mt_clip clip;               /* its label is one of the model's classes */
    int64_t grid[MT_GRID_AXES]; /* the clip's frames, and its rows and columns of patches */
    /* Pixel (y, x) of the view is pixel (y + down, x + right) of the clip, or of its mirror image. Beyond the
     * clip's edges it is black. */
    bool is_mirrored;
    int64_t down, right;

    mt_array pixels;    /* of a clip that its set does not hold */
    mt_arrays arrays;   /* of a sample from a program's source */
    uint8_t *synthetic; /* room for a synthetic clip */
    /* For each channel, what the model gets for each stored byte, under this black and full_scale. */
    float (*table)[UINT8_MAX + 1];
    float table_black, table_scale;
    bool is_table_finite; /* if not, bytes are scaled and checked one by one, as other types are */
} mt_clip_view;

/* The memory that mt_clip_view_start takes. */
int64_t mt_clip_view_bytes(const mt_patch_mixer *model);
mt_status mt_clip_view_start(mt_clip_view *view, const mt_patch_mixer *model, mt_heap *heap, mt_error *err);
/* Makes it a view of the source's clip as that is stored. Neither this nor the next allocates. */
mt_status mt_clip_view_open(mt_clip_view *view, mt_source source, mt_error *err);
/* Writes a patch's values in the order of a convolution's weights: channel, row, column. Patches are numbered
 * by frame, row and column. Returns false if a value is not finite. */
bool mt_clip_view_patch(const mt_clip_view *view, int64_t patch, float *out);

/* In thumbnail.c: draws the stored clip, as exports.thumbnail does. */
mt_status mt_clip_view_draw(const mt_clip_view *view, mt_svg *svg, double x, double y, double side,
                            mt_error *err);

#endif
