#include "selftest/builders.h"

#include "opcheck/graphs.h"

void mt_case_lookup(mt_scope s, const mt_case *c)
{
    mt_value table = mt_case_parameter(s, "table", (mt_dims){2, {c->count, c->cols}});
    mt_case_finish(s,
                   mt_lookup(s, table, mt_batch_input(s, mt_layout_labels(mt_case_layout(s), MT_CASE_ROWS))));
}

void mt_case_layer_norm(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_layer_norm(s, mt_case_input(s, c)));
}

void mt_case_add(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_input(s, c);
    mt_case_finish(s, mt_add(s, x, mt_case_variable(s, "other", mt_case_activation(s), mt_shape_of(s, x))));
}

void mt_case_scale(mt_scope s, const mt_case *c)
{
    float *fill = NULL;
    mt_value table = mt_table_value(s, "factors", c->tokens, c->cols, &fill);
    for (int64_t i = 0; fill && i < c->tokens * c->cols; i++)
        fill[i] = 1 + sinf((float)i);
    mt_value x = mt_convert(s, mt_case_input(s, c), c->f32 ? MT_F32 : mt_case_activation(s));
    mt_case_finish(s, mt_scale(s, mt_scale(s, x, -0.7F, table), 1.3F, MT_NONE));
}

void mt_case_gelu(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_gelu(s, mt_case_input(s, c)));
}

void mt_case_tanh_gelu(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_tanh_gelu(s, mt_case_input(s, c)));
}

void mt_case_silu(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_silu(s, mt_case_input(s, c)));
}

void mt_case_pick(mt_scope s, const mt_case *c)
{
    mt_picking picking = {
        c->outputs, c->count, c->first, (c->cols - c->first) / c->count, 1, (c->to_cols - 1) / c->count};
    mt_case_finish(
        s, mt_pick(s, mt_case_input(s, c), picking, c->to_cols, c->f32 ? MT_F32 : mt_case_activation(s)));
}

void mt_case_sample_sum(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_input(s, c);
    mt_value ranges = mt_case_ranges(s, MT_CASE_ROWS);
    mt_case_finish(s, c->count == 1 ? mt_sample_mean(s, x, ranges) : mt_sample_sum(s, x, ranges, 0.3F));
}

void mt_case_diffuse(mt_scope s, const mt_case *c)
{
    mt_shape one = {MT_CASE_ROWS, 1, 1};
    mt_shape noise = {MT_CASE_ROWS, 1, MT_POSE * (c->count - 1)};
    mt_diffusion from = {.first_beta = 0.1, .last_beta = 20};
    from.clean = mt_case_constant(s, MT_F32, (mt_shape){MT_CASE_ROWS, 1, MT_POSE * c->count});
    from.noise = mt_random_values(mt_sub(s, "noise"), noise, MT_DRAW_NORMAL, 0, 1);
    from.time = mt_random_values(mt_sub(s, "time"), one, MT_DRAW_PER_SAMPLE, MT_LEAST_TIME, c->rate);
    from.prefix_end = mt_random_values(mt_sub(s, "delay"), one, MT_DRAW_PER_SAMPLE, 0, 6);
    from.time_share = mt_random_values(mt_sub(s, "share"), one, MT_DRAW_PER_STEP, 0, 1);
    from.has_prefix = mt_case_constant(s, MT_F32, one);
    from.ranges = mt_case_ranges(s, MT_CASE_ROWS);
    mt_value times;
    mt_value x = mt_diffuse(s, &from, c->cols, (mt_shape){MT_SAMPLES, 3, c->to_cols}, &times);
    mt_case_finish(s, mt_multiply(s, mt_case_input(s, c), x, 0, MT_NONE));
}

void mt_case_pose_error(mt_scope s, const mt_case *c)
{
    mt_value poses = mt_convert(s, mt_case_input(s, c), MT_F32);
    mt_case_finish(s, mt_pose_error(s, poses, mt_case_constant(s, MT_F32, mt_shape_of(s, poses))));
}

