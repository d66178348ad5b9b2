/* npz.h - read arrays from NumPy .npz archives, into buffers that are allocated once.
 *
 * A reader serves one thread, and any number of files in turn. Only creating it allocates. An array is
 * decompressed only when it is asked for. Every message starts with the file's path. */
#ifndef MT_FORMAT_NPZ_H
#define MT_FORMAT_NPZ_H

#include "base/memory.h"
#include "format/array.h"

enum { MT_NPZ_NAMES_BYTES = 640 };

typedef struct mt_npz mt_npz;

/* Creates a reader for arrays of up to `max_array_bytes` each, uncompressed and with the .npy header. The
 * buffers' pages take memory only once a file needs them. */
mt_status mt_npz_create(mt_npz **out, size_t max_array_bytes, mt_error *err);
/* Creates a reader that fits the largest array of one file, and opens that file. The caller must destroy *out
 * even if this fails. */
mt_status mt_npz_create_for(mt_npz **out, const char *path, mt_error *err);
/* Closes the open file, if any, and frees the reader. `npz` may be NULL. */
void mt_npz_destroy(mt_npz *npz);
/* Returns the host memory that a reader uses on arrays of up to `max_array_bytes`, whatever its limit. */
size_t mt_npz_host_bytes(size_t max_array_bytes);

/* Closes the reader's previous file, if any, and reads the list of arrays in this one. */
mt_status mt_npz_open(mt_npz *npz, const char *path, mt_error *err);
/* Returns whether the open file has an array `name`, given without ".npy". */
bool mt_npz_has(const mt_npz *npz, const char *name);
/* Returns whether the open file has exactly one array, and if so writes its name. */
bool mt_npz_has_only(const mt_npz *npz, char name[MT_NPZ_NAMES_BYTES]);
/* Lists the open file's arrays for a message, as "a, b, c" or "none", and returns `names`. */
const char *mt_npz_names(const mt_npz *npz, char names[MT_NPZ_NAMES_BYTES]);
/* Decompresses the array `name`, given without ".npy", and checks its CRC. The array's data is valid until
 * the reader next loads an array or opens a file. */
mt_status mt_npz_load(mt_npz *npz, const char *name, mt_array *array, mt_error *err);
/* As mt_npz_load, but for an array of any size, whose data is allocated in `heap`. Raises *scratch_bytes to
 * the memory that it took besides, for a while. */
mt_status mt_npz_load_into(mt_npz *npz, const char *name, mt_heap *heap, mt_array *array,
                           int64_t *scratch_bytes, mt_error *err);

#endif
