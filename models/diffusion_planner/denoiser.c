#include "diffusion_planner/denoiser.h"

#include "layers/layers.h"

enum { EMBEDDER_WIDTH = 512 };
enum { SHIFT1, SCALE1, GATE1, SHIFT2, SCALE2, GATE2, BLOCK_PARTS };

void mt_denoiser_start(mt_denoiser *d, mt_scope s, const mt_planner *model, mt_value encoding)
{
    *d = (mt_denoiser){s, model};
    for (int i = 0; i < model->config.decoder_depth; i++)
        d->scene_keys[i] = mt_attention_keys(mt_sub(s, "blocks.%d.cross_attn", i), encoding);
}

static mt_value modulation(mt_scope s, mt_value condition, int part, int parts)
{
    int64_t width = mt_shape_of(s, condition).cols;
    return mt_linear_part(mt_sub(s, "adaLN_modulation.1"), condition, (mt_linear_spec){width, parts * width},
                          part, parts);
}

/* x (1 + scale) + shift, where the scale is the part after the shift. */
static mt_value modulate(mt_scope s, mt_value x, mt_value condition, int shift_part, int parts)
{
    mt_value shift = modulation(s, condition, shift_part, parts);
    return mt_multiply(s, x, modulation(s, condition, shift_part + 1, parts), 1, shift);
}

static mt_value add_gated(mt_scope s, mt_value h, mt_value branch, mt_value condition, int gate_part)
{
    return mt_multiply(s, branch, modulation(s, condition, gate_part, BLOCK_PARTS), 0, h);
}

static mt_value tanh_mlp(mt_scope s, mt_value x)
{
    int64_t width = mt_shape_of(s, x).cols;
    x = mt_tanh_gelu(s, mt_linear(mt_sub(s, "fc1"), x, (mt_linear_spec){width, 4 * width}));
    return mt_linear(mt_sub(s, "fc2"), x, (mt_linear_spec){4 * width, width});
}

/* h = h + gate1 attn(m, m), with m = modulate(norm1(h))      keys: the present agents
 * h = h + gate2 mlp1(modulate(norm2(h)))
 * h = h + cross_attn(norm3(h), encoding)
 * h = h + mlp2(norm4(h)) */
static mt_value block(const mt_denoiser *d, int index, mt_value h, mt_value condition)
{
    mt_scope s = mt_sub(d->s, "blocks.%d", index);
    const mt_planner *m = d->model;
    mt_attention_spec spec = {mt_batch_input(s, m->agents.all_ranges), MT_NONE, m->config.scene.num_heads,
                              m->config.decoder_drop_path_rate};
    mt_value x = modulate(s, mt_layer_norm(mt_sub(s, "norm1"), h), condition, SHIFT1, BLOCK_PARTS);
    mt_value present = mt_gather(s, x, mt_batch_input(s, m->agents.agent));
    spec.key_ranges = mt_batch_input(s, m->agents.present_ranges);
    h = add_gated(s, h, mt_multihead_attention(mt_sub(s, "attn"), x, present, spec), condition, GATE1);

    x = modulate(s, mt_layer_norm(mt_sub(s, "norm2"), h), condition, SHIFT2, BLOCK_PARTS);
    h = add_gated(s, h, tanh_mlp(mt_sub(s, "mlp1"), x), condition, GATE2);

    x = mt_layer_norm(mt_sub(s, "norm3"), h);
    spec.key_ranges = mt_batch_input(s, m->elements.ranges);
    h = mt_add(s, h, mt_attention_to_keys(mt_sub(s, "cross_attn"), x, d->scene_keys[index], spec));
    x = mt_layer_norm(mt_sub(s, "norm4"), h);
    return mt_add(s, h, tanh_mlp(mt_sub(s, "mlp2"), x));
}

static mt_value final_layer(mt_scope s, mt_value h, mt_value condition, int64_t outputs)
{
    int64_t width = mt_shape_of(s, h).cols;
    h = modulate(s, mt_layer_norm(mt_sub(s, "norm_final"), h), condition, 0, 2);
    h = mt_layer_norm(mt_sub(s, "proj.0"), h);
    h = mt_tanh_gelu(s, mt_linear(mt_sub(s, "proj.1"), h, (mt_linear_spec){width, 4 * width}));
    h = mt_layer_norm(mt_sub(s, "proj.3"), h);
    return mt_linear(mt_sub(s, "proj.4"), h, (mt_linear_spec){4 * width, outputs, MT_INIT_ZEROS, true});
}

mt_value mt_denoise(const mt_denoiser *d, mt_value paths, mt_value times)
{
    mt_scope s = d->s;
    const mt_planner_config *c = &d->model->config;
    int64_t width = c->scene.hidden_dim;
    int64_t steps = mt_path_steps(c);
    mt_value condition =
        mt_silu(s, mt_mlp(mt_sub(s, "t_embedder"), times, (mt_mlp_spec){steps, EMBEDDER_WIDTH, width}));
    mt_value h = mt_mlp(mt_sub(s, "preproj"), paths, (mt_mlp_spec){MT_POSE * steps, EMBEDDER_WIDTH, width});
    h = mt_add(s, h,
               mt_embedding(mt_sub(s, "agent_embedding.weight"), d->model->agents.role,
                            (mt_dims){2, {MT_AGENT_ROLES, width}}, MT_INIT_SMALL_NORMAL));
    for (int i = 0; i < c->decoder_depth; i++)
        h = block(d, i, h, condition);
    return final_layer(mt_sub(s, "final_layer"), h, condition, MT_POSE * steps);
}
