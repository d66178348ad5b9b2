#include "diffusion_planner/denoiser.h"

#include "layers/layers.h"

enum { EMBEDDER_WIDTH = 512 };
/* The chunks of a block's modulation. The final layer's has only the first two. */
enum { SHIFT1, SCALE1, GATE1, SHIFT2, SCALE2, GATE2, BLOCK_CHUNKS, FINAL_CHUNKS = 2 };

/* The residual stream between two layers is h + branch. The next layer's norm does that sum. */
typedef struct stream {
    mt_value h, branch;
} stream;

/* Adds an MLP of one of the agents' inputs to their embedding. */
static void add_embedding(mt_denoiser *d, const char *name, int input, int64_t features)
{
    int64_t width = d->model->config.scene.hidden_dim;
    mt_value x = mt_batch_input(d->s, input);
    x = mt_mlp(mt_sub(d->s, "%s", name), x, (mt_mlp_spec){features, 4 * width, width});
    d->agents = mt_add(d->s, d->agents, x);
}

void mt_denoiser_start(mt_denoiser *d, mt_scope s, const mt_planner *model, mt_value encoding)
{
    *d = (mt_denoiser){s, model};
    for (int i = 0; i < model->config.decoder_depth; i++)
        d->scene_keys[i] = mt_attention_keys(mt_sub(s, "blocks.%d.cross_attn", i), encoding);
    d->agents =
        mt_embedding(mt_sub(s, "agent_embedding.weight"), model->agents.role,
                     (mt_dims){2, {MT_AGENT_ROLES, model->config.scene.hidden_dim}}, MT_INIT_SMALL_NORMAL);
    if (model->config.path_coefficients)
        add_embedding(d, "velocity_embedder", model->offsets.velocities,
                      mt_velocity_features(&model->config));
    if (mt_pools_traffic(&model->config))
        add_embedding(d, "traffic_embedder", model->traffic, MT_POOLED_FEATURES);
}

static mt_value modulation(mt_scope s, mt_value condition, int chunks)
{
    int64_t width = mt_shape_of(s, condition).cols;
    return mt_linear(mt_sub(s, "adaLN_modulation.1"), condition, (mt_linear_spec){width, chunks * width});
}

mt_conditioning mt_condition_on(const mt_denoiser *d, mt_value times)
{
    mt_scope s = d->s;
    const mt_planner_config *c = &d->model->config;
    mt_mlp_spec embedder = {mt_state_rows(c), EMBEDDER_WIDTH, c->scene.hidden_dim};
    mt_value condition = mt_silu(s, mt_mlp(mt_sub(s, "t_embedder"), times, embedder));
    mt_conditioning conditioning = {.row = 0};
    for (int i = 0; i < c->decoder_depth; i++)
        conditioning.of_blocks[i] = modulation(mt_sub(s, "blocks.%d", i), condition, BLOCK_CHUNKS);
    conditioning.of_final_layer = modulation(mt_sub(s, "final_layer"), condition, FINAL_CHUNKS);
    if (mt_shape_of(s, times).axis == MT_SAMPLES)
        conditioning.ranges = mt_batch_input(s, d->model->agents.all_ranges);
    return conditioning;
}

/* h = h + gate branch. Returns norm(h) (1 + scale) + shift, with the norm's parameters in scope s. */
static mt_value add_and_modulate(mt_scope s, mt_value *h, mt_value branch, mt_adaln_spec spec,
                                 mt_chunks chunks)
{
    spec.chunks = chunks;
    mt_norm_parameters(s, mt_shape_of(s, branch).cols, &spec.weight, &spec.bias);
    return mt_adaln(s, h, branch, &spec);
}

static mt_value tanh_mlp(mt_scope s, mt_value x)
{
    int64_t width = mt_shape_of(s, x).cols;
    x = mt_tanh_gelu(s, mt_linear(mt_sub(s, "fc1"), x, (mt_linear_spec){width, 4 * width}));
    return mt_linear(mt_sub(s, "fc2"), x, (mt_linear_spec){4 * width, width});
}

/* h = h + gate1 attn(m, m), with m = norm1(h) (1 + scale1) + shift1      keys: the present agents
 * h = h + gate2 mlp1(norm2(h) (1 + scale2) + shift2)
 * h = h + cross_attn(norm3(h), encoding)
 * h = h + mlp2(norm4(h)) */
static stream block(const mt_denoiser *d, int index, stream in, mt_adaln_spec adaln)
{
    mt_scope s = mt_sub(d->s, "blocks.%d", index);
    const mt_planner *m = d->model;
    mt_attention_spec spec = {mt_batch_input(s, m->agents.all_ranges), MT_NONE, m->config.scene.num_heads,
                              m->config.decoder_drop_path_rate};
    mt_value h = in.h;
    mt_value x =
        add_and_modulate(mt_sub(s, "norm1"), &h, in.branch, adaln, (mt_chunks){MT_NO_CHUNK, SHIFT1, SCALE1});
    mt_value present = mt_gather(s, x, mt_batch_input(s, m->agents.agent));
    spec.key_ranges = mt_batch_input(s, m->agents.present_ranges);
    x = mt_multihead_attention(mt_sub(s, "attn"), x, present, spec);

    x = add_and_modulate(mt_sub(s, "norm2"), &h, x, adaln, (mt_chunks){GATE1, SHIFT2, SCALE2});
    x = tanh_mlp(mt_sub(s, "mlp1"), x);

    x = add_and_modulate(mt_sub(s, "norm3"), &h, x, adaln, (mt_chunks){GATE2, MT_NO_CHUNK, MT_NO_CHUNK});
    spec.key_ranges = mt_batch_input(s, m->elements.ranges);
    h = mt_add(s, h, mt_attention_to_keys(mt_sub(s, "cross_attn"), x, d->scene_keys[index], spec));
    return (stream){h, tanh_mlp(mt_sub(s, "mlp2"), mt_layer_norm(mt_sub(s, "norm4"), h))};
}

static mt_value final_layer(mt_scope s, stream in, mt_adaln_spec adaln, int64_t outputs)
{
    int64_t width = mt_shape_of(s, in.h).cols;
    mt_value x = add_and_modulate(mt_sub(s, "norm_final"), &in.h, in.branch, adaln,
                                  (mt_chunks){MT_NO_CHUNK, SHIFT1, SCALE1});
    x = mt_layer_norm(mt_sub(s, "proj.0"), x);
    x = mt_tanh_gelu(s, mt_linear(mt_sub(s, "proj.1"), x, (mt_linear_spec){width, 4 * width}));
    x = mt_layer_norm(mt_sub(s, "proj.3"), x);
    return mt_linear(mt_sub(s, "proj.4"), x, (mt_linear_spec){4 * width, outputs, MT_INIT_ZEROS, true});
}

mt_value mt_denoise(const mt_denoiser *d, mt_value states, const mt_conditioning *conditioning)
{
    mt_scope s = d->s;
    const mt_planner_config *c = &d->model->config;
    int64_t values = MT_POSE * mt_state_rows(c);
    mt_adaln_spec adaln = {.ranges = conditioning->ranges, .row = conditioning->row};
    stream h = {d->agents, mt_mlp(mt_sub(s, "preproj"), states,
                                  (mt_mlp_spec){values, EMBEDDER_WIDTH, c->scene.hidden_dim})};
    for (int i = 0; i < c->decoder_depth; i++) {
        adaln.modulation = conditioning->of_blocks[i];
        h = block(d, i, h, adaln);
    }
    adaln.modulation = conditioning->of_final_layer;
    return final_layer(mt_sub(s, "final_layer"), h, adaln, values);
}
