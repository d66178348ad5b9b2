/* attention.c - multi-head attention within each sample, over its valid elements alone.
 *
 * No score matrix is stored: the gradient rebuilds the probabilities from each row's log-sum-exp. A query
 * that is padding, or has no key, gives zeros. */
#include "base/random.h"
#include "graph/ops.h"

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

static void differentiate(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_node grad = *node;
    grad.op = node->op == MT_OP_ATTENTION ? MT_OP_ATTENTION_GRAD : MT_OP_FLASH_ATTENTION_GRAD;
    grad.flops = backward_flops;
    grad.in[MT_ATTENTION_Y] = node->out[0];
    grad.in[MT_ATTENTION_LOG_SUMS] = node->out[1];
    grad.in[MT_ATTENTION_DY] = dy;
    grad.out[0] = dx[MT_ATTENTION_Q] = mt_transient_like(s, node->in[MT_ATTENTION_Q]);
    grad.out[1] = dx[MT_ATTENTION_KV] = mt_transient_like(s, node->in[MT_ATTENTION_KV]);
    grad.out[2] = mt_transient_like(s, node->out[1]);
    mt_emit(s, grad);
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
    mt_node node = {is_fused ? MT_OP_FLASH_ATTENTION : MT_OP_ATTENTION, differentiate, forward_flops,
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
    return mt_emit(s, node);
}
