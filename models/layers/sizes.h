/* sizes.h - infer a model's size settings from the shapes of the tensors in a file of weights. */
#ifndef MT_LAYERS_SIZES_H
#define MT_LAYERS_SIZES_H

#include "format/safetensors.h"

#include <jansson.h>

/* Set sizes[key] to the length of the first axis of `tensor`. Returns false if the file lacks that tensor. */
bool mt_size_from_width(const mt_tensor_file *weights, const char *tensor, json_t *sizes, const char *key);
/* Set sizes[key] to the number of blocks `blocks`.0, `blocks`.1, ..., each of which must have a
 * norm1.weight. */
void mt_size_from_depth(const mt_tensor_file *weights, const char *blocks, json_t *sizes, const char *key);

#endif
