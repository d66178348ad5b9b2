/* rows.c - ops that move, repeat or pool rows. They come in pairs, each the other's gradient. */
#include "graph/ops.h"

static void differentiate_transpose(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_shape shape = mt_shape_of(s, node->in[0]);
    dx[0] = mt_transpose(s, dy, shape.tokens, shape.cols);
}

mt_value mt_transpose(mt_scope s, mt_value x, int64_t tokens, int64_t cols)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_value y = mt_transient(s, in.type, (mt_shape){in.shape.axis, tokens, cols});
    return mt_emit(s, (mt_node){MT_OP_TRANSPOSE, differentiate_transpose, .in = {x}, .out = {y}});
}

static void differentiate_pool(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_SPREAD, .in = {dy}});
}

mt_value mt_mean_of_tokens(mt_scope s, mt_value x)
{
    mt_tensor in = mt_tensor_of(s, x);
    float share = 1.0F / (float)mt_max(in.shape.tokens, 1);
    mt_value y = mt_transient(s, in.type, (mt_shape){in.shape.axis, 1, in.shape.cols});
    return mt_emit(
        s, (mt_node){MT_OP_POOL, differentiate_pool, .attributes.factor = share, .in = {x}, .out = {y}});
}

static void require_indices(mt_scope s, mt_value indices)
{
    mt_tensor t = mt_tensor_of(s, indices);
    mt_require(s, t.type == MT_I32 && t.shape.tokens * t.shape.cols == 1,
               "one integer per element was expected");
}

mt_value mt_emit_gather(mt_scope s, mt_gradient_rule *rule, mt_value table, mt_value labels, mt_dtype type)
{
    require_indices(s, labels);
    mt_value y =
        mt_transient(s, type, (mt_shape){mt_shape_of(s, labels).axis, 1, mt_shape_of(s, table).cols});
    return mt_emit(s, (mt_node){MT_OP_GATHER, rule, .in = {table, labels}, .out = {y}});
}

static void differentiate_scatter(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    for (int i = 0; i < node->in_count; i += 2)
        if (mt_needs_gradient(s, node->in[i]))
            dx[i] = mt_gather(s, dy, node->in[i + 1]);
}

static void differentiate_gather(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_SCATTER, .in = {dy, node->in[1]}});
}

mt_value mt_gather(mt_scope s, mt_value x, mt_value indices)
{
    return mt_emit_gather(s, differentiate_gather, x, indices, mt_tensor_of(s, x).type);
}

mt_value mt_table_rows(mt_scope s, mt_value table, mt_value labels)
{
    mt_require(s, mt_tensor_of(s, table).storage == MT_TABLES, "a table was expected");
    return mt_emit_gather(s, differentiate_gather, table, labels, MT_F32);
}

mt_value mt_scatter(mt_scope s, const mt_value *sources, const mt_value *indices, int count, int axis)
{
    if (!mt_require(s, count >= 1 && count <= MT_MAX_SOURCES, "%d sources; the limit is %d", count,
                    MT_MAX_SOURCES))
        return MT_NONE;
    mt_tensor first = mt_tensor_of(s, sources[0]);
    mt_node node = {MT_OP_SCATTER, differentiate_scatter};
    mt_value *operand = node.in;
    for (int i = 0; i < count; i++) {
        mt_tensor t = mt_tensor_of(s, sources[i]);
        require_indices(s, indices[i]);
        mt_require(s,
                   t.type == first.type && t.shape.cols == first.shape.cols && t.shape.tokens == 1 &&
                       t.shape.axis == mt_shape_of(s, indices[i]).axis,
                   "source %d does not match the first source or its own indices", i);
        *operand++ = sources[i];
        *operand++ = indices[i];
    }
    node.out[0] = mt_transient(s, first.type, (mt_shape){axis, 1, first.shape.cols});
    return mt_emit(s, node);
}

static void differentiate_pick(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_tensor x = mt_tensor_of(s, node->in[0]);
    mt_picking p = node->attributes.picking;
    dx[0] = mt_pick(s, dy, (mt_picking){p.length, p.runs, p.to, p.to_stride, p.from, p.from_stride},
                    x.shape.cols, x.type);
}

mt_value mt_pick(mt_scope s, mt_value x, mt_picking p, int64_t cols, mt_dtype type)
{
    mt_shape shape = mt_shape_of(s, x);
    if (p.runs == 1)
        p.from_stride = p.to_stride = p.length;
    int64_t last = p.runs - 1;
    mt_require(s,
               p.length > 0 && last >= 0 && mt_min(p.from, p.to) >= 0 &&
                   mt_min(p.from_stride, p.to_stride) >= p.length &&
                   p.from + last * p.from_stride + p.length <= shape.cols &&
                   p.to + last * p.to_stride + p.length <= cols,
               "runs of columns overlap, or do not fit their rows");
    shape.cols = cols;
    return mt_emit(s, (mt_node){MT_OP_PICK, differentiate_pick, .attributes.picking = p, .in = {x},
                                .out = {mt_transient(s, type, shape)}});
}

static void differentiate_sample_sum(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_SAMPLE_SPREAD, .in = {dy, node->in[1]}});
}

static mt_value sum_samples(mt_scope s, mt_value x, mt_value ranges, mt_attributes attributes)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_require(s, in.shape.tokens == 1 && mt_are_ranges_of(s, ranges, in.shape.axis),
               "elements of one token were expected, with their ranges");
    mt_value y = mt_transient(s, in.type, (mt_shape){MT_SAMPLES, 1, in.shape.cols});
    return mt_emit(s, (mt_node){MT_OP_SAMPLE_SUM, differentiate_sample_sum, .attributes = attributes,
                                .in = {x, ranges}, .out = {y}});
}

mt_value mt_sample_sum(mt_scope s, mt_value x, mt_value ranges, float factor)
{
    return sum_samples(s, x, ranges, (mt_attributes){.factor = factor});
}

mt_value mt_sample_mean(mt_scope s, mt_value x, mt_value ranges)
{
    return sum_samples(s, x, ranges, (mt_attributes){.factor = 1, .is_mean = true});
}
