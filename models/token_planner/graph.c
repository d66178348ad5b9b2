/* graph.c - a causal decoder over action tokens, which attends to the scene's encoding. */
#include "layers/layers.h"
#include "scene/encoder.h"
#include "token_planner/planner.h"

typedef struct decoder {
    mt_scope s;
    const mt_token_planner *model;
    int64_t classes;                           /* padded for tensor cores, so no token has the last few */
    mt_value table, places;                    /* the embeddings of the tokens and of their positions */
    mt_value scene_keys[MT_MOST_TOKEN_BLOCKS]; /* each block's keys and values of the scene, for all passes */
    /* While decoding, each block's keys and values of the tokens so far. NULL for the true tokens. */
    mt_cache *caches;
} decoder;

/* The true tokens of each sample, all at once. */
static mt_value embed_known(const decoder *d)
{
    const mt_token_planner *m = d->model;
    return mt_add(d->s, mt_lookup(d->s, d->table, mt_batch_input(d->s, m->ids)),
                  mt_lookup(d->s, d->places, mt_batch_input(d->s, m->positions)));
}

static mt_value self_attention(const decoder *d, mt_scope s, int index, mt_value x)
{
    const mt_token_config *c = &d->model->config;
    if (d->caches)
        return mt_decode_self_attention(s, x, &d->caches[index], c->scene.num_heads);
    mt_value ranges = mt_batch_input(s, d->model->token_ranges);
    mt_attention_spec spec = {ranges, ranges, c->scene.num_heads, c->decoder_drop_path_rate, .causal = true};
    return mt_self_attention(s, x, spec, NULL);
}

static mt_value cross_attention(const decoder *d, mt_scope s, int index, mt_value x)
{
    const mt_token_config *c = &d->model->config;
    mt_value scene = mt_batch_input(s, d->model->elements.ranges);
    if (d->caches)
        return mt_decode_attention_to_keys(s, x, d->scene_keys[index], scene, c->scene.num_heads);
    mt_value ranges = mt_batch_input(s, d->model->token_ranges);
    mt_attention_spec spec = {ranges, scene, c->scene.num_heads, c->decoder_drop_path_rate};
    return mt_attention_to_keys(s, x, d->scene_keys[index], spec);
}

/* x = x + attn(norm1(x))                        causal
 * x = x + cross_attn(norm2(x), encoding)
 * x = x + mlp(norm3(x)) */
static mt_value block(const decoder *d, int index, mt_value x)
{
    const mt_token_config *c = &d->model->config;
    const int64_t width = c->scene.hidden_dim;
    mt_scope s = mt_sub(d->s, "blocks.%d", index);
    x = mt_add(s, x, self_attention(d, mt_sub(s, "attn"), index, mt_layer_norm(mt_sub(s, "norm1"), x)));
    x = mt_add(s, x,
               cross_attention(d, mt_sub(s, "cross_attn"), index, mt_layer_norm(mt_sub(s, "norm2"), x)));
    return mt_add(s, x,
                  mt_mlp(mt_sub(s, "mlp"), mt_layer_norm(mt_sub(s, "norm3"), x),
                         (mt_mlp_spec){width, 4 * width, width, c->decoder_drop_path_rate}));
}

static mt_value logits_of(const decoder *d, mt_value x)
{
    const mt_token_config *c = &d->model->config;
    for (int i = 0; i < c->decoder_depth; i++)
        x = block(d, i, x);
    return mt_linear(mt_sub(d->s, "head"), mt_layer_norm(mt_sub(d->s, "norm"), x),
                     (mt_linear_spec){c->scene.hidden_dim, d->classes, MT_INIT_SMALL_NORMAL, true});
}

/* One row of an embedding, for every sample. */
static mt_value embed_row(const decoder *d, mt_value table, int64_t row)
{
    const int64_t width = d->model->config.scene.hidden_dim;
    return mt_lookup(d->s, mt_parameter_part(d->s, table, row * width, 1, width),
                     mt_batch_input(d->s, d->model->zeros));
}

/* Outputs are floats, so this table gives 1 + the id, and 0 for the -1 of logits that are not finite. */
static mt_value class_numbers(const decoder *d)
{
    float *fill = NULL;
    mt_value numbers = mt_table_value(d->s, "class numbers", d->classes, 1, &fill);
    for (int64_t id = 0; fill && id < d->classes; id++)
        fill[id] = (float)(id + 1);
    return numbers;
}

/* Greedy decoding inside the graph, with no return to the host. Each pass takes the token that the pass
 * before it chose, and finds the keys and values of the earlier ones in its blocks' caches. Returns the class
 * numbers of the choices, as [samples, passes, 1]. */
static mt_value decode_greedily(decoder d)
{
    const int64_t passes = d.model->config.max_action_tokens - 1;
    mt_cache caches[MT_MOST_TOKEN_BLOCKS];
    for (int i = 0; i < MT_MOST_TOKEN_BLOCKS; i++)
        caches[i] = (mt_cache){passes};
    d.caches = caches;
    mt_cache chosen = {passes};
    mt_value numbers = class_numbers(&d);
    mt_value ids = MT_NONE;
    for (int64_t pass = 0; pass < passes; pass++) {
        mt_value token = pass == 0 ? embed_row(&d, d.table, d.model->start) : mt_lookup(d.s, d.table, ids);
        ids = mt_argmax(d.s, logits_of(&d, mt_add(d.s, token, embed_row(&d, d.places, pass))));
        mt_append(d.s, &chosen, mt_table_rows(d.s, numbers, ids));
    }
    return chosen.tokens;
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
    mt_dims places = {2, {c->max_action_tokens - 1, c->scene.hidden_dim}};
    d.places = mt_parameter_value(mt_sub(d.s, "position_embedding.weight"), places, 0, MT_INIT_SMALL_NORMAL);

    mt_value hits;
    mt_value weights = mt_batch_input(root, m->weights);
    mt_value logits = logits_of(&d, embed_known(&d));
    mt_measure(root, "cross_entropy",
               mt_cross_entropy(root, logits, mt_batch_input(root, m->next_ids), &hits), weights, 1);
    mt_measure(root, "token_accuracy", hits, weights, 0);
    mt_measure_counter(root, "tokens_per_sample", m->token_count, m->baseline.egos);
    mt_measure_counter(root, "clamped_coefficients", m->clamped, -1);
    mt_measure_counter(root, "truncated_futures", m->truncated, -1);
    if (!root.graph->predicts)
        return;
    mt_mark_output(root, "tokens", decode_greedily(d), MT_ONE_PER_SAMPLE);
    mt_measure_on_host(root, "ade", m->baseline.egos);
    mt_measure_on_host(root, "fde", m->baseline.egos);
    mt_measure_on_host(root, "malformed_share", MT_COUNTER_SAMPLES);
    mt_measure_counter(root, "quantization_ade", m->quantization_ade, m->baseline.egos);
    mt_baseline_measure(root, m->baseline);
}
