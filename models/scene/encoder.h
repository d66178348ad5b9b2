/* encoder.h - Diffusion Planner's encoder, with the tensor names of its PyTorch state dict. */
#ifndef MT_SCENE_ENCODER_H
#define MT_SCENE_ENCODER_H

#include "graph/ops.h"
#include "layers/sizes.h"
#include "scene/elements.h"

/* Returns the encoding of every token: [tokens, 1, hidden_dim]. It becomes the graph's `encoding`. */
mt_value mt_encode_scene(mt_scope s, const mt_scene_config *config, const mt_elements *elements);
/* For a model's settings.read_sizes: adds the keys whose values the encoder's weights show. */
void mt_encoder_sizes(const mt_tensor_file *weights, json_t *sizes);

/* For a model's prediction form: the headings of a pose's columns. A position has the first two. */
extern const char *const mt_pose_columns[MT_POSE];

#endif
