/* sizes.h - the settings that an encoder's weights show by their shapes. */
#ifndef MT_SCENE_ENCODER_SIZES_H
#define MT_SCENE_ENCODER_SIZES_H

#include "format/safetensors.h"

#include <jansson.h>

void mt_encoder_sizes(const mt_tensor_file *weights, json_t *sizes);

#endif
