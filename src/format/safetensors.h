/* safetensors.h - read and write safetensors files. Messages start with the file's path. */
#ifndef MT_FORMAT_SAFETENSORS_H
#define MT_FORMAT_SAFETENSORS_H

#include "format/array.h"

enum { MT_TENSOR_HEADER_MAX = 32 << 20 }; /* bytes: room for some 200,000 tensors */

/* Metadata that opening a file checks, if it is there: eight hex digits of the CRC-32 of the whole file,
 * taken with those digits blank. */
#define MT_CHECKSUM_KEY "mixtrain_crc32"
#define MT_BLANK_CHECKSUM "00000000"

typedef struct mt_tensor_file mt_tensor_file;

/* Checks the whole header against the file's size. Allocates: for start-up only. */
mt_status mt_tensor_file_open(mt_tensor_file **out, const char *path, mt_error *err);
void mt_tensor_file_close(mt_tensor_file *file);
int64_t mt_tensor_file_count(const mt_tensor_file *file);
/* The CRC-32 that MT_CHECKSUM_KEY would state. */
uint32_t mt_tensor_file_checksum(const mt_tensor_file *file);
/* Names come in strcmp order. */
const char *mt_tensor_file_name(const mt_tensor_file *file, int64_t index);
/* NULL if absent. The array lasts until the file is closed. */
const mt_array *mt_tensor_file_find(const mt_tensor_file *file, const char *name);
/* A value of "__metadata__", or NULL. */
const char *mt_tensor_file_metadata(const mt_tensor_file *file, const char *key);

/* A float32 tensor to write. Rows (the last axis) start `row_stride` values apart, which drops
 * padding columns; 0 means that they follow one another. */
typedef struct mt_named_tensor {
    const char *name;
    mt_dims dims;
    const float *data;
    int64_t row_stride;
} mt_named_tensor;

typedef struct mt_metadata {
    const char *key;
    const char *value;
} mt_metadata;

/* Replaces `path` whole or not at all. Does not allocate, so it may run between steps. */
mt_status mt_tensor_file_write(const char *path, const mt_named_tensor *tensors, int64_t tensor_count,
                               const mt_metadata *metadata, int metadata_count, mt_error *err);

/* For a writer that shares the work out. The first gives the size of all that precedes the data, and
 * writes that to `out` unless it is NULL. The second gives `size` bytes of the data, from `begin` on. */
size_t mt_tensor_header(char *out, const mt_named_tensor *tensors, int64_t tensor_count,
                        const mt_metadata *metadata, int metadata_count);
void mt_tensor_data(char *out, const mt_named_tensor *tensors, int64_t begin, int64_t size);
/* The checksum's digits in a header, or NULL. */
char *mt_tensor_checksum_digits(char *header, size_t size);

#endif
