/* safetensors.h - read and write safetensors files. Messages start with the file's path. */
#ifndef MT_FORMAT_SAFETENSORS_H
#define MT_FORMAT_SAFETENSORS_H

#include "format/array.h"

enum { MT_TENSOR_HEADER_MAX = 32 << 20 }; /* bytes: room for some 200,000 tensors */

/* The metadata key of a file's checksum: the CRC-32 of the whole file as eight hex digits, computed with
 * MT_BLANK_CHECKSUM in their place. Opening a file verifies the checksum if the key is present. */
#define MT_CHECKSUM_KEY "mixtrain_crc32"
#define MT_BLANK_CHECKSUM "00000000"

typedef struct mt_tensor_file mt_tensor_file;

/* Checks the header against the file's size, and then reads the whole file into memory. Allocates: for
 * start-up only. */
mt_status mt_tensor_file_open(mt_tensor_file **out, const char *path, mt_error *err);
/* `file` may be NULL. */
void mt_tensor_file_close(mt_tensor_file *file);
/* Returns the number of tensors. */
int64_t mt_tensor_file_count(const mt_tensor_file *file);
/* Returns the file's CRC-32 as MT_CHECKSUM_KEY defines it, whether or not the file has that key. */
uint32_t mt_tensor_file_checksum(const mt_tensor_file *file);
/* Returns the name of tensor `index`. Tensors are numbered in strcmp order of their names. */
const char *mt_tensor_file_name(const mt_tensor_file *file, int64_t index);
/* Returns the tensor `name`, or NULL if there is none. The array is valid until the file is closed. */
const mt_array *mt_tensor_file_find(const mt_tensor_file *file, const char *name);
/* Calls `shorten` on a copy of each tensor's name, which it may change in place, and knows the tensors by the
 * new names from then on. Fails if two become the same; that message has no path. */
mt_status mt_tensor_file_rename(mt_tensor_file *file, void (*shorten)(void *owner, char *name), void *owner,
                                mt_error *err);
/* Returns the value of `key` in the file's "__metadata__", or NULL if there is none. */
const char *mt_tensor_file_metadata(const mt_tensor_file *file, const char *key);

/* A float32 tensor to write. */
typedef struct mt_named_tensor {
    const char *name;
    mt_dims dims;
    const float *data;
    /* Values from the start of one row (the last axis) to the next in `data`. Padding between rows is not
     * written. 0 means that the rows are contiguous. */
    int64_t row_stride;
} mt_named_tensor;

typedef struct mt_metadata {
    const char *key;
    const char *value;
} mt_metadata;

/* Replaces the file atomically. Adds no checksum. Does not allocate, so it may run between steps. */
mt_status mt_tensor_file_write(const char *path, const mt_named_tensor *tensors, int64_t tensor_count,
                               const mt_metadata *metadata, int metadata_count, mt_error *err);

/* The next three serve a writer that splits a file among threads.
 *
 * Returns the size of all that precedes the data: the 8-byte length and the JSON header. Also writes those
 * bytes to `out`, unless it is NULL. */
size_t mt_tensor_header(char *out, const mt_named_tensor *tensors, int64_t tensor_count,
                        const mt_metadata *metadata, int metadata_count);
/* Copies `size` bytes of the file's data section to `out`, starting at byte `begin` of that section. */
void mt_tensor_data(char *out, const mt_named_tensor *tensors, int64_t begin, int64_t size);
/* Returns where the value of MT_CHECKSUM_KEY starts in a header of `size` bytes, or NULL if it has none. */
char *mt_tensor_checksum_digits(char *header, size_t size);

#endif
