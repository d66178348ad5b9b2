/* clips.h - sets of images or clips in memory. An image is a clip of one frame. */
#ifndef MT_PATCH_MIXER_CLIPS_H
#define MT_PATCH_MIXER_CLIPS_H

#include "data/kinds.h"
#include "patch_mixer/arrays.h"
#include "patch_mixer/config.h"

enum { MT_TIME, MT_HEIGHT, MT_WIDTH, MT_CHANNEL, MT_CLIP_AXES };

typedef struct mt_clip {
    const mt_array *pixels;
    int64_t first; /* its first value's index among them */
    int64_t size[MT_CLIP_AXES], stride[MT_CLIP_AXES];
    float full_scale; /* the stored value that means 1 */
    int32_t label;    /* -1 if its file has none */
    /* Either may be NULL; both have `listed` entries, and -1 for padding. */
    const int32_t *visible_indices, *positions;
    int64_t listed;
    bool is_selected; /* its patches are the visible ones already, so the indices only place them */
} mt_clip;

typedef struct mt_clip_file {
    mt_clip_arrays arrays;
    int64_t first, count; /* its samples within the set */
    const char *axes;
    int64_t sample_stride;
    mt_clip form; /* of its first sample, at the full length */
    int32_t *labels, *lengths;
    /* Over its samples. */
    int64_t classes, least_frames, most_visible;
    int64_t reach[MT_GRID_AXES]; /* of the patches' places */
} mt_clip_file;

typedef struct mt_clips {
    mt_collection collection;
    mt_clip_file *files;
    int64_t file_count;
} mt_clips;

/* For a model whose state starts with an mt_patch_config. */
extern const mt_data_format mt_clip_format;

/* The patches on each axis of a clip's grid. A remainder of pixels is left out, as a convolution would. */
void mt_clip_grid(const mt_clip *clip, int64_t patch_size, int64_t grid[MT_GRID_AXES]);
mt_clip mt_clips_at(const mt_clips *clips, int64_t index);

/* synthetic.c. A bright square moves a patch a frame, and the label is its direction. */
enum { MT_DIRECTIONS = 4 };
/* The largest, without pixels. */
mt_clip mt_synthetic_form(const mt_patch_config *config);
/* `pixels` gets the values, in `room`. */
mt_clip mt_synthetic_clip(const mt_patch_config *config, mt_source source, mt_array *pixels, uint8_t *room);

#endif
