/* norm.c - LayerNorm over the last axis, with biased variance. */
#include "graph/ops.h"

static void differentiate(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_node grad = {MT_OP_LAYER_NORM_GRAD, .in = {dy, node->in[0], node->out[1], node->in[1]}};
    grad.out[0] = mt_transient_like(s, dy);
    grad.out[1] = mt_gradient_of(s, node->in[1]);
    grad.out[2] = mt_gradient_of(s, node->in[2]);
    grad.out[3] = mt_parts(s, 2 * mt_shape_of(s, dy).cols);
    dx[0] = mt_emit(s, grad);
}

void mt_norm_parameters(mt_scope s, int64_t cols, mt_value *weight, mt_value *bias)
{
    *weight = mt_parameter_value(mt_sub(s, "weight"), (mt_dims){1, {cols}}, 0, MT_INIT_ONES);
    *bias = mt_parameter_value(mt_sub(s, "bias"), (mt_dims){1, {cols}}, 0, MT_INIT_ZEROS);
}

mt_value mt_normalize(mt_scope s, mt_value x, mt_value weight, mt_value bias)
{
    mt_shape shape = mt_shape_of(s, x);
    mt_value y = mt_transient_like(s, x);
    mt_value statistics = mt_transient(s, MT_F32, (mt_shape){shape.axis, shape.tokens, 2});
    return mt_emit(s, (mt_node){MT_OP_LAYER_NORM, differentiate, .attributes.epsilon = s.graph->norm_epsilon,
                                .in = {x, weight, bias}, .out = {y, statistics}});
}

mt_value mt_layer_norm(mt_scope s, mt_value x)
{
    mt_value weight;
    mt_value bias;
    mt_norm_parameters(s, mt_shape_of(s, x).cols, &weight, &bias);
    return mt_normalize(s, x, weight, bias);
}
