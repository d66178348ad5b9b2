/* rotary.h - which angles rotate which channels in MT_OP_GRID_ROPE. Shared by host code and GPU kernels.
 *
 * A head of D channels has D/2 angles: the token's time, then its row, then its column, each times that
 * axis's frequencies. With a and b the angles of channels 2p and 2p + 1:
 *
 *   y[2p] = x[2p] cos a - x[2p + 1] sin a        y[2p + 1] = x[2p + 1] cos b + x[2p] sin b
 *
 * In a true rotation both are angle p. In the doubled form, which is OneVision Encoder's, channel j has
 * angle j mod D/2; that is no rotation, so its gradient is the transpose and not the inverse rotation. */
#ifndef MT_GRAPH_ROTARY_H
#define MT_GRAPH_ROTARY_H

#include "base/numeric.h"

/* The grid's axes are time, row and column. A head's size must be a multiple of MT_ROPE_HEAD_UNIT. */
enum { MT_GRID_AXES = 3, MT_ROPE_HEAD_UNIT = 32 };

typedef enum mt_grid_rope_input {
    MT_GRID_ROPE_X, /* `heads` heads to rotate, then any columns that are only copied */
    /* int32 for each row: its (time, row, column). If there are fewer than three, the last is the token's
     * flat index in the grid. */
    MT_GRID_ROPE_PLACES,
    MT_GRID_ROPE_TABLES /* three inputs, one per axis: (cos, sin) for each position and frequency */
} mt_grid_rope_input;

/* One axis's table, [positions, frequencies, 2]. `positions` is also the grid's length on that axis. */
typedef struct mt_axis_table {
    const float *values;
    int32_t positions, frequencies;
} mt_axis_table;

typedef struct mt_rotary {
    mt_axis_table time, row, col;
    const int32_t *places;
    int32_t place_cols;
    bool is_doubled, is_transposed;
} mt_rotary;

/* One token's row in each of the three tables. */
typedef struct mt_angles {
    const float *time, *row, *col;
} mt_angles;

/* The factors for pair p of a head:
 *   y[2p] = x[2p] own[0] + x[2p + 1] other[0]
 *   y[2p + 1] = x[2p + 1] own[1] + x[2p] other[1] */
typedef struct mt_rotation {
    float own[2], other[2];
} mt_rotation;

MT_INLINE int32_t mt_rotary_head_size(const mt_rotary *r)
{
    return 2 * (r->time.frequencies + r->row.frequencies + r->col.frequencies);
}

/* The table's row for `position`, clamped to the table, since padding has the position -1. */
MT_INLINE const float *mt_axis_row(mt_axis_table table, int32_t position)
{
    return table.values + mt_min(mt_max(position, 0), table.positions - 1) * 2 * table.frequencies;
}

MT_INLINE mt_angles mt_angles_of(const mt_rotary *r, int64_t token)
{
    const int32_t *place = r->places + token * r->place_cols;
    int32_t last = place[r->place_cols - 1];
    bool is_number = r->place_cols < MT_GRID_AXES;
    int32_t line = last / r->col.positions;
    mt_angles angles;
    angles.time = mt_axis_row(r->time, is_number ? line / r->row.positions : place[0]);
    angles.row = mt_axis_row(r->row, is_number ? line % r->row.positions : place[1]);
    angles.col = mt_axis_row(r->col, is_number ? last % r->col.positions : last);
    return angles;
}

/* The factors for one pair of a head's channels. Every axis has an even number of frequencies, so the
 * angles a and b always belong to the same axis. */
MT_INLINE mt_rotation mt_rotation_of(const mt_rotary *r, mt_angles angles, int32_t pair)
{
    int64_t count = mt_rotary_head_size(r) / 2;
    int64_t index = r->is_doubled ? 2 * (int64_t)pair : pair;
    index -= index >= count ? count : 0;
    int64_t in_row = index - r->time.frequencies;
    int64_t in_col = in_row - r->row.frequencies;
    const float *a = in_col >= 0 ? angles.col + 2 * in_col : angles.time + 2 * index;
    a = in_row >= 0 && in_col < 0 ? angles.row + 2 * in_row : a;
    const float *b = r->is_doubled ? a + 2 : a;
    mt_rotation rotation = {{a[0], b[0]}, {r->is_transposed ? b[1] : -a[1], r->is_transposed ? -a[1] : b[1]}};
    return rotation;
}

#endif
