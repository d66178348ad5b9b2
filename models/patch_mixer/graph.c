/* graph.c - the classifier. Without attention blocks its tensors are those of timm's MlpMixer. */
#include "layers/layers.h"
#include "patch_mixer/mixer.h"

/* A convolution whose stride equals its size is one GEMM over the patches. */
static mt_value embed_patches(mt_scope s, const mt_patch_config *c, mt_value patches)
{
    mt_dims kernel = {4, {c->hidden_dim, c->in_channels, c->patch_size, c->patch_size}};
    mt_value weight = mt_parameter_value(mt_sub(s, "weight"), kernel, 0, MT_INIT_FAN_IN);
    mt_value bias = mt_parameter_value(mt_sub(s, "bias"), (mt_dims){1, {c->hidden_dim}}, 0, MT_INIT_ZEROS);
    weight = mt_parameter_part(s, weight, 0, c->hidden_dim, mt_patch_values(c));
    return mt_affine(s, patches, weight, bias, s.graph->model_spec->activation);
}

/* x = x + drop_path(attn(norm1(x)))
 * x = x + drop_path(mlp(norm2(x))) */
static mt_value attention_block(mt_scope s, const mt_patch_mixer *m, mt_value x)
{
    const mt_patch_config *c = &m->config;
    mt_value ranges = mt_batch_input(s, m->ranges);
    mt_grid_rope_spec rope = {m->has_positions ? mt_batch_input(s, m->positions)
                                               : mt_identity_of(s, m->tokens),
                              {m->grid[MT_TIME], m->grid[MT_HEIGHT], m->grid[MT_WIDTH]},
                              c->num_heads,
                              c->hidden_dim / c->num_heads,
                              c->rope_theta,
                              strcmp(c->rope_form, "onevision") == 0};
    mt_value branch =
        mt_self_attention(mt_sub(s, "attn"), mt_layer_norm(mt_sub(s, "norm1"), x),
                          (mt_attention_spec){ranges, ranges, c->num_heads}, c->use_rope ? &rope : NULL);
    x = mt_add(s, x, mt_drop_path(mt_sub(s, "drop_path"), branch, c->drop_path_rate));
    return mt_residual_mlp(
        mt_sub(s, "norm2"), mt_sub(s, "mlp"), x,
        (mt_residual_spec){c->channel_mlp_dim, false, c->proj_drop_rate, c->drop_path_rate});
}

/* The cross-entropy with a soft target t is that with the label, plus the sum of (onehot - t) * logits. The
 * input holds those factors times the number of classes, so the sum is a mean. */
static mt_value soften(mt_scope s, const mt_patch_mixer *m, mt_value losses, mt_value logits)
{
    mt_value terms = mt_multiply(s, logits, mt_batch_input(s, m->target_shifts), 0, MT_NONE);
    return mt_add(s, losses, mt_mean_of_tokens(s, mt_transpose(s, terms, m->config.num_classes, 1)));
}

void mt_patch_mixer_build(const void *state, mt_scope root)
{
    const mt_patch_mixer *m = state;
    const mt_patch_config *c = &m->config;
    root.graph->norm_epsilon = 1e-6F;
    mt_value x = embed_patches(mt_sub(root, "stem.proj"), c, mt_batch_input(root, m->patches));
    const mt_timm_block_spec block = {c->token_mlp_dim, c->channel_mlp_dim, c->proj_drop_rate,
                                      c->drop_path_rate};
    for (int i = 0; i < c->mixer_depth; i++)
        x = mt_timm_mixer_block(mt_sub(root, "blocks.%d", i), x, block);
    if (c->mixer_depth > 0 && c->attention_depth > 0)
        x = mt_gather(root, x, mt_batch_input(root, m->mixer_rows));
    for (int i = 0; i < c->attention_depth; i++)
        x = attention_block(mt_sub(root, "attention_blocks.%d", i), m, x);
    x = mt_layer_norm(mt_sub(root, "norm"), x);
    root.graph->encoding = (mt_encoding){x, m->patch_numbers};
    x = mt_has_token_axis(c) ? mt_sample_mean(root, x, mt_batch_input(root, m->ranges))
                             : mt_mean_of_tokens(root, x);
    mt_value logits = mt_linear(mt_sub(root, "head"), x,
                                (mt_linear_spec){c->hidden_dim, c->num_classes, MT_INIT_ZEROS, true});
    if (root.graph->predicts)
        mt_mark_output(root, "logits", logits, MT_ONE_PER_SAMPLE);

    mt_value hits;
    mt_value weights = mt_batch_input(root, m->weights);
    mt_value losses = mt_cross_entropy(root, logits, mt_batch_input(root, m->labels), &hits);
    if (m->target_shifts && !root.graph->predicts)
        losses = soften(root, m, losses, logits);
    mt_measure(root, "cross_entropy", losses, weights, 1);
    mt_measure(root, "accuracy", hits, weights, 0);
}
