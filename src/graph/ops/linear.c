/* linear.c - the ops that multiply by a parameter or a table, or look a parameter up. */
#include "graph/ops.h"

static double forward_flops(const mt_call *call)
{
    return 2.0 * (double)mt_rows(&call->in[0]) * (double)mt_values(&call->in[1]);
}

static double weight_flops(const mt_call *call)
{
    return 2.0 * (double)mt_rows(&call->in[0]) * (double)mt_values(&call->out[0]);
}

static void add_rows_to_gradient(mt_scope s, mt_value dy, mt_value labels, mt_value parameter)
{
    mt_shape shape = mt_shape_of(s, parameter);
    mt_value sums = mt_gradient_of(s, parameter);
    mt_value parts = mt_parts(s, shape.tokens * shape.cols);
    mt_emit(s, (mt_node){MT_OP_COLUMN_SUM, .in = {dy, labels}, .out = {sums, parts}});
}

/* The sum for a frozen bias is emitted too, since it ends the chains that mt_fuse looks for. That drops the
 * sums which no chain has taken. */
static void differentiate_linear(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_value x = node->in[0];
    mt_value weight = node->in[1];
    add_rows_to_gradient(s, dy, MT_NONE, node->in[2]);
    if (!mt_needs_gradient(s, weight) && !mt_needs_gradient(s, x))
        return;
    dy = mt_convert(s, dy, mt_tensor_of(s, x).type);
    if (mt_needs_gradient(s, weight))
        mt_emit(s, (mt_node){MT_OP_LINEAR_DW, .flops = weight_flops, .in = {dy, x},
                             .out = {mt_gradient_of(s, weight)}});
    if (mt_needs_gradient(s, x))
        dx[0] = mt_emit(s, (mt_node){MT_OP_LINEAR_DX, .flops = forward_flops, .in = {dy, weight},
                                     .out = {mt_transient_like(s, x)}});
}

mt_value mt_affine(mt_scope s, mt_value x, mt_value weight, mt_value bias, mt_dtype type)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_shape w = mt_shape_of(s, weight);
    mt_require(s, in.shape.cols == w.cols && mt_shape_of(s, bias).cols == w.tokens,
               "%lld columns do not suit a weight of [%lld, %lld] and its bias", (long long)in.shape.cols,
               (long long)w.tokens, (long long)w.cols);
    mt_require(s, in.type == s.graph->model_spec->activation && (type == in.type || type == MT_F32),
               "a GEMM takes activations, and gives activations or fp32");
    /* cuBLASLt wants the bias in the output's type. */
    weight = mt_parameter_as(s, weight, in.type);
    bias = mt_parameter_as(s, bias, type);
    mt_value y = mt_transient(s, type, (mt_shape){in.shape.axis, in.shape.tokens, w.tokens});
    return mt_emit(
        s, (mt_node){MT_OP_LINEAR, differentiate_linear, forward_flops, .in = {x, weight, bias}, .out = {y}});
}

static mt_value emit_product(mt_scope s, mt_gradient_rule *rule, mt_value x, mt_value matrix)
{
    mt_shape shape = mt_shape_of(s, x);
    shape.cols = mt_shape_of(s, matrix).cols;
    return mt_emit(s, (mt_node){MT_OP_LINEAR_DX, rule, forward_flops, .in = {x, matrix},
                                .out = {mt_transient(s, MT_F32, shape)}});
}

static void differentiate_times_table(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_shape table = mt_shape_of(s, node->in[1]);
    dx[0] = emit_product(s, NULL, dy, mt_transpose(s, node->in[1], table.cols, table.tokens));
}

mt_value mt_times_table(mt_scope s, mt_value x, mt_value table)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_tensor t = mt_tensor_of(s, table);
    mt_require(s, in.type == MT_F32 && t.storage == MT_TABLES && t.shape.tokens == in.shape.cols,
               "fp32 rows were expected, and a table with a token for each of their columns");
    return emit_product(s, differentiate_times_table, x, table);
}

static void differentiate_lookup(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    (void)dx;
    add_rows_to_gradient(s, dy, node->in[1], node->in[0]);
}

mt_value mt_lookup(mt_scope s, mt_value table, mt_value labels)
{
    return mt_emit_gather(s, differentiate_lookup, table, labels, s.graph->model_spec->activation);
}
