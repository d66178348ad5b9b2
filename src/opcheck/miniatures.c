#include "opcheck/miniatures.h"

#include "cuda/mixer_sizes.h"
#include "opcheck/graphs.h"

#include <stdio.h>

enum { NAME_BYTES = 160 };

/* A miniature's dropout rate: 0 if the node's is, and else high enough that a few elements have both
 * dropped and kept values. */
static double rate_like(float rate)
{
    return rate > 0 ? 0.4 : 0;
}

static const char *if_so(bool holds, const char *text)
{
    return holds ? text : "";
}

static const mt_tensor *input_of(const mt_graph *graph, const mt_node *node, int index)
{
    return &graph->tensors[node->in[index].id];
}

/* The elements that give a GPU's kernels at least five tiles, so that each of two thread blocks goes round
 * its loop and reuses its buffers. They are shared among all samples, so that drop path drops some. */
static mt_case_elements elements_of_five_tiles(const mt_mixer_form *form)
{
    enum { LARGEST_TILE = 16384 }; /* hidden values of one chunk, padding included */
    int64_t rows = form->over_tokens ? mt_mixer_padded(form->cols) : form->tokens;
    int64_t count = (int64_t)4 * LARGEST_TILE / (rows * mt_mixer_width(form)) + 1;
    mt_case_elements elements = {{0}};
    for (int sample = 0; sample < MT_CASE_SAMPLES; sample++)
        elements.of_sample[sample] = (count + sample) / MT_CASE_SAMPLES;
    return elements;
}

/* A small case with the form of a Mixer node. */
static mt_case mixer_miniature(const mt_graph *graph, const mt_node *node, char *name)
{
    const mt_tensor *x = input_of(graph, node, MT_MIXER_X);
    mt_shape w2 = input_of(graph, node, MT_MIXER_W2)->shape;
    bool is_residual = input_of(graph, node, MT_MIXER_NORM_WEIGHT)->shape.cols > 0;
    mt_mixer_form form = {x->type,    x->shape.tokens, x->shape.cols,
                          w2.cols,    w2.tokens,       node->attributes.over_tokens,
                          is_residual};
    mt_case c = {name,
                 is_residual ? mt_case_half_block : mt_case_mlp,
                 elements_of_five_tiles(&form),
                 x->shape.tokens,
                 x->shape.cols,
                 w2.cols};
    c.outputs = w2.tokens;
    c.most_parts = 2;
    c.over_tokens = node->attributes.over_tokens;
    c.without_dx = !is_residual && !x->needs_gradient;
    snprintf(name, NAME_BYTES, "mixer on %lld x %lld, over %s to %lld to %lld%s%s", (long long)c.tokens,
             (long long)c.cols, c.over_tokens ? "tokens" : "cols", (long long)c.count, (long long)c.outputs,
             if_so(is_residual, ", residual"), if_so(c.without_dx, ", no dx"));
    return c;
}

/* One sample has more than two tiles of both queries and keys, so that the first buffer is refilled, and the
 * gradient takes a second pass. No sample is cut into shares, whose blocks only do less of the same. */
static mt_case attention_miniature(const mt_graph *graph, const mt_node *node, char *name)
{
    int64_t head_size = input_of(graph, node, MT_ATTENTION_Q)->shape.cols / node->attributes.heads;
    mt_case c = {name, mt_case_cross_attention, {{131, 5}, 1}, 1, 2 * head_size, 2, {{134, 9}, 1}};
    c.most_parts = 1;
    c.projects_q = c.projects_kv = true;
    c.causal = node->attributes.causal;
    snprintf(name, NAME_BYTES, "flash attention with heads of %lld%s", (long long)head_size,
             if_so(c.causal, ", causal"));
    return c;
}

static mt_case chain_miniature(const mt_graph *graph, const mt_node *node, char *name)
{
    mt_op_id op = node->op;
    mt_shape shape = input_of(graph, node, 0)->shape;
    bool has_norm = op == MT_OP_RESIDUAL || op == MT_OP_RESIDUAL_GRAD;
    mt_case c = {name,
                 has_norm ? mt_case_add_and_norm : mt_case_activate,
                 {{1, 2, 1, 1, 2, 1, 1}},
                 mt_min(shape.tokens, 2),
                 shape.cols};
    /* The norm of very few values magnifies the plain path's rounding. Any row of under 8 runs the same code.
     */
    if (has_norm)
        c.cols = mt_max(c.cols, 7);
    c.reads_sum = op == MT_OP_RESIDUAL || (has_norm && input_of(graph, node, 4)->shape.cols > 0);
    c.rereads_sum = op == MT_OP_RESIDUAL_GRAD && input_of(graph, node, 5)->shape.cols > 0;
    c.is_swish = op == MT_OP_ACTIVATE_GRAD && node->attributes.factor != 0;
    c.without_bias = op == MT_OP_RESIDUAL_GRAD && graph->tensors[node->out[3].id].shape.cols == 0;
    snprintf(name, NAME_BYTES, "%s on %lld x %lld%s%s%s%s", has_norm ? "residual" : "activate",
             (long long)c.tokens, (long long)c.cols, if_so(has_norm && !c.reads_sum, ", last"),
             if_so(c.rereads_sum, ", read twice"), if_so(c.is_swish, ", swish"),
             if_so(c.without_bias, ", no bias"));
    return c;
}

