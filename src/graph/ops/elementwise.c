/* elementwise.c - ops whose every output value comes from the input values at the same place. */
#include "base/random.h"
#include "graph/ops.h"

static void differentiate_add(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    (void)s;
    (void)node;
    dx[0] = dx[1] = dy;
}

mt_value mt_add(mt_scope s, mt_value a, mt_value b)
{
    mt_require_alike(s, a, b);
    return mt_emit(s,
                   (mt_node){MT_OP_ADD, differentiate_add, .in = {a, b}, .out = {mt_transient_like(s, a)}});
}

/* An op that multiplies each value by its own factor is its own transpose, so its gradient is the same
 * node on dy. */
static void differentiate_diagonal(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_node again = *node;
    again.in[0] = dy;
    again.out[0] = mt_transient_like(s, node->in[0]);
    dx[0] = mt_emit(s, again);
}

mt_value mt_convert(mt_scope s, mt_value x, mt_dtype type)
{
    mt_tensor in = mt_tensor_of(s, x);
    if (in.type == type)
        return x;
    mt_value y = mt_transient(s, type, in.shape);
    return mt_emit(
        s, (mt_node){MT_OP_SCALE, differentiate_diagonal, .attributes.factor = 1, .in = {x}, .out = {y}});
}

mt_value mt_reshape(mt_scope s, mt_value x, int64_t tokens, int64_t cols)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_require(s, in.shape.tokens * in.shape.cols == tokens * cols,
               "[%lld, %lld] cannot be reshaped to [%lld, %lld]", (long long)in.shape.tokens,
               (long long)in.shape.cols, (long long)tokens, (long long)cols);
    if (in.shape.tokens == tokens)
        return x;
    mt_value y = mt_transient(s, in.type, (mt_shape){in.shape.axis, tokens, cols});
    return mt_emit(s, (mt_node){MT_OP_SCALE, differentiate_diagonal, .op_name = "reshape",
                                .attributes.factor = 1, .in = {x}, .out = {y}});
}

mt_value mt_scale(mt_scope s, mt_value x, float factor, mt_value table)
{
    mt_shape shape = mt_shape_of(s, x);
    mt_tensor t = mt_tensor_of(s, table);
    mt_require(s,
               !table.id ||
                   (t.storage == MT_TABLES && t.shape.tokens == shape.tokens && t.shape.cols == shape.cols),
               "factors must be a table shaped like one element");
    mt_value y = mt_transient_like(s, x);
    return mt_emit(s, (mt_node){MT_OP_SCALE, differentiate_diagonal, .attributes.factor = factor,
                                .in = {x, table}, .out = {y}});
}

static void differentiate_multiply(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    if (mt_needs_gradient(s, node->in[0]))
        dx[0] = mt_multiply(s, dy, node->in[1], node->attributes.offset, MT_NONE);
    if (mt_needs_gradient(s, node->in[1]) && mt_require_alike(s, dy, node->in[1]))
        dx[1] = mt_multiply(s, dy, node->in[0], 0, MT_NONE);
    if (mt_needs_gradient(s, node->in[2]) && mt_require_alike(s, dy, node->in[2]))
        dx[2] = dy;
}

static void require_alike_or_row(mt_scope s, mt_value a, mt_value other)
{
    mt_shape shape = mt_shape_of(s, other);
    if (shape.axis != MT_NO_AXIS || shape.tokens != 1 || shape.cols != mt_shape_of(s, a).cols)
        mt_require_alike(s, a, other);
}

mt_value mt_multiply(mt_scope s, mt_value a, mt_value b, float offset, mt_value c)
{
    require_alike_or_row(s, a, b);
    if (c.id)
        require_alike_or_row(s, a, c);
    mt_value y = mt_transient_like(s, a);
    return mt_emit(s, (mt_node){MT_OP_MULTIPLY, differentiate_multiply, .attributes.offset = offset,
                                .in = {a, b, c}, .out = {y}});
}

static void differentiate_gelu(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_GELU_GRAD, .in = {dy, node->in[0]}});
}

mt_value mt_gelu(mt_scope s, mt_value x)
{
    return mt_emit(s, (mt_node){MT_OP_GELU, differentiate_gelu, .in = {x}, .out = {mt_transient_like(s, x)}});
}

static void differentiate_swish(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_SWISH_GRAD, .in = {dy, node->in[0]}});
}

static mt_value emit_swish(mt_scope s, mt_value x, double factor, double cubic)
{
    mt_attributes attributes = {.factor = (float)factor, .cubic = (float)cubic};
    return mt_emit(s, (mt_node){MT_OP_SWISH, differentiate_swish, .attributes = attributes, .in = {x},
                                .out = {mt_transient_like(s, x)}});
}

/* This is a swish, since (1 + tanh u) / 2 equals sigmoid(2 u). */
mt_value mt_tanh_gelu(mt_scope s, mt_value x)
{
    double factor = 2 * sqrt(2 / M_PI);
    return emit_swish(s, x, factor, 0.044715 * factor);
}

mt_value mt_silu(mt_scope s, mt_value x)
{
    return emit_swish(s, x, 1, 0);
}

static mt_value drop(mt_scope s, mt_value x, float rate, bool per_sample)
{
    mt_require(s, rate >= 0 && rate < 1, "a dropout rate of %g", rate);
    if (!s.graph->training || rate == 0)
        return x;
    mt_node node = {MT_OP_DROPOUT, differentiate_diagonal, .in = {x}};
    node.attributes =
        (mt_attributes){.rate = rate, .salt = (uint32_t)mt_hash_text(s.name), .per_sample = per_sample};
    node.in[1] = mt_control_record(s);
    node.in[2] = mt_identity_of(s, mt_shape_of(s, x).axis);
    node.out[0] = mt_transient_like(s, x);
    return mt_emit(s, node);
}

mt_value mt_dropout(mt_scope s, mt_value x, double rate)
{
    return drop(s, x, (float)rate, false);
}

mt_value mt_drop_path(mt_scope s, mt_value x, double rate)
{
    return drop(s, x, (float)rate, true);
}
