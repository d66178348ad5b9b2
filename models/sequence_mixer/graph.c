/* graph.c - the sequence mixer's layers. */
#include "layers/layers.h"
#include "sequence_mixer/mixer.h"

mt_value mt_sequence_stem(mt_scope root, const mt_sequence_config *c, mt_value x, int64_t features)
{
    x = mt_linear(mt_sub(root, "stem"), x, (mt_linear_spec){features, c->hidden_dim, MT_INIT_FAN_IN});
    return c->use_rope ? mt_rope(mt_sub(root, "rope"), x, c->rope_theta) : x;
}

/* x = x + drop_path(mlp_tokens(norm1(x)))
 * x = x + drop_path(mlp_channels(norm2(x))) */
mt_value mt_sequence_block(mt_scope s, const mt_sequence_config *c, mt_value x)
{
    mt_residual_spec tokens = {c->token_mlp_dim ? c->token_mlp_dim : mt_max(c->hidden_dim / 2, 1), true,
                               c->proj_drop_rate, c->drop_path_rate, .is_mixer_layer = true};
    mt_residual_spec channels = {c->channel_mlp_dim ? c->channel_mlp_dim : 2 * c->hidden_dim, false,
                                 c->proj_drop_rate, c->drop_path_rate, .is_mixer_layer = true};
    x = mt_residual_mlp(mt_sub(s, "norm1"), mt_sub(s, "mlp_tokens"), x, tokens);
    return mt_residual_mlp(mt_sub(s, "norm2"), mt_sub(s, "mlp_channels"), x, channels);
}

mt_value mt_sequence_trunk(mt_scope root, const mt_sequence_config *c, mt_value x, int64_t features)
{
    x = mt_sequence_stem(root, c, x, features);
    for (int i = 0; i < c->mixer_depth; i++)
        x = mt_sequence_block(mt_sub(root, "blocks.%d", i), c, x);
    return x;
}

mt_value mt_token_head(mt_scope root, const mt_sequence_config *c, mt_value x, int64_t outputs)
{
    x = mt_dropout(mt_sub(root, "head_drop"), x, c->head_drop_rate);
    return mt_linear(mt_sub(root, "head"), x,
                     (mt_linear_spec){mt_shape_of(root, x).cols, outputs, MT_INIT_ZEROS, .f32 = true});
}

mt_value mt_sequence_head(mt_scope root, const mt_sequence_config *c, mt_value x, bool flattens,
                          int64_t outputs)
{
    const mt_shape shape = mt_shape_of(root, x);
    x = flattens ? mt_reshape(root, x, 1, shape.tokens * shape.cols) : mt_mean_of_tokens(root, x);
    return mt_token_head(root, c, x, outputs);
}

void mt_measure_errors(mt_scope root, const mt_sequence_config *c, mt_value y, mt_value target,
                       mt_value weights)
{
    const bool is_mae = mt_is_choice(c->loss, "mae");
    mt_measure(root, "mse", mt_pointwise_loss(root, y, target, MT_SQUARED_ERROR), weights, is_mae ? 0 : 1);
    mt_measure(root, "mae", mt_pointwise_loss(root, y, target, MT_ABSOLUTE_ERROR), weights, is_mae ? 1 : 0);
}
