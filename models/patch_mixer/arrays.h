/* arrays.h - find the arrays of one file of images or clips: within a .npz, or in files beside it. */
#ifndef MT_PATCH_MIXER_ARRAYS_H
#define MT_PATCH_MIXER_ARRAYS_H

#include "base/memory.h"
#include "format/array.h"

typedef enum mt_clip_array_id {
    MT_PIXELS,
    MT_LABELS,
    MT_LENGTHS,
    MT_VISIBLE_INDICES,
    MT_PATCH_POSITIONS,
    MT_CLIP_ARRAYS
} mt_clip_array_id;

typedef struct mt_clip_arrays {
    mt_array of[MT_CLIP_ARRAYS];
    const char *origin[MT_CLIP_ARRAYS]; /* "PATH" or "PATH: NAME"; NULL for one that is not there */
    const char *label_hint;             /* where labels were looked for */
    bool is_named_clips;
} mt_clip_arrays;

/* Whether by its name a file holds pixels, and is not the packed twin of one that does. */
bool mt_is_clip_file(const char *path);

typedef enum mt_split_name { MT_NAMED_TRAIN, MT_NAMED_VALID, MT_NAMED_TEST, MT_NAMED_NOTHING } mt_split_name;

mt_split_name mt_split_named(const char *path);

/* A .npz may hold several splits, of which `is_for_training` picks one. All lies in `heap`. */
mt_status mt_clip_arrays_load(mt_heap *heap, const char *path, bool is_for_training, mt_clip_arrays *out,
                              mt_error *err);

#endif
