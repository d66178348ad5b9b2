/* graph.c - the sequence mixer's layers. */
#include "layers/layers.h"
#include "sequence_mixer/mixer.h"

mt_value mt_sequence_trunk(mt_scope root, const mt_sequence_config *c, mt_value x, int64_t features)
{
    const mt_timm_block_spec block = {c->token_mlp_dim ? c->token_mlp_dim : mt_max(c->hidden_dim / 2, 1),
                                      c->channel_mlp_dim ? c->channel_mlp_dim : 2 * c->hidden_dim,
                                      c->proj_drop_rate, c->drop_path_rate};
    x = mt_linear(mt_sub(root, "stem"), x, (mt_linear_spec){features, c->hidden_dim, MT_INIT_FAN_IN});
    if (c->use_rope)
        x = mt_rope(mt_sub(root, "rope"), x, c->rope_theta);
    for (int i = 0; i < c->mixer_depth; i++)
        x = mt_timm_mixer_block(mt_sub(root, "blocks.%d", i), x, block);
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
