/* loss.c - errors in fp32, and their weighted sums: the metrics and the terms of the loss. */
#include "graph/ops.h"

#include <stddef.h>

static void differentiate_pointwise(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_POINTWISE_LOSS_GRAD, .in = {dy, node->in[0], node->in[1]}});
}

mt_value mt_pointwise_loss(mt_scope s, mt_value x, mt_value target, mt_loss_kind kind)
{
    mt_require_alike(s, x, target);
    mt_require(s, mt_tensor_of(s, x).type == MT_F32, "mt_pointwise_loss needs fp32 values");
    mt_require(s, !mt_needs_gradient(s, target), "a target may not depend on parameters");
    return mt_emit(s, (mt_node){MT_OP_POINTWISE_LOSS, differentiate_pointwise, .attributes.loss = kind,
                                .in = {x, target}, .out = {mt_transient_like(s, x)}});
}

static void differentiate_distance(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_DISTANCE_GRAD, .in = {dy, node->in[0], node->in[1]}});
}

mt_value mt_distance(mt_scope s, mt_value a, mt_value target, float epsilon)
{
    mt_tensor in = mt_tensor_of(s, a);
    mt_require_alike(s, a, target);
    mt_require(s, in.type == MT_F32 && in.shape.cols % 2 == 0,
               "mt_distance needs fp32 pairs, but got %lld columns%s", (long long)in.shape.cols,
               in.type == MT_F32 ? "" : " of another type");
    mt_require(s, !mt_needs_gradient(s, target), "a target may not depend on parameters");
    mt_value y = mt_transient(s, MT_F32, (mt_shape){in.shape.axis, in.shape.tokens, in.shape.cols / 2});
    return mt_emit(s, (mt_node){MT_OP_DISTANCE, differentiate_distance, .attributes.epsilon = epsilon,
                                .in = {a, target}, .out = {y}});
}

static void differentiate_entropy(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(
        s, node, (mt_node){MT_OP_CROSS_ENTROPY_GRAD, .in = {dy, node->in[0], node->in[1], node->out[2]}});
}

mt_value mt_cross_entropy(mt_scope s, mt_value logits, mt_value labels, mt_value *hits)
{
    mt_tensor in = mt_tensor_of(s, logits);
    mt_tensor wanted = mt_tensor_of(s, labels);
    mt_require(s,
               in.type == MT_F32 && wanted.type == MT_I32 && wanted.shape.axis == in.shape.axis &&
                   wanted.shape.tokens * wanted.shape.cols == in.shape.tokens,
               "fp32 logits were expected, with a label for each row");
    mt_node node = {MT_OP_CROSS_ENTROPY, differentiate_entropy, .in = {logits, labels}};
    for (int i = 0; i < 3; i++)
        node.out[i] = mt_transient(s, MT_F32, (mt_shape){in.shape.axis, in.shape.tokens, 1});
    if (hits)
        *hits = node.out[1];
    return mt_emit(s, node);
}

mt_value mt_argmax(mt_scope s, mt_value logits)
{
    mt_tensor in = mt_tensor_of(s, logits);
    mt_require(s, in.type == MT_F32 && in.shape.cols > 0, "fp32 logits were expected");
    mt_value labels = mt_transient(s, MT_I32, (mt_shape){in.shape.axis, in.shape.tokens, 1});
    return mt_emit(s, (mt_node){MT_OP_ARGMAX, .in = {logits}, .out = {labels}});
}

/* The backward pass starts here, so there is no dy: the gradient of x is its weights, times the loss's
 * share. */
static void differentiate_sum(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    (void)dy;
    float share = node->attributes.factor;
    if (share != 0)
        dx[0] = share == 1 ? node->in[1] : mt_scale(s, node->in[1], share, MT_NONE);
}

/* Returns the metric's index, or -1 once the graph has failed. The training program is built first, so a
 * metric that a predicting program is the first to add belongs to validation alone. */
static int add_metric(mt_scope s, mt_metric metric)
{
    mt_graph *g = s.graph;
    int index = 0;
    metric.only_validates = g->predicts;
    return g->error.status == MT_OK && mt_model_spec_metric(g->model_spec, metric, &index, &g->error) == MT_OK
               ? index
               : -1;
}

void mt_measure(mt_scope s, const char *name, mt_value x, mt_value weights, double loss_share)
{
    mt_model_spec *model_spec = s.graph->model_spec;
    mt_tensor w = mt_tensor_of(s, weights);
    mt_require_alike(s, x, weights);
    if (!mt_require(s, w.storage == MT_BATCH && w.type == MT_F32, "%s needs fp32 weights from the batch",
                    name))
        return;
    const mt_input *input = &model_spec->layout.inputs[w.at];
    int denominator = input->role == MT_ROLE_WEIGHT ? input->refers_to : -1;
    int index = add_metric(s, (mt_metric){name, MT_SUMMED_ON_DEVICE, denominator, loss_share});
    if (index < 0 || !mt_require(s, index < MT_MAX_SUMS,
                                 "%s is summed on the device, so it must be among the first %d metrics", name,
                                 MT_MAX_SUMS))
        return;
    int64_t at = (int64_t)(offsetof(mt_report, sums) / sizeof(float)) + index;
    mt_value sum = mt_add_tensor(s, (mt_tensor){MT_REPORT, MT_F32, {MT_NO_AXIS, 1, 1}, at, false});
    mt_emit(s, (mt_node){MT_OP_WEIGHTED_SUM, differentiate_sum, .attributes.factor = (float)loss_share,
                         .in = {x, weights}, .out = {sum, mt_parts(s, 1)}});
}

void mt_measure_counter(mt_scope s, const char *name, int numerator, int denominator)
{
    add_metric(s, (mt_metric){name, numerator, denominator});
}

void mt_measure_on_host(mt_scope s, const char *name, int denominator)
{
    add_metric(s, (mt_metric){name, MT_SUMMED_ON_HOST, denominator});
}
