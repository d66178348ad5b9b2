/* npz.h - read arrays from NumPy .npz archives into buffers that are allocated once.
 *
 * One reader serves one thread, for any number of files. Only creating it allocates.
 * Members that are never asked for are never decoded. Every message starts with the file's path. */
#ifndef MT_FORMAT_NPZ_H
#define MT_FORMAT_NPZ_H

#include "format/array.h"

enum { MT_NPZ_NAMES_BYTES = 640 };

typedef struct mt_npz mt_npz;

/* `max_array_bytes` bounds one member, inflated. Pages take memory only once a file needs them. */
mt_status mt_npz_create(mt_npz **out, size_t max_array_bytes, mt_error *err);
/* One for this file alone, already open. On failure too, destroy it. */
mt_status mt_npz_create_for(mt_npz **out, const char *path, mt_error *err);
void mt_npz_destroy(mt_npz *npz);
/* The most host memory that such a reader can take. */
size_t mt_npz_host_bytes(size_t max_array_bytes);

/* Close the file before, if any, and read this one's directory. */
mt_status mt_npz_open(mt_npz *npz, const char *path, mt_error *err);
bool mt_npz_has(const mt_npz *npz, const char *name);
/* Its arrays, as a list for messages. Returns `names`. */
const char *mt_npz_names(const mt_npz *npz, char names[MT_NPZ_NAMES_BYTES]);
/* Inflate member `name` (without ".npy") and check its CRC. *array lasts until the next call. */
mt_status mt_npz_load(mt_npz *npz, const char *name, mt_array *array, mt_error *err);

#endif
