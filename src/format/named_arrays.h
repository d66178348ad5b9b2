/* named_arrays.h - the inside of an mt_arrays: a caller's arrays, which readers take as they take a file's.
 */
#ifndef MT_FORMAT_NAMED_ARRAYS_H
#define MT_FORMAT_NAMED_ARRAYS_H

#include "format/array.h"

enum { MT_MAX_NAMED_ARRAYS = 64, MT_ARRAY_NAME_BYTES = 128, MT_ARRAY_LIST_BYTES = 640 };

/* A zeroed one is empty. It points into itself, so copy it only with mt_arrays_copy. */
struct mt_arrays {
    int count;
    struct mt_array_entry {
        mt_named_array shown; /* its name and shape point at the members below */
        char name[MT_ARRAY_NAME_BYTES];
        mt_array array; /* for text, only the dims and the data mean anything */
    } entries[MT_MAX_NAMED_ARRAYS];
};

/* As mt_arrays_set, for an array from a file. It must be in row-major order. */
mt_status mt_arrays_put(mt_arrays *arrays, const char *name, const mt_array *array, mt_error *err);
void mt_arrays_copy(mt_arrays *to, const mt_arrays *from);
/* Whether both lists have the same names, types, shapes and addresses, in the same order. */
bool mt_arrays_are_same(const mt_arrays *a, const mt_arrays *b);
/* Makes `to` item `index` of each array whose first axis has `count` items, and leaves the others out. */
void mt_arrays_slice(mt_arrays *to, const mt_arrays *from, int64_t count, int64_t index);
/* The array of that name; NULL if there is none, or if it holds text. */
const mt_array *mt_arrays_numbers(const mt_arrays *arrays, const char *name);
/* Gives the numbers of that name, or says why there are none. */
mt_status mt_arrays_load(const mt_arrays *arrays, const char *name, mt_array *array, mt_error *err);
/* Lists the arrays for a message, as "a, b, c" or "none", and returns `names`. */
const char *mt_arrays_names(const mt_arrays *arrays, char names[MT_ARRAY_LIST_BYTES]);

#endif
