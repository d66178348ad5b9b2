/* npy.h - NumPy's .npy format, versions 1 to 3: floats of 16 to 64 bits, integers and booleans. */
#ifndef MT_FORMAT_NPY_H
#define MT_FORMAT_NPY_H

#include "base/memory.h"
#include "format/array.h"

/* Point *array into a whole .npy file in memory. Does not allocate. A message has no subject, as in
 * "holds text ...": the caller puts the file's name before it. */
mt_status mt_npy_parse(const void *bytes, size_t size, mt_array *array, mt_error *err);

/* Read a .npy file into `heap`. Its header is checked first. Messages start with the path. */
mt_status mt_npy_load(mt_heap *heap, const char *path, mt_array *array, mt_error *err);

#endif