void mt_case_intrusion(mt_scope s, const mt_case *c)
{
    mt_value poses = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_SAMPLES, 1, c->cols});
    mt_intrusion_spec spec = {.margin = c->rate, .edge_points = (int)c->count};
    spec.box =
        mt_scale(s, mt_case_constant(s, MT_F32, (mt_shape){MT_SAMPLES, 1, MT_BOX_SIZES}), 0.3F, MT_NONE);
    /* The segments lie to one side of the poses, since the direction of a tiny distance is mostly
     * rounding. */
    float *fill = NULL;
    mt_value aside = mt_table_value(s, "aside", 1, MT_SEGMENT, &fill);
    if (fill)
        fill[1] = fill[3] = 3;
    spec.segments = mt_case_constant(s, MT_F32, (mt_shape){MT_CASE_ROWS, c->tokens, MT_SEGMENT});
    spec.segments = mt_multiply(s, spec.segments, aside, -2.7F, aside);
    spec.ranges = mt_case_ranges(s, MT_CASE_ROWS);
    mt_case_finish(s, mt_box_intrusion(s, poses, &spec));
}

void mt_case_cross_entropy(mt_scope s, const mt_case *c)
{
    mt_value logits = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_CASE_ROWS, 1, c->count});
    mt_value labels = mt_batch_input(s, mt_layout_labels(mt_case_layout(s), MT_CASE_ROWS));
    mt_argmax(s, logits);
    mt_case_finish(s, mt_cross_entropy(s, logits, labels, NULL));
}

void mt_case_rope(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_rope(s, mt_case_input(s, c), 100));
}

void mt_case_grid_rope(mt_scope s, const mt_case *c)
{
    mt_input places = {MT_ROLE_LABEL, MT_I32, {MT_CASE_ROWS, 1, c->first}};
    mt_grid_rope_spec spec = {c->first == 2 ? mt_identity_of(s, MT_CASE_ROWS)
                                            : mt_batch_input(s, mt_layout_input(mt_case_layout(s), places)),
                              {7, 5, 6},
                              c->outputs,
                              c->to_cols,
                              100,
                              c->is_doubled};
    mt_case_finish(s, mt_grid_rope(s, mt_case_input(s, c), &spec));
}

void mt_case_transpose(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_transpose(s, mt_case_input(s, c), c->to_tokens, c->to_cols));
}

void mt_case_mean(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_mean_of_tokens(s, mt_case_input(s, c)));
}

static mt_value indices_of_others(mt_scope s, int axis)
{
    return mt_batch_input(s, mt_layout_indices(mt_case_layout(s), axis, MT_CASE_OTHERS));
}

void mt_case_gather(mt_scope s, const mt_case *c)
{
    mt_value x =
        mt_case_variable(s, "x", mt_case_activation(s), (mt_shape){MT_CASE_OTHERS, c->tokens, c->cols});
    mt_case_finish(s, mt_gather(s, x, indices_of_others(s, MT_CASE_ROWS)));
}

void mt_case_scatter(mt_scope s, const mt_case *c)
{
    mt_value sources[MT_MAX_SOURCES];
    mt_value indices[MT_MAX_SOURCES];
    for (int i = 0; i < c->count && i < MT_MAX_SOURCES; i++) {
        mt_shape shape = {i % 3 == 1 ? MT_SAMPLES : MT_CASE_ROWS, 1, c->cols};
        sources[i] = i % 2 ? mt_case_constant(s, mt_case_activation(s), shape)
                           : mt_case_variable(mt_sub(s, "source%d", i), "x", mt_case_activation(s), shape);
        indices[i] = indices_of_others(s, shape.axis);
    }
    mt_case_finish(s, mt_scatter(s, sources, indices, (int)c->count, MT_CASE_OTHERS));
}

void mt_case_reshape(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_reshape(s, mt_case_input(s, c), c->to_tokens, c->to_cols));
}

void mt_case_pointwise_loss(mt_scope s, const mt_case *c)
{
    mt_value x = mt_convert(s, mt_case_input(s, c), MT_F32);
    mt_value target = mt_case_constant(s, MT_F32, mt_shape_of(s, x));
    mt_case_finish(s, mt_pointwise_loss(s, x, target, (mt_loss_kind)c->count));
}

void mt_case_distance(mt_scope s, const mt_case *c)
{
    mt_value a = mt_convert(s, mt_case_input(s, c), MT_F32);
    mt_case_finish(s, mt_distance(s, a, mt_case_constant(s, MT_F32, mt_shape_of(s, a)), (float)c->rate));
}
