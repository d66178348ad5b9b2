/* arrays.h - find the arrays of one file of images or clips: within a .npz, or in files beside it. */
#ifndef MT_PATCH_MIXER_ARRAYS_H
#define MT_PATCH_MIXER_ARRAYS_H

#include "base/memory.h"
#include "format/array.h"

/* The arrays that a file may give. docs/images.md describes each. */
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
    /* for messages: "PATH" or "PATH: NAME"; NULL for an array that is absent */
    const char *origin[MT_CLIP_ARRAYS];
    const char *label_hint; /* for messages: where labels were looked for */
    /* the pixels are called "clips" or "videos", so their second axis is not taken for channels */
    bool is_named_clips;
} mt_clip_arrays;

/* Whether a file's name says that it holds pixels. A .gz file does not count if its decompressed copy lies
 * beside it. */
bool mt_is_clip_file(const char *path);

typedef enum mt_split_name { MT_NAMED_TRAIN, MT_NAMED_VALID, MT_NAMED_TEST, MT_NAMED_NOTHING } mt_split_name;

/* The split that a word in the path names, such as "train", "val" or "t10k". */
mt_split_name mt_split_named(const char *path);

/* Loads a file's arrays into `heap`. A .npz may hold several splits, of which `is_for_training` picks one. */
mt_status mt_clip_arrays_load(mt_heap *heap, const char *path, bool is_for_training, mt_clip_arrays *out,
                              mt_error *err);

#endif
