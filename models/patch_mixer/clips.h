/* clips.h - sets of images or clips in memory. An image is a clip of one frame. */
#ifndef MT_PATCH_MIXER_CLIPS_H
#define MT_PATCH_MIXER_CLIPS_H

#include "data/array_files.h"
#include "patch_mixer/config.h"

enum { MT_TIME, MT_HEIGHT, MT_WIDTH, MT_CHANNEL, MT_CLIP_AXES };

/* The arrays that a file may give. docs/image-files.md describes each. */
typedef enum mt_clip_array_id {
    MT_PIXELS = MT_INPUT_ARRAY,
    MT_LABELS = MT_TARGET_ARRAY,
    MT_LENGTHS,
    MT_VISIBLE_INDICES,
    MT_PATCH_POSITIONS,
    MT_CLIP_ARRAYS
} mt_clip_array_id;

extern const mt_array_names mt_clip_array_names;

/* One sample, as a view into its file's pixels. */
typedef struct mt_clip {
    const mt_array *pixels;
    int64_t first; /* the index in `pixels` of its first value */
    int64_t size[MT_CLIP_AXES], stride[MT_CLIP_AXES];
    float black, full_scale; /* a stored value v is scaled to (v - black) / full_scale */
    int32_t label;           /* -1 if its file has none */
    /* The patches that the file lists as visible, and their positions. Either may be NULL. Both have `listed`
     * entries, with -1 for padding. */
    const int32_t *visible_indices, *positions;
    int64_t listed;
    bool is_selected; /* it stores only the visible patches, so the indices just say where they belong */
} mt_clip;

typedef struct mt_clip_file {
    mt_file_arrays arrays;
    int64_t first, count;      /* the range of its samples in the set */
    const char *axes;          /* their order, as the key image_axes writes it */
    int64_t sample_stride;     /* values from one sample's start to the next */
    mt_clip form;              /* its first sample, with all its frames */
    int32_t *labels, *lengths; /* each sample's class and number of frames; NULL if not given */
    /* Over all its samples: one more than the greatest label, the fewest frames, and the most visible
     * patches. */
    int64_t classes, least_frames, most_visible;
    float least, most;           /* of its finite pixels, as they are stored */
    int64_t reach[MT_GRID_AXES]; /* the size of the grid that its patches' positions need */
} mt_clip_file;

typedef struct mt_clips {
    mt_collection collection;
    mt_clip_file *files;
    int64_t file_count;
    const char *range_key; /* the key that sets how its pixels are scaled */
    bool has_range;        /* that key is set */
    /* If not NULL, this source gives the samples. They count as one file, whose pixels have no `data`. */
    const mt_memory_set *source;
    bool *was_bad; /* for each of the source's samples: it could not be read at start-up */
    /* The names that its labels count, in UTF-8; NULL if its classes have only numbers. */
    const char *const *class_names;
    int64_t class_count;
    bool only_predicts;          /* it was opened for predictions, which need no labels */
    bool is_of_image_files;      /* its pixels were decoded and resized, now or when they were packed */
    struct mt_image_set *images; /* NULL unless it was opened from PNG and JPEG files */
    struct mt_clip_pack *packs;  /* NULL unless it was opened from packed sets */
    int64_t pack_count;
} mt_clips;

/* The format of such files, for a model whose state starts with an mt_patch_config. */
extern const mt_data_format mt_clip_format;

/* The patches on each axis of a clip's grid. A remainder of pixels is left out, as a convolution would. */
void mt_clip_grid(const mt_clip *clip, int64_t patch_size, int64_t grid[MT_GRID_AXES]);
/* Fills in a file's `count`, `sample_stride`, `form` and, unless that is set, `axes`, from the shape of its
 * pixels alone. */
mt_status mt_clip_file_measure(mt_clip_file *file, const mt_patch_config *config, mt_error *err);
/* Checks a file's loaded `arrays`, and fills in the rest of it but for `first`, `least` and `most`. */
mt_status mt_clip_file_take(mt_clip_file *file, const mt_set_spec *spec, mt_error *err);
/* One sample of a file, and sample `index` of a set. */
mt_clip mt_clip_of(const mt_clip_file *file, int64_t sample);
mt_clip mt_clips_at(const mt_clips *clips, int64_t index);

/* In clip_set.c, the steps of making a set in spec->heap: start it with room for `files`; add each, once the
 * next file's `arrays` are loaded; and follow the set's range of pixels. */
mt_status mt_clips_start(mt_clips **out, const mt_set_spec *spec, int64_t files, mt_error *err);
mt_status mt_clips_add_next(mt_clips *clips, const mt_set_spec *spec, mt_error *err);
void mt_clips_apply_range(mt_clips *clips, const mt_set_spec *spec);

/* In memory.c: the format's `arrays`. */
mt_status mt_collect_clip_arrays(const mt_set_spec *spec, const mt_collection **out, mt_error *err);
int64_t mt_clip_reserved_bytes(const void *model, int64_t most_samples);
/* In memory.c: asks the set's source for sample `index`, and makes `clip` a view into its `pixels`. They last
 * until `room` is next used. */
mt_status mt_clip_from_source(const mt_clips *clips, int64_t index, mt_arrays *room, mt_array *pixels,
                              mt_clip *clip, mt_error *err);

/* The rest is in synthetic.c. In a synthetic clip a bright square moves one patch per frame, and the label is
 * its direction. */
enum { MT_DIRECTIONS = 4 };
/* The sizes of the largest synthetic clip, without pixels. */
mt_clip mt_synthetic_form(const mt_patch_config *config);
/* Makes up the source's clip. Its values go in `room`, and `pixels` is filled in to describe them. */
mt_clip mt_synthetic_clip(const mt_patch_config *config, mt_source source, mt_array *pixels, uint8_t *room);

#endif
