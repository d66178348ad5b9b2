/* rope.c - rotary positions. One cos/sin table per shape and theta is built with the graph and
 * shared by every use in every program, so a step computes no sine. */
#include "graph/ops.h"

#include <stdio.h>

static mt_value cached_table(mt_scope s, int64_t positions, int64_t pairs, double theta)
{
    char name[96];
    snprintf(name, sizeof name, "rope %lld x %lld, theta %a", (long long)positions, (long long)pairs, theta);
    float *fill = NULL;
    mt_value table = mt_table_value(s, name, positions, 2 * pairs, &fill);
    for (int64_t position = 0; fill && position < positions; position++) {
        for (int64_t pair = 0; pair < pairs; pair++) {
            double angle = (double)position * pow(theta, -(double)pair / (double)pairs);
            *fill++ = (float)cos(angle);
            *fill++ = (float)sin(angle);
        }
    }
    return table;
}

static void differentiate(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_node back = *node;
    back.attributes.factor = -node->attributes.factor;
    back.in[0] = dy;
    back.out[0] = mt_transient_like(s, dy);
    dx[0] = mt_emit(s, back);
}

mt_value mt_rope(mt_scope s, mt_value x, double theta)
{
    mt_shape shape = mt_shape_of(s, x);
    mt_require(s, shape.cols % 2 == 0, "RoPE turns pairs, and %lld is odd", (long long)shape.cols);
    mt_value table = cached_table(s, shape.tokens, shape.cols / 2, theta);
    mt_value y = mt_transient_like(s, x);
    return mt_emit(
        s, (mt_node){MT_OP_ROPE, differentiate, .attributes.factor = 1, .in = {x, table}, .out = {y}});
}

mt_value mt_grid_rope(mt_scope s, mt_value x, const mt_grid_rope_spec *spec)
{
    /* How time, row and column share the 16 angles of each 32 channels. */
    static const int64_t shares[MT_GRID_AXES] = {4, 6, 6};
    mt_shape shape = mt_shape_of(s, x);
    mt_tensor places = mt_tensor_of(s, spec->places);
    mt_require(s,
               spec->head_size > 0 && spec->head_size % MT_ROPE_HEAD_UNIT == 0 &&
                   spec->heads * spec->head_size <= shape.cols,
               "%lld heads of %lld do not fit %lld columns in multiples of %d", (long long)spec->heads,
               (long long)spec->head_size, (long long)shape.cols, MT_ROPE_HEAD_UNIT);
    mt_require(s,
               places.type == MT_I32 && places.shape.axis == shape.axis &&
                   places.shape.tokens == shape.tokens && places.shape.cols <= MT_GRID_AXES,
               "each row needs its place");
    mt_node node = {MT_OP_GRID_ROPE, differentiate, .in = {x, spec->places},
                    .out = {mt_transient_like(s, x)}};
    node.attributes = (mt_attributes){.factor = 1, .heads = spec->heads, .is_doubled = spec->is_doubled};
    for (int axis = 0; axis < MT_GRID_AXES; axis++)
        node.in[MT_GRID_ROPE_TABLES + axis] = cached_table(
            s, spec->grid[axis], shares[axis] * spec->head_size / MT_ROPE_HEAD_UNIT, spec->theta);
    return mt_emit(s, node);
}