/* One kernel serves all sizes. These two layers have whole and partial tiles, and several parts. */
static mt_case small_linear_miniature(char *name)
{
    static const mt_case other = {"", mt_case_linear, .tokens = 1, .cols = 8, .count = 136};
    snprintf(name, NAME_BYTES, "small linear layers in one launch");
    return (mt_case){name, mt_case_linear, {{100, 37}}, 1, 72, 24, .beside = &other};
}

/* One sample has more rows than a GPU's thread block has warps. */
static mt_case adaln_miniature(const mt_graph *graph, const mt_node *node, char *name)
{
    mt_case c = {name, mt_case_adaln, {{19, 1, 3}, 2}, 1, input_of(graph, node, 0)->shape.cols};
    c.cols = mt_max(c.cols, 7); /* the norm of very few values magnifies the plain path's rounding */
    bool has_ranges = input_of(graph, node, MT_ADALN_RANGES)->shape.cols > 0;
    c.count = has_ranges ? mt_min(input_of(graph, node, MT_ADALN_MODULATION)->shape.tokens, 2) : 0;
    c.reads_sum = has_ranges;
    c.without_gate = node->attributes.chunks.gate == MT_NO_CHUNK;
    c.without_shift = node->attributes.chunks.shift == MT_NO_CHUNK;
    snprintf(name, NAME_BYTES, "adaLN on %lld columns, %lld conditions a sample%s%s", (long long)c.cols,
             (long long)c.count, if_so(c.without_gate, ", no gate"), if_so(c.without_shift, ", no shift"));
    return c;
}

/* Every case has a backward pass, so an op and its gradient have the same miniature. Two miniatures are
 * the same if their names are. */
static mt_case miniature_of(const mt_graph *graph, const mt_node *node, char name[NAME_BYTES])
{
    mt_op_id op = node->op;
    mt_case miniature;
    if (op == MT_OP_MIXER || op == MT_OP_MIXER_GRAD)
        miniature = mixer_miniature(graph, node, name);
    else if (op == MT_OP_FLASH_ATTENTION || op == MT_OP_FLASH_ATTENTION_GRAD)
        miniature = attention_miniature(graph, node, name);
    else if (op == MT_OP_SMALL_LINEAR || op == MT_OP_SMALL_LINEAR_DX || op == MT_OP_SMALL_LINEAR_DW)
        miniature = small_linear_miniature(name);
    else if (op == MT_OP_ADALN || op == MT_OP_ADALN_GRAD)
        miniature = adaln_miniature(graph, node, name);
    else
        miniature = chain_miniature(graph, node, name);
    miniature.fused = miniature.defers_sums = true;
    miniature.rate = rate_like(node->attributes.rate);
    miniature.path_rate = rate_like(node->attributes.path_rate);
    size_t length = strlen(name);
    snprintf(name + length, NAME_BYTES - length, "%s%s", if_so(miniature.path_rate > 0, ", drop path"),
             if_so(miniature.rate > 0, ", dropout"));
    return miniature;
}

static mt_status add_if_new(mt_case miniature, mt_heap *heap, mt_case *miniatures, int *count, mt_error *err)
{
    for (int i = 0; i < *count; i++)
        if (strcmp(miniatures[i].name, miniature.name) == 0)
            return MT_OK;
    miniature.name = mt_heap_format(heap, err, "%s", miniature.name);
    if (!miniature.name)
        return MT_NO_MEMORY;
    miniatures[(*count)++] = miniature;
    return MT_OK;
}

mt_status mt_miniatures_of(const mt_graph *graphs, int graph_count, mt_heap *heap, mt_case **miniatures,
                           int *count, mt_error *err)
{
    int nodes = 0;
    for (int g = 0; g < graph_count; g++)
        nodes += graphs[g].node_count;
    *count = 0;
    MT_NEW(heap, *miniatures, nodes, err);
    for (const mt_graph *graph = graphs; graph < graphs + graph_count; graph++) {
        for (const mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
            char name[NAME_BYTES];
            if (mt_ops[node->op].is_fused)
                MT_TRY(add_if_new(miniature_of(graph, node, name), heap, *miniatures, count, err));
        }
    }
    return MT_OK;
}
