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

#endif
