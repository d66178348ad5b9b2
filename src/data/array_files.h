/* array_files.h - find a model's arrays by their usual names: within a .npz, in .npy or IDX files beside each
 * other, or in a program's memory. */
#ifndef MT_DATA_ARRAY_FILES_H
#define MT_DATA_ARRAY_FILES_H

#include "data/kinds.h"
#include "format/array.h"

/* Every table of names starts with these two arrays. Any further ones are optional. */
enum { MT_INPUT_ARRAY, MT_TARGET_ARRAY, MT_MOST_FILE_ARRAYS = 5 };

/* What a model's arrays may be called. Each list ends with NULL. */
typedef struct mt_array_names {
    const char *noun;                           /* what the inputs hold, for messages: "pixels" */
    const char *words[MT_MOST_FILE_ARRAYS][12]; /* the names of each array, the usual one first */
    const char *outputs[4];                     /* arrays by which a file that `predict` wrote is known */
} mt_array_names;

/* The arrays that were found for one file of inputs. */
typedef struct mt_file_arrays {
    mt_array of[MT_MOST_FILE_ARRAYS];
    /* for messages: "PATH", "PATH: NAME" or in memory "NAME"; NULL for an array that is absent */
    const char *origin[MT_MOST_FILE_ARRAYS];
    bool is_mapped[MT_MOST_FILE_ARRAYS]; /* the values stay in their file, and take no private memory */
    const char *label_hint;  /* for messages: if the targets are absent, where they were looked for */
    const char *inputs_word; /* the table's word that the inputs are named with; "" if none */
    int64_t loading_bytes;   /* the most memory that reading one of them took besides the array's own */
} mt_file_arrays;

/* Whether a file's name says that it holds inputs. A .gz file does not count if its decompressed copy lies
 * beside it. A .npz that is named for another array, such as labels, counts only if it has inputs too. */
bool mt_is_array_file(const mt_array_names *names, const char *path);
/* Whether a file is a .npz with a model's outputs and no inputs, as `predict` writes. */
bool mt_is_prediction_file(const mt_array_names *names, const char *path);

/* Gets one file's arrays. Their values and texts last as long as spec->heap, but *arrays itself does not. */
typedef mt_status mt_array_taker(void *owner, const mt_set_spec *spec, const mt_file_arrays *arrays,
                                 mt_error *err);
/* Loads the arrays of each of spec->files that belongs to spec's split, and calls `take` for them: at least
 * once, unless it fails. Tells the user which files it leaves out. */
mt_status mt_take_array_files(const mt_array_names *names, const mt_set_spec *spec, mt_array_taker *take,
                              void *owner, mt_error *err);
/* Finds the arrays among a program's, as in a .npz. *out points into `arrays`. Does not allocate. */
mt_status mt_find_arrays(const mt_array_names *names, const mt_set_spec *spec, const mt_arrays *arrays,
                         mt_file_arrays *out, mt_error *err);

/* Has a sample of a mapped array read from its file, and fails if the file has been cut short, since touching
 * the sample would then end the process. `stride` is the number of values from one sample's start to the
 * next. Does not allocate. */
mt_status mt_check_mapped(const mt_array *array, int64_t sample, int64_t stride, mt_error *err);

#endif
