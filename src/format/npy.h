/* npy.h - read NumPy's .npy format, versions 1 to 3: floats of 16 to 64 bits, integers and booleans. */
#ifndef MT_FORMAT_NPY_H
#define MT_FORMAT_NPY_H

#include "base/memory.h"
#include "format/array.h"

/* Parses a whole .npy file that is in memory. *array points into `bytes`. Does not allocate. A message starts
 * with a verb, as in "holds text ...", so the caller must put the file's name before it. */
mt_status mt_npy_parse(const void *bytes, size_t size, mt_array *array, mt_error *err);

/* Reads a .npy file, with its values allocated in `heap`. The header is checked against the file's size
 * before that allocation. Messages start with the path. */
mt_status mt_npy_load(mt_heap *heap, const char *path, mt_array *array, mt_error *err);
/* As mt_npy_load, but an array of 1 MiB or more stays in its file, which is mapped read-only for as long as
 * `heap` lasts. *is_mapped says whether it does. */
mt_status mt_npy_map(mt_heap *heap, const char *path, mt_array *array, bool *is_mapped, mt_error *err);

#endif
