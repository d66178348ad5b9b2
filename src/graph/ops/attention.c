/* attention.c - multi-head attention within each sample, over its valid elements alone.
 *
 * No score matrix is stored: the gradient rebuilds the probabilities from each row's log-sum-exp. A query
 * that is padding, or has no key, gives zeros. */
#include "base/random.h"
#include "graph/ops.h"

/* Stored masks take a bit for every key that a sample could have. Beyond this many they would outgrow the
 * keys and values themselves, so the gradient hashes its decisions again. */
enum { MOST_MASKED_KEYS = 1024 };
/* Samples with no more queries or keys than this gain nothing from being shared among parts. */
enum { LONGEST_UNSHARED = 128 };

/* This counts all samples as equally long, since only a batch knows their true lengths. */
static double forward_flops(const mt_call *call)
{
    const mt_view *in = call->in;
    double keys = (double)in[MT_ATTENTION_KV].elements / (double)in[MT_ATTENTION_KEY_RANGES].elements;
    return 4.0 * (double)mt_values(&in[MT_ATTENTION_Q]) * keys;
}

static double backward_flops(const mt_call *call)
{
    return 2 * forward_flops(call);
}

/* The gradient's node, with the inputs and results that the plain op and the fused one have in common. */
static mt_node gradient_node(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_node grad = *node;
    grad.op = node->op == MT_OP_ATTENTION ? MT_OP_ATTENTION_GRAD : MT_OP_FLASH_ATTENTION_GRAD;
    grad.flops = backward_flops;
    grad.in[MT_ATTENTION_Y] = node->out[0];
    grad.in[MT_ATTENTION_LOG_SUMS] = node->out[1];
    grad.in[MT_ATTENTION_DY] = dy;
    grad.out[0] = dx[MT_ATTENTION_Q] = mt_transient_like(s, node->in[MT_ATTENTION_Q]);
    grad.out[1] = dx[MT_ATTENTION_KV] = mt_transient_like(s, node->in[MT_ATTENTION_KV]);
    return grad;
}

static void differentiate_plain(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_node grad = gradient_node(s, node, dy, dx);
    grad.out[2] = mt_transient_like(s, node->out[1]);
    mt_emit(s, grad);
}

/* The biases stay absent unless mt_fold_attention_biases finds them. */
static void differentiate_flash(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    const mt_model_spec *model_spec = s.graph->model_spec;
    const mt_fusion *fusion = model_spec->fusion;
    const mt_attributes *a = &node->attributes;
    mt_shape q = mt_shape_of(s, node->in[MT_ATTENTION_Q]);
    int64_t most_queries = model_spec->layout.axes[q.axis].most;
    int64_t most_visible = a->causal ? mt_min(most_queries, a->most_keys) : a->most_keys;
    bool has_passes =
        fusion->attention_pass_keys && most_visible > fusion->attention_pass_keys(q.cols / a->heads);
    bool is_long = mt_max(most_queries, a->most_keys) > LONGEST_UNSHARED;
    mt_node grad = gradient_node(s, node, dy, dx);
    grad.attributes.least_parts = is_long ? fusion->multiprocessors / a->heads : 0;
    grad.in[MT_ATTENTION_MASKS] = node->out[2];
    grad.out[MT_FLASH_DQ_BIAS] = mt_absent(s);
    grad.out[MT_FLASH_DKV_BIAS] = mt_absent(s);
    grad.out[MT_FLASH_RUNNING_DQ] = has_passes ? mt_transient(s, MT_F32, q) : mt_absent(s);
    grad.out[MT_FLASH_PARTS] =
        mt_transient(s, MT_F32, (mt_shape){MT_SAMPLES, 1, 0, .least_elements = grad.attributes.least_parts});
    mt_emit(s, grad);
}

static mt_value masks_for(mt_scope s, const mt_node *node, int query_axis)
{
    enum { WORD_BITS = 32 };
    const mt_attributes *a = &node->attributes;
    if (a->rate == 0 || a->most_keys > MOST_MASKED_KEYS || !mt_any_input_needs_gradient(s, node))
        return mt_absent(s);
    int64_t words = mt_round_up(a->most_keys, MT_FLASH_MASK_KEYS) / WORD_BITS;
    return mt_transient(s, MT_I32, (mt_shape){query_axis, 1, a->heads * words});
}

