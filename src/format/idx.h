/* idx.h - read the IDX format of MNIST and Fashion-MNIST, gzipped or not. Allocates: for start-up only. */
#ifndef MT_FORMAT_IDX_H
#define MT_FORMAT_IDX_H

#include "base/memory.h"
#include "format/array.h"

/* Returns whether a file's first `size` bytes are the start of an IDX file or of any gzip file. */
bool mt_may_be_idx(const void *head, size_t size);
/* Reads the file's array, with its values allocated in `heap`. Messages start with the path. */
mt_status mt_idx_load(mt_heap *heap, const char *path, mt_array *array, mt_error *err);

#endif
