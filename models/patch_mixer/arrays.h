/* arrays.h - find the arrays of one file of images or clips: within a .npz, in files beside it, or in memory.
 */
#ifndef MT_PATCH_MIXER_ARRAYS_H
#define MT_PATCH_MIXER_ARRAYS_H

#include "data/kinds.h"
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
    /* for messages: "PATH", "PATH: NAME" or in memory "NAME"; NULL for an array that is absent */
    const char *origin[MT_CLIP_ARRAYS];
    const char *label_hint; /* for messages: if labels are absent, where they were looked for */
    /* the pixels are called "clips" or "videos", so their second axis is not taken for channels */
    bool is_named_clips;
    int64_t loading_bytes; /* the most memory that reading one of them took besides the array's own */
} mt_clip_arrays;

/* Whether a file's name says that it holds pixels. A .gz file does not count if its decompressed copy lies
 * beside it. A .npz that is named for another array, such as labels, counts only if it has pixels too. */
bool mt_is_clip_file(const char *path);
/* Whether a file is a .npz with logits and no pixels, as `predict` writes. */
bool mt_is_prediction_file(const char *path);

/* The split that a word in the path names, such as "train", "val" or "t10k"; MT_SPLIT_AUTO if none does. */
mt_data_split mt_split_named(const char *path);

/* Loads a file's arrays into spec->heap. A .npz may hold several splits, of which `spec` picks one.
 * `is_named` says that the file itself is named for that split. */
mt_status mt_clip_arrays_load(const mt_set_spec *spec, const char *path, bool is_named, mt_clip_arrays *out,
                              mt_error *err);
/* Finds them among a program's arrays, as in a .npz. *out points into `arrays`. Does not allocate. */
mt_status mt_clip_arrays_find(const mt_set_spec *spec, const mt_arrays *arrays, mt_clip_arrays *out,
                              mt_error *err);

#endif
