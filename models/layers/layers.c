#include "layers/layers.h"

int64_t mt_padded(int64_t features)
{
    return mt_round_up(features, 8);
}

static void linear_parameters(mt_scope s, mt_linear_spec spec, int64_t stride, mt_value *weight,
                              mt_value *bias)
{
    *weight = mt_parameter_value(mt_sub(s, "weight"), (mt_dims){2, {spec.out, spec.in}}, stride, spec.init);
    *bias = mt_parameter_value(mt_sub(s, "bias"), (mt_dims){1, {spec.out}}, 0, MT_INIT_ZEROS);
}

mt_value mt_linear(mt_scope s, mt_value x, mt_linear_spec spec)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_value weight;
    mt_value bias;
    linear_parameters(s, spec, in.shape.cols, &weight, &bias);
    return mt_affine(s, x, weight, bias, spec.f32 ? MT_F32 : in.type);
}

mt_value mt_embedding(mt_scope s, int labels, mt_dims dims, mt_init init)
{
    mt_value table = mt_parameter_value(s, dims, 0, init);
    return mt_lookup(s, table, mt_batch_input(s, labels));
}

/* Declare fc1 and fc2, and run the MLP. The caller sets `mixer`'s axis, and its norm if it has one. */
static mt_value mlp(mt_scope s, mt_value x, mt_mlp_spec spec, mt_mixer_spec mixer)
{
    int64_t stride = mixer.over_tokens ? mt_padded(spec.in) : mt_shape_of(s, x).cols;
    linear_parameters(mt_sub(s, "fc1"), (mt_linear_spec){spec.in, spec.hidden}, stride, &mixer.w1, &mixer.b1);
    linear_parameters(mt_sub(s, "fc2"), (mt_linear_spec){spec.hidden, spec.out}, 0, &mixer.w2, &mixer.b2);
    mixer.drop_rate = spec.drop_rate;
    mixer.is_mixer_layer = spec.is_mixer_layer;
    return mt_mixer(s, x, &mixer);
}

mt_value mt_mlp(mt_scope s, mt_value x, mt_mlp_spec spec)
{
    return mlp(s, x, spec, (mt_mixer_spec){.over_tokens = false});
}

mt_value mt_mlp_over_tokens(mt_scope s, mt_value x, mt_mlp_spec spec)
{
    return mlp(s, x, spec, (mt_mixer_spec){.over_tokens = true});
}

mt_value mt_residual_mlp(mt_scope norm, mt_scope s, mt_value x, mt_residual_spec spec)
{
    mt_shape shape = mt_shape_of(s, x);
    int64_t size = spec.over_tokens ? shape.tokens : shape.cols;
    mt_mlp_spec sizes = {size, spec.hidden, size, spec.drop_rate, spec.is_mixer_layer};
    mt_mixer_spec mixer = {.over_tokens = spec.over_tokens, .path_rate = spec.path_rate};
    mt_norm_parameters(norm, shape.cols, &mixer.norm_weight, &mixer.norm_bias);
    return mlp(s, x, sizes, mixer);
}

mt_value mt_mixer_block(mt_scope s, mt_value x, double drop_rate)
{
    mt_shape shape = mt_shape_of(s, x);
    x = mt_residual_mlp(mt_sub(s, "norm1"), mt_sub(s, "tokens_mlp"), x,
                        (mt_residual_spec){shape.tokens, true, drop_rate, .is_mixer_layer = true});
    return mt_residual_mlp(mt_sub(s, "norm2"), mt_sub(s, "channels_mlp"), x,
                           (mt_residual_spec){shape.cols, false, drop_rate, .is_mixer_layer = true});
}

mt_value mt_timm_mixer_block(mt_scope s, mt_value x, mt_timm_block_spec spec)
{
    mt_residual_spec tokens = {spec.token_hidden, true, spec.drop_rate, spec.path_rate,
                               .is_mixer_layer = true};
    mt_residual_spec channels = {spec.channel_hidden, false, spec.drop_rate, spec.path_rate,
                                 .is_mixer_layer = true};
    x = mt_residual_mlp(mt_sub(s, "norm1"), mt_sub(s, "mlp_tokens"), x, tokens);
    return mt_residual_mlp(mt_sub(s, "norm2"), mt_sub(s, "mlp_channels"), x, channels);
}

/* Outputs [first, first + count) of the stacked query, key and value projection. */
static mt_value project(mt_scope s, mt_value x, int64_t first, int64_t count)
{
    mt_tensor in = mt_tensor_of(s, x);
    int64_t width = in.shape.cols;
    mt_value weight =
        mt_parameter_value(mt_sub(s, "in_proj_weight"), (mt_dims){2, {3 * width, width}}, 0, MT_INIT_XAVIER);
    mt_value bias =
        mt_parameter_value(mt_sub(s, "in_proj_bias"), (mt_dims){1, {3 * width}}, 0, MT_INIT_ZEROS);
    weight = mt_parameter_part(s, weight, first * width, count, width);
    bias = mt_parameter_part(s, bias, first, 1, count);
    return mt_affine(s, x, weight, bias, in.type);
}

mt_value mt_attention_keys(mt_scope s, mt_value source)
{
    int64_t width = mt_shape_of(s, source).cols;
    return project(s, source, width, 2 * width);
}

static mt_value project_out(mt_scope s, mt_value heads)
{
    int64_t width = mt_shape_of(s, heads).cols;
    return mt_linear(mt_sub(s, "out_proj"), heads, (mt_linear_spec){.in = width, .out = width});
}

static mt_value attend(mt_scope s, mt_value q, mt_value keys, mt_attention_spec spec)
{
    return project_out(s, mt_attend(s, q, keys, spec));
}

mt_value mt_attention_to_keys(mt_scope s, mt_value query, mt_value keys, mt_attention_spec spec)
{
    return attend(s, project(s, query, 0, mt_shape_of(s, query).cols), keys, spec);
}

mt_value mt_multihead_attention(mt_scope s, mt_value query, mt_value source, mt_attention_spec spec)
{
    mt_value q = project(s, query, 0, mt_shape_of(s, query).cols);
    return attend(s, q, mt_attention_keys(s, source), spec);
}

mt_value mt_self_attention(mt_scope s, mt_value x, mt_attention_spec spec, const mt_grid_rope_spec *rope)
{
    mt_value q = project(s, x, 0, mt_shape_of(s, x).cols);
    mt_value keys = mt_attention_keys(s, x);
    if (rope) {
        q = mt_grid_rope(s, q, rope);
        keys = mt_grid_rope(s, keys, rope);
    }
    return attend(s, q, keys, spec);
}

mt_value mt_decode_self_attention(mt_scope s, mt_value x, mt_cache *cache, int64_t heads)
{
    mt_value q = project(s, x, 0, mt_shape_of(s, x).cols);
    mt_append(s, cache, mt_attention_keys(s, x));
    return project_out(s, mt_attend_to_cache(s, q, cache, heads));
}

mt_value mt_decode_attention_to_keys(mt_scope s, mt_value x, mt_value keys, mt_value key_ranges,
                                     int64_t heads)
{
    mt_value q = project(s, x, 0, mt_shape_of(s, x).cols);
    return project_out(s, mt_attend_to_range(s, q, keys, key_ranges, heads));
}
