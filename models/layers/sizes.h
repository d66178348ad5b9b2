/* sizes.h - settings that a file of weights shows by its shapes, for an mt_model's read_sizes. */
#ifndef MT_LAYERS_SIZES_H
#define MT_LAYERS_SIZES_H

#include "format/safetensors.h"

#include <jansson.h>

/* The first axis of `tensor`. False if the file lacks it. */
bool mt_size_from_width(const mt_tensor_file *weights, const char *tensor, json_t *sizes, const char *key);
/* How many of `blocks`.0, `blocks`.1, ... there are. Each has a norm1. */
void mt_size_from_depth(const mt_tensor_file *weights, const char *blocks, json_t *sizes, const char *key);

#endif
