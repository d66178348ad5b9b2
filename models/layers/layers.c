#include "layers/layers.h"

int64_t mt_padded(int64_t features)
{
    return mt_round_up(features, 8);
}

mt_value mt_linear(mt_scope s, mt_value x, mt_linear_spec spec)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_value weight =
        mt_parameter_value(mt_sub(s, "weight"), (mt_dims){2, {spec.out, spec.in}}, in.shape.cols, spec.init);
    mt_value bias = mt_parameter_value(mt_sub(s, "bias"), (mt_dims){1, {spec.out}}, 0, MT_INIT_ZEROS);
    return mt_affine(s, x, weight, bias, spec.f32 ? MT_F32 : in.type);
}

mt_value mt_mlp(mt_scope s, mt_value x, mt_mlp_spec spec)
{
    x = mt_linear(mt_sub(s, "fc1"), x, (mt_linear_spec){.in = spec.in, .out = spec.hidden});
    x = mt_dropout(mt_sub(s, "drop1"), mt_gelu(s, x), spec.drop_rate);
    x = mt_linear(mt_sub(s, "fc2"), x, (mt_linear_spec){.in = spec.hidden, .out = spec.out});
    return mt_dropout(mt_sub(s, "drop2"), x, spec.drop_rate);
}

mt_value mt_mlp_over_tokens(mt_scope s, mt_value x, mt_mlp_spec spec)
{
    int64_t channels = mt_shape_of(s, x).cols;
    x = mt_mlp(s, mt_transpose(s, x, channels, mt_padded(spec.in)), spec);
    return mt_transpose(s, x, spec.out, channels);
}

mt_value mt_mixer_block(mt_scope s, mt_value x, double drop_rate)
{
    mt_shape shape = mt_shape_of(s, x);
    mt_mlp_spec tokens = {shape.tokens, shape.tokens, shape.tokens, drop_rate};
    mt_mlp_spec channels = {shape.cols, shape.cols, shape.cols, drop_rate};
    mt_value normed = mt_layer_norm(mt_sub(s, "norm1"), x);
    x = mt_add(s, x, mt_mlp_over_tokens(mt_sub(s, "tokens_mlp"), normed, tokens));
    normed = mt_layer_norm(mt_sub(s, "norm2"), x);
    return mt_add(s, x, mt_mlp(mt_sub(s, "channels_mlp"), normed, channels));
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

mt_value mt_multihead_attention(mt_scope s, mt_value query, mt_value source, mt_attention_spec spec)
{
    int64_t width = mt_shape_of(s, query).cols;
    mt_value q = project(s, query, 0, width);
    mt_value kv = project(s, source, width, 2 * width);
    return mt_linear(mt_sub(s, "out_proj"), mt_attend(s, q, kv, spec),
                     (mt_linear_spec){.in = width, .out = width});
}
