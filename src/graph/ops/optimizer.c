/* optimizer.c - clipping and AdamW over the flat buffers, as the last nodes of a program.
 *
 * They run after every micro-batch and do nothing until mt_control says to apply, so one captured
 * graph serves for accumulating and for updating. The update also clears the gradients. One norm clips
 * all the trained parameters, and then each group of them has an AdamW node of its own. */
#include "graph/ops.h"

/* A group's part of one of the flat buffers, as a single row. */
static mt_value part_of(mt_scope s, const mt_optimizer_group *group, mt_storage storage, mt_dtype type)
{
    return mt_add_tensor(s, (mt_tensor){storage, type, {MT_NO_AXIS, 1, group->values}, group->first, false});
}

/* All groups' parts of one of the flat buffers. */
static mt_value flat_buffer(mt_scope s, mt_storage storage, mt_dtype type)
{
    return part_of(s, &(mt_optimizer_group){.values = s.graph->model_spec->trained_values}, storage, type);
}

static void update_group(mt_scope s, int number, mt_adamw adamw, mt_value update)
{
    const mt_model_spec *model_spec = s.graph->model_spec;
    const mt_optimizer_group *group = &model_spec->groups[number];
    mt_tensor control = mt_tensor_of(s, mt_control_record(s));
    control.at = number * control.shape.cols;
    adamw.weight_decay = group->treatment.decays ? adamw.weight_decay : 0;
    mt_node node = {MT_OP_ADAMW, .attributes.adamw = adamw, .in = {mt_add_tensor(s, control), update}};
    node.out[0] = part_of(s, group, MT_WEIGHTS, MT_F32);
    node.out[1] = part_of(s, group, MT_GRADIENTS, MT_F32);
    node.out[2] = part_of(s, group, MT_FIRST_MOMENTS, MT_F32);
    node.out[3] = part_of(s, group, MT_SECOND_MOMENTS, MT_F32);
    node.out[4] = model_spec->activation == MT_BF16 ? part_of(s, group, MT_WEIGHTS, MT_BF16) : mt_absent(s);
    node.out[5] = adamw.ema_rate > 0 ? part_of(s, group, MT_EMA, MT_F32) : mt_absent(s);
    mt_emit(s, node);
}

void mt_optimize(mt_scope s, mt_adamw adamw)
{
    s = mt_sub(s, "optimizer");
    mt_value control = mt_control_record(s);
    mt_shape words = {MT_NO_AXIS, 1, sizeof(mt_update) / sizeof(int32_t)};
    mt_value update = mt_add_tensor(s, (mt_tensor){MT_REPORT, MT_I32, words, 0, false});
    mt_value gradients = flat_buffer(s, MT_GRADIENTS, MT_F32);
    mt_emit(s, (mt_node){MT_OP_GRADIENT_NORM, .attributes.adamw = adamw, .in = {control, gradients},
                         .out = {update, mt_parts(s, 1)}});
    for (int number = 0; number < s.graph->model_spec->group_count; number++)
        update_group(s, number, adamw, update);
}

/* The program rounds the EMA to bf16 itself, so that training steps need not keep that copy up to date. */
void mt_use_ema(mt_scope root)
{
    mt_scope s = mt_sub(root, "averages");
    mt_value exact = flat_buffer(s, MT_EMA, MT_F32);
    s.graph->ema = true;
    if (s.graph->model_spec->activation == MT_BF16)
        mt_emit(s, (mt_node){MT_OP_SCALE, .attributes.factor = 1, .in = {exact},
                             .out = {flat_buffer(s, MT_EMA, MT_BF16)}});
}
