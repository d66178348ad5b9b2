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

static const mt_op rope = {MT_OP_ROPE, "rope", differentiate, NULL};

mt_value mt_rope(mt_scope s, mt_value x, double theta)
{
    mt_shape shape = mt_shape_of(s, x);
    mt_require(s, shape.cols % 2 == 0, "RoPE turns pairs, and %lld is odd", (long long)shape.cols);
    mt_value table = cached_table(s, shape.tokens, shape.cols / 2, theta);
    mt_value y = mt_transient_like(s, x);
    return mt_emit(s, (mt_node){.op = &rope, .attributes.factor = 1, .in = {x, table}, .out = {y}});
}
