/* idx.h - the IDX format of MNIST and its kin, gzipped or not. Allocates: for start-up only. */
#ifndef MT_FORMAT_IDX_H
#define MT_FORMAT_IDX_H

#include "base/memory.h"
#include "format/array.h"

/* Whether a file that starts so is IDX or gzip. */
bool mt_may_be_idx(const void *head, size_t size);
/* Read it into `heap`. Messages start with the path. */
mt_status mt_idx_load(mt_heap *heap, const char *path, mt_array *array, mt_error *err);

#endif
