/* geometry.c - errors of rows of fp32 poses: against other poses, and against segments. */
#include "graph/ops.h"

static mt_value per_pose(mt_scope s, mt_value poses, int64_t values)
{
    mt_tensor in = mt_tensor_of(s, poses);
    mt_require(s, in.type == MT_F32 && in.shape.cols % MT_POSE == 0, "rows of fp32 poses were expected");
    in.shape.cols = in.shape.cols / MT_POSE * values;
    return mt_transient(s, MT_F32, in.shape);
}

static void differentiate_error(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_POSE_ERROR_GRAD, .in = {dy, node->in[0], node->in[1]}});
}

mt_value mt_pose_error(mt_scope s, mt_value poses, mt_value target)
{
    mt_require_alike(s, poses, target);
    mt_require(s, !mt_needs_gradient(s, target), "a target may not depend on parameters");
    mt_value y = per_pose(s, poses, MT_POSE_ERRORS);
    return mt_emit(s, (mt_node){MT_OP_POSE_ERROR, differentiate_error, .in = {poses, target}, .out = {y}});
}

static void differentiate_intrusion(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_INTRUSION_GRAD, .in = {dy, node->out[1]}});
}

mt_value mt_box_intrusion(mt_scope s, mt_value poses, const mt_intrusion_spec *spec)
{
    mt_shape path = mt_shape_of(s, poses);
    mt_tensor box = mt_tensor_of(s, spec->box);
    mt_tensor segments = mt_tensor_of(s, spec->segments);
    mt_require(s,
               path.axis == MT_SAMPLES && path.tokens == 1 && box.shape.axis == MT_SAMPLES &&
                   box.type == MT_F32 && box.shape.tokens * box.shape.cols == MT_BOX_SIZES &&
                   segments.type == MT_F32 && segments.shape.cols == MT_SEGMENT &&
                   mt_are_ranges_of(s, spec->ranges, segments.shape.axis) && spec->edge_points > 0,
               "each sample needs a row of poses, a box and a range of segments, in fp32");
    mt_node node = {MT_OP_INTRUSION, differentiate_intrusion,
                    .in = {poses, spec->box, spec->segments, spec->ranges}};
    node.attributes = (mt_attributes){.offset = (float)spec->margin, .edge_points = spec->edge_points};
    node.out[0] = per_pose(s, poses, 1);
    node.out[1] = mt_transient_like(s, poses);
    return mt_emit(s, node);
}
