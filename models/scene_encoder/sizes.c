#include "scene_encoder/sizes.h"

#include <stdio.h>

static bool add_width(const mt_tensor_file *weights, const char *tensor, json_t *sizes, const char *key)
{
    const mt_array *array = mt_tensor_file_find(weights, tensor);
    return array && array->dims.rank > 0 &&
           json_object_set_new(sizes, key, json_integer(array->dims.size[0])) == 0;
}

static void add_depth(const mt_tensor_file *weights, const char *module, json_t *sizes, const char *key)
{
    int depth = -1;
    char name[96];
    do
        snprintf(name, sizeof name, "encoder.%s.blocks.%d.norm1.weight", module, ++depth);
    while (mt_tensor_file_find(weights, name));
    json_object_set_new(sizes, key, json_integer(depth));
}

/* Every kind of element has the same Mixer, so the lanes' speaks for all. */
void mt_encoder_sizes(const mt_tensor_file *weights, json_t *sizes)
{
    add_width(weights, "encoder.lane_encoder.token_pre_project.fc1.weight", sizes, "encoder_mixer_token_dim");
    if (add_width(weights, "encoder.lane_encoder.channel_pre_project.fc1.weight", sizes,
                  "encoder_mixer_hidden_dim"))
        add_depth(weights, "lane_encoder", sizes, "encoder_mixer_depth");
    if (add_width(weights, "encoder.fusion.norm.weight", sizes, "hidden_dim"))
        add_depth(weights, "fusion", sizes, "encoder_fusion_depth");
}
