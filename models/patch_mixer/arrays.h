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

/* Whether a file of that name holds pixels, and not what goes with them. */
bool mt_is_clip_file(const char *name);
/* A .npz may hold several splits, of which `is_for_training` picks one. All lies in `heap`. */
mt_status mt_clip_arrays_load(mt_heap *heap, const char *path, bool is_for_training, mt_clip_arrays *out,
                              mt_error *err);

#endif