mt_value mt_attend(mt_scope s, mt_value q, mt_value kv, mt_attention_spec spec)
{
    mt_tensor queries = mt_tensor_of(s, q);
    mt_tensor keys = mt_tensor_of(s, kv);
    int64_t width = queries.shape.cols;
    mt_require(s, spec.heads > 0 && width % spec.heads == 0, "%lld heads do not divide a width of %lld",
               (long long)spec.heads, (long long)width);
    mt_require(s, spec.drop_rate >= 0 && (float)spec.drop_rate < 1, "a dropout rate of %g", spec.drop_rate);
    mt_require(s,
               mt_are_ranges_of(s, spec.query_ranges, queries.shape.axis) &&
                   mt_are_ranges_of(s, spec.key_ranges, keys.shape.axis),
               "queries and keys each need the ranges of their own axis");
    if (!mt_require(s,
                    queries.type == keys.type && keys.shape.cols == 2 * width && queries.shape.tokens == 1 &&
                        keys.shape.tokens == 1 && keys.shape.axis != MT_NO_AXIS,
                    "queries must be [elements, 1, width], and keys with values [elements, 1, 2 width]"))
        return MT_NONE;
    int64_t head_size = width / spec.heads;
    const mt_fusion *fusion = s.graph->model_spec->fusion;
    bool is_fused = fusion && fusion->takes_attention && fusion->takes_attention(queries.type, head_size);
    mt_node node = {is_fused ? MT_OP_FLASH_ATTENTION : MT_OP_ATTENTION,
                    is_fused ? differentiate_flash : differentiate_plain, forward_flops,
                    .in = {q, kv, spec.query_ranges, spec.key_ranges}};
    node.attributes = (mt_attributes){.factor = (float)(1 / sqrt((double)head_size)),
                                      .rate = s.graph->training ? (float)spec.drop_rate : 0,
                                      .salt = (uint32_t)mt_hash_text(s.name),
                                      .causal = spec.causal,
                                      .heads = spec.heads,
                                      .most_keys = s.graph->model_spec->layout.axes[keys.shape.axis].most};
    node.in[MT_ATTENTION_CONTROL] = mt_control_record(s);
    node.in[MT_ATTENTION_IDENTITY] = mt_identity_of(s, queries.shape.axis);
    node.out[0] = mt_transient_like(s, q);
    node.out[1] = mt_transient(s, MT_F32, (mt_shape){queries.shape.axis, 1, spec.heads});
    node.out[2] = is_fused ? masks_for(s, &node, queries.shape.axis) : MT_NONE;
    return mt_emit(s, node);
}

/* If `sum` adds up the rows of a result of `grad`, let `grad` do that instead. Returns whether it does. */
static bool takes_over(mt_graph *g, mt_node *grad, const mt_node *sum)
{
    for (int i = MT_FLASH_DQ; i <= MT_FLASH_DKV; i++) {
        mt_value *bias = &grad->out[MT_FLASH_DQ_BIAS + i];
        if (grad->out[i].id == sum->in[0].id && g->tensors[bias->id].shape.cols == 0) {
            *bias = sum->out[0];
            g->tensors[grad->out[MT_FLASH_PARTS].id].shape.cols += g->tensors[bias->id].shape.cols;
            return true;
        }
    }
    return false;
}

void mt_fold_attention_biases(mt_graph *g)
{
    /* For each tensor, the flash attention's gradient whose dq or dkv it is, or NULL. */
    mt_node **grads = mt_heap_alloc(&g->heap, (size_t)g->tensor_count, sizeof(mt_node *), &g->error);
    if (!grads)
        return;
    int kept = 0;
    for (const mt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        mt_node *grad = node->op == MT_OP_COLUMN_SUM && node->in_count == 1 ? grads[node->in[0].id] : NULL;
        if (grad && takes_over(g, grad, node))
            continue;
        if (node->op == MT_OP_FLASH_ATTENTION_GRAD)
            grads[node->out[MT_FLASH_DQ].id] = grads[node->out[MT_FLASH_DKV].id] = &g->nodes[kept];
        g->nodes[kept++] = *node;
    }
    g->node_count = kept;
}
