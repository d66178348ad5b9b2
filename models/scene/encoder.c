#include "scene/encoder.h"

#include "layers/layers.h"

enum { VECTOR_WIDTH = 128 }; /* the width of the MLPs for the goal, the ego's shape and the turn indicators */

const char *const mt_pose_columns[MT_POSE] = {"x", "y", "cos_heading", "sin_heading"};

/* [elements, points, features] -> [elements, 1, channels] */
static mt_value mixer(mt_scope s, const mt_scene_config *c, const mt_kind *kind)
{
    int64_t channels = c->encoder_mixer_hidden_dim;
    int64_t tokens = c->encoder_mixer_token_dim;
    mt_value x = mt_batch_input(s, kind->values);
    x = mt_mlp(mt_sub(s, "channel_pre_project"), x,
               (mt_mlp_spec){kind->features, channels, channels, .is_mixer_layer = true});
    if (c->use_rope)
        x = mt_rope(s, x, c->rope_theta);
    x = mt_mlp_over_tokens(mt_sub(s, "token_pre_project"), x,
                           (mt_mlp_spec){kind->points, tokens, tokens, .is_mixer_layer = true});
    for (int i = 0; i < c->encoder_mixer_depth; i++)
        x = mt_mixer_block(mt_sub(s, "blocks.%d", i), x, c->encoder_drop_path_rate);
    return mt_mean_of_tokens(s, x);
}

static mt_value project(mt_scope s, const mt_scene_config *c, mt_value z)
{
    mt_mlp_spec spec = {mt_shape_of(s, z).cols, c->hidden_dim, c->hidden_dim, c->encoder_drop_path_rate};
    z = mt_layer_norm(mt_sub(s, "norm"), z);
    return mt_mlp(mt_sub(s, "emb_project"), z, spec);
}

static mt_value embed(mt_scope s, int input, int64_t features, int64_t width, mt_init init)
{
    return mt_linear(s, mt_batch_input(s, input), (mt_linear_spec){features, width, init});
}

static mt_value encode_neighbors(mt_scope s, const mt_scene_config *c, const mt_kind *kind)
{
    mt_value z = mixer(s, c, kind);
    mt_value type = embed(mt_sub(s, "type_emb"), kind->extra, MT_NEIGHBOR_TYPES, c->encoder_mixer_hidden_dim,
                          MT_INIT_SMALL_NORMAL);
    return project(s, c, mt_add(s, z, type));
}

static mt_value encode_lanes(mt_scope s, const mt_scene_config *c, const mt_kind *kind, mt_init init)
{
    int64_t channels = c->encoder_mixer_hidden_dim;
    mt_value z = mixer(s, c, kind);
    mt_value limit = embed(mt_sub(s, "speed_limit_emb"), kind->limit, 1, channels, init);
    limit = mt_gather(s, limit, mt_batch_input(s, kind->if_limit));
    mt_value unknown = mt_embedding(mt_sub(s, "unknown_speed_emb.weight"), kind->if_none,
                                    (mt_dims){2, {1, channels}}, MT_INIT_SMALL_NORMAL);
    z = mt_add(s, z, mt_add(s, limit, unknown));
    z = mt_add(s, z, embed(mt_sub(s, "attribute_emb"), kind->extra, MT_LANE_ATTRIBUTES, channels, init));
    return project(s, c, z);
}

static mt_value encode_kind(mt_scope encoder, const mt_scene_config *c, const mt_kind *kind, mt_kind_id id)
{
    mt_scope s = mt_sub(encoder, "%s", kind->module);
    switch (id) {
    case MT_KIND_EGO: {
        mt_value token = project(s, c, mixer(s, c, kind));
        return mt_dropout(mt_sub(s, "drop"), token, c->ego_history_dropout_rate);
    }
    case MT_KIND_NEIGHBOR:
        return encode_neighbors(s, c, kind);
    case MT_KIND_STATIC: {
        mt_mlp_spec spec = {kind->features, c->hidden_dim, c->hidden_dim, c->encoder_drop_path_rate};
        mt_value x = mt_batch_input(s, kind->values);
        return mt_mlp(mt_sub(s, "projection"), x, spec);
    }
    case MT_KIND_LANE:
        return encode_lanes(s, c, kind, MT_INIT_SMALL_NORMAL);
    case MT_KIND_ROUTE: {
        mt_value token = encode_lanes(s, c, kind, MT_INIT_XAVIER);
        mt_dims dims = {3, {1, c->route_num, c->hidden_dim}};
        return mt_add(
            s, token,
            mt_embedding(mt_sub(encoder, "route_position_embedding"), kind->slot, dims, MT_INIT_NORMAL));
    }
    case MT_KIND_POLYGON:
    case MT_KIND_LINE_STRING:
        return project(s, c, mixer(s, c, kind));
    default: {
        mt_mlp_spec spec = {kind->features, VECTOR_WIDTH, VECTOR_WIDTH};
        mt_value x = mt_batch_input(s, kind->values);
        return project(s, c, mt_mlp(mt_sub(s, "channel_pre_project"), x, spec));
    }
    }
}

