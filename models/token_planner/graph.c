/* graph.c - a causal decoder over action tokens, which attends to the scene's encoding. */
#include "layers/layers.h"
#include "scene/encoder.h"
#include "token_planner/planner.h"

typedef struct decoder {
    mt_scope s;
    const mt_token_planner *model;
    int64_t classes; /* padded for tensor cores, so no token has the last few */
    mt_value table;
    mt_value scene_keys[MT_MOST_TOKEN_BLOCKS];
} decoder;

static mt_value embed(const decoder *d, const mt_sequence *tokens)
{
    const mt_token_config *c = &d->model->config;
    mt_dims places = {2, {c->max_action_tokens - 1, c->scene.hidden_dim}};
    return mt_add(d->s, mt_lookup(d->s, d->table, mt_batch_input(d->s, tokens->ids)),
                  mt_embedding(mt_sub(d->s, "position_embedding.weight"), tokens->positions, places,
                               MT_INIT_SMALL_NORMAL));
}

/* x = x + attn(norm1(x))                        causal
 * x = x + cross_attn(norm2(x), encoding)
 * x = x + mlp(norm3(x)) */
static mt_value block(const decoder *d, int index, const mt_sequence *tokens, mt_value x)
{
    const mt_token_config *c = &d->model->config;
    const double rate = c->decoder_drop_path_rate;
    mt_scope s = mt_sub(d->s, "blocks.%d", index);
    mt_value ranges = mt_batch_input(s, tokens->ranges);
    x = mt_add(s, x,
               mt_self_attention(
                   mt_sub(s, "attn"), mt_layer_norm(mt_sub(s, "norm1"), x),
                   (mt_attention_spec){ranges, ranges, c->scene.num_heads, rate, .causal = true}, NULL));
    mt_attention_spec to_scene = {ranges, mt_batch_input(s, d->model->elements.ranges), c->scene.num_heads,
                                  rate};
    x = mt_add(s, x,
               mt_attention_to_keys(mt_sub(s, "cross_attn"), mt_layer_norm(mt_sub(s, "norm2"), x),
                                    d->scene_keys[index], to_scene));
    const int64_t width = c->scene.hidden_dim;
    return mt_add(s, x,
                  mt_mlp(mt_sub(s, "mlp"), mt_layer_norm(mt_sub(s, "norm3"), x),
                         (mt_mlp_spec){width, 4 * width, width, rate}));
}

static mt_value logits_of(const decoder *d, const mt_sequence *tokens, mt_value x)
{
    const mt_token_config *c = &d->model->config;
    for (int i = 0; i < c->decoder_depth; i++)
        x = block(d, i, tokens, x);
    return mt_linear(mt_sub(d->s, "head"), mt_layer_norm(mt_sub(d->s, "norm"), x),
                     (mt_linear_spec){c->scene.hidden_dim, d->classes, MT_INIT_SMALL_NORMAL, true});
}

/* Greedy decoding inside the graph, with no cache and no return to the host. Each pass takes the previous
 * pass's choices as its input, shifted by one position. A position attends only to earlier ones, so after
 * pass n the first n choices are final. */
static mt_value decode_greedily(const decoder *d)
{
    const mt_token_planner *m = d->model;
    mt_scope s = d->s;
    mt_value fixed = embed(d, &m->guessed);
    mt_value ids = mt_argmax(s, logits_of(d, &m->guessed, fixed));
    for (int64_t pass = 1; pass < m->config.max_action_tokens - 1; pass++) {
        mt_value chosen = mt_gather(s, mt_lookup(s, d->table, ids), mt_batch_input(s, m->earlier));
        ids = mt_argmax(s, logits_of(d, &m->guessed, mt_add(s, fixed, chosen)));
    }
    /* Outputs are floats: 1 + the id, or 0 where the logits are not finite. */
    float *fill = NULL;
    mt_value numbers = mt_table_value(s, "class numbers", d->classes, 1, &fill);
    for (int64_t id = 0; fill && id < d->classes; id++)
        fill[id] = (float)(id + 1);
    return mt_table_rows(s, numbers, ids);
}

void mt_token_planner_build(const void *state, mt_scope root)
{
    const mt_token_planner *m = state;
    const mt_token_config *c = &m->config;
    mt_value encoding = mt_encode_scene(mt_sub(root, "encoder"), &c->scene, &m->elements);
    decoder d = {mt_sub(root, "token_decoder"), m, mt_padded(m->end + 1)};
    d.table = mt_parameter_value(mt_sub(d.s, "embedding.weight"),
                                 (mt_dims){2, {d.classes, c->scene.hidden_dim}}, 0, MT_INIT_SMALL_NORMAL);
    for (int i = 0; i < c->decoder_depth; i++)
        d.scene_keys[i] = mt_attention_keys(mt_sub(d.s, "blocks.%d.cross_attn", i), encoding);

    mt_value hits;
    mt_value weights = mt_batch_input(root, m->weights);
    mt_value logits = logits_of(&d, &m->known, embed(&d, &m->known));
    mt_measure(root, "cross_entropy",
               mt_cross_entropy(root, logits, mt_batch_input(root, m->next_ids), &hits), weights, 1);
    mt_measure(root, "token_accuracy", hits, weights, 0);
    mt_measure_counter(root, "tokens_per_sample", m->token_count, MT_COUNTER_SAMPLES);
    mt_measure_counter(root, "clamped_coefficients", m->clamped, -1);
    mt_measure_counter(root, "truncated_futures", m->truncated, -1);
    if (!root.graph->predicts)
        return;
    mt_mark_output(root, "tokens", decode_greedily(&d), c->max_action_tokens - 1);
    mt_measure_on_host(root, "ade", MT_COUNTER_SAMPLES);
    mt_measure_on_host(root, "fde", MT_COUNTER_SAMPLES);
    mt_measure_on_host(root, "malformed_share", MT_COUNTER_SAMPLES);
    mt_measure_counter(root, "quantization_ade", m->quantization_ade, MT_COUNTER_SAMPLES);
    mt_baseline_measure(root, m->baseline);
}
