/* noise.c - random values, and the noising of paths for a diffusion model. Neither has a gradient. */
#include "graph/ops.h"

mt_value mt_random_values(mt_scope s, mt_shape shape, mt_draw_kind kind, double offset, double factor)
{
    mt_node node = {MT_OP_DRAW, .in = {mt_control_record(s), mt_identity_of(s, shape.axis)}};
    node.attributes = (mt_attributes){.factor = (float)factor,
                                      .offset = (float)offset,
                                      .salt = (uint32_t)mt_hash_text(s.name),
                                      .draw = kind};
    node.out[0] = mt_transient(s, MT_F32, shape);
    return mt_emit(s, node);
}

static bool is_row_of(mt_scope s, mt_value value, int axis, int64_t cols)
{
    mt_tensor t = mt_tensor_of(s, value);
    return t.type == MT_F32 && !t.needs_gradient && t.shape.axis == axis && t.shape.tokens == 1 &&
           t.shape.cols == cols;
}

mt_value mt_diffuse(mt_scope s, const mt_diffusion *d, int64_t width, mt_shape of_times, mt_value *times)
{
    mt_shape path = mt_shape_of(s, d->clean);
    mt_node node = {MT_OP_DIFFUSE, .in = {d->clean, d->noise, d->time, d->prefix_end, d->time_share,
                                          d->has_prefix, d->ranges}};
    node.attributes.schedule =
        (mt_noise_schedule){(float)((d->last_beta - d->first_beta) / 4), (float)(d->first_beta / 2)};
    bool fits = path.cols % MT_POSE == 0 && width >= path.cols && of_times.cols >= path.cols / MT_POSE &&
                is_row_of(s, d->clean, path.axis, path.cols) &&
                is_row_of(s, d->noise, path.axis, path.cols - MT_POSE);
    for (int i = MT_DIFFUSE_TIME; i <= MT_DIFFUSE_HAS_PREFIX; i++)
        fits &= is_row_of(s, node.in[i], path.axis, 1);
    mt_require(s, fits, "paths need noise for all but their first pose, and one of each draw, in fp32");
    mt_require(s, mt_are_ranges_of(s, d->ranges, path.axis) && of_times.axis == MT_SAMPLES,
               "the times are each sample's, and need the ranges of the paths");
    mt_dtype type = s.graph->model_spec->activation;
    node.out[0] = mt_transient(s, type, (mt_shape){path.axis, 1, width});
    node.out[1] = *times = mt_transient(s, type, of_times);
    return mt_emit(s, node);
}