/* x = x + drop_path(attn(norm1(x), kv, kv))    kv is norm1(x) with use_prenorm_kv_self_attention, and else x
 * x = x + drop_path(mlp(norm2(x)))
 *
 * Padding tokens are queries, but never keys. */
static mt_value fusion_block(mt_scope s, const mt_scene_config *c, const mt_elements *e, mt_value x)
{
    double rate = c->encoder_drop_path_rate;
    mt_value branch = mt_layer_norm(mt_sub(s, "norm1"), x);
    mt_value kv = c->use_prenorm_kv_self_attention ? branch : x;
    mt_value ranges = mt_batch_input(s, e->ranges);
    mt_attention_spec spec = {ranges, ranges, c->num_heads, rate};
    if (c->use_padding_tokens) {
        kv = mt_gather(s, kv, mt_batch_input(s, e->valid_token));
        spec.key_ranges = mt_batch_input(s, e->valid_ranges);
    }
    branch = mt_multihead_attention(mt_sub(s, "attn"), branch, kv, spec);
    x = mt_add(s, x, mt_drop_path(mt_sub(s, "drop_path1"), branch, rate));
    branch = mt_layer_norm(mt_sub(s, "norm2"), x);
    branch = mt_mlp(mt_sub(s, "mlp"), branch,
                    (mt_mlp_spec){c->hidden_dim, 4 * c->hidden_dim, c->hidden_dim, rate});
    return mt_add(s, x, mt_drop_path(mt_sub(s, "drop_path2"), branch, rate));
}

mt_value mt_encode_scene(mt_scope s, const mt_scene_config *c, const mt_elements *elements)
{
    mt_value tokens[MT_KINDS];
    mt_value indices[MT_KINDS];
    for (mt_kind_id id = 0; id < MT_KINDS; id++) {
        tokens[id] = encode_kind(s, c, &elements->kinds[id], id);
        indices[id] = mt_batch_input(s, elements->kinds[id].token);
    }
    mt_value x = mt_scatter(s, tokens, indices, MT_KINDS, elements->tokens);
    mt_value places =
        embed(mt_sub(s, "pos_emb"), elements->places, MT_PLACE_FEATURES, c->hidden_dim, MT_INIT_SMALL_NORMAL);
    if (c->use_padding_tokens) { /* they start as zeros */
        mt_value rows = mt_batch_input(s, elements->valid_token);
        places = mt_scatter(s, &places, &rows, 1, elements->tokens);
    }
    x = mt_add(s, x, places);
    for (int i = 0; i < c->encoder_fusion_depth; i++)
        x = fusion_block(mt_sub(s, "fusion.blocks.%d", i), c, elements, x);
    x = mt_layer_norm(mt_sub(s, "fusion.norm"), x);
    s.graph->encoding.tokens = x;
    return x;
}

/* All kinds of element have Mixers of the same sizes, so those of the lanes are enough. */
/* Keys that are the second axis of a tensor. */
static const char *const lengths[][2] = {
    {"time_len", "encoder.ego_encoder.token_pre_project.fc1.weight"},
    {"lane_len", "encoder.lane_encoder.token_pre_project.fc1.weight"},
    {"route_len", "encoder.route_encoder.token_pre_project.fc1.weight"},
    {"polygon_len", "encoder.polygon_encoder.token_pre_project.fc1.weight"},
    {"line_string_len", "encoder.line_string_encoder.token_pre_project.fc1.weight"},
    {"route_num", "encoder.route_position_embedding"},
};

void mt_encoder_sizes(const mt_tensor_file *weights, json_t *sizes)
{
    for (int i = 0; i < MT_COUNT(lengths); i++) {
        const mt_array *array = mt_tensor_file_find(weights, lengths[i][1]);
        if (array && array->dims.rank >= 2)
            json_object_set_new(sizes, lengths[i][0], json_integer(array->dims.size[1]));
    }
    mt_size_from_width(weights, "encoder.lane_encoder.token_pre_project.fc1.weight", sizes,
                       "encoder_mixer_token_dim");
    if (mt_size_from_width(weights, "encoder.lane_encoder.channel_pre_project.fc1.weight", sizes,
                           "encoder_mixer_hidden_dim"))
        mt_size_from_depth(weights, "encoder.lane_encoder.blocks", sizes, "encoder_mixer_depth");
    if (mt_size_from_width(weights, "encoder.fusion.norm.weight", sizes, "hidden_dim"))
        mt_size_from_depth(weights, "encoder.fusion.blocks", sizes, "encoder_fusion_depth");
}
