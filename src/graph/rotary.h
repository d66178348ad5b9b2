/* rotary.h - which angles turn which channels in MT_OP_GRID_ROPE. Shared by host code and GPU kernels.
 *
 * A head of D channels has D/2 angles: the token's time, then its row, then its column, each times that
 * axis's frequencies. With a and b the angles of channels 2p and 2p + 1:
 *
 *   y[2p] = x[2p] cos a - x[2p + 1] sin a        y[2p + 1] = x[2p + 1] cos b + x[2p] sin b
 *
 * In a true rotation both are angle p. In the doubled form, which is OneVision Encoder's, channel j has
 * angle j mod D/2; that is no rotation, so its gradient is the transpose and not the turn back. */
#ifndef MT_GRAPH_ROTARY_H
#define MT_GRAPH_ROTARY_H

#include "base/numeric.h"

enum { MT_GRID_AXES = 3, MT_ROPE_HEAD_UNIT = 32 };

typedef enum mt_grid_rope_input {
    MT_GRID_ROPE_X,      /* `heads` heads to turn, then any columns to copy */
    MT_GRID_ROPE_PLACES, /* per row: (time, row, column), or else its last is the token's number in the grid
                          */
    MT_GRID_ROPE_TABLES  /* one per axis: (cos, sin) per position and frequency */
} mt_grid_rope_input;

/* The grid is as long on each axis as its table. */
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

/* A token's rows of the three tables. */
typedef struct mt_angles {
    const float *time, *row, *col;
} mt_angles;

/* y[2p] = x[2p] own[0] + x[2p + 1] other[0], and y[2p + 1] = x[2p + 1] own[1] + x[2p] other[1]. */
typedef struct mt_turn {
    float own[2], other[2];
} mt_turn;

MT_INLINE int32_t mt_rotary_head_size(const mt_rotary *r)
{
    return 2 * (r->time.frequencies + r->row.frequencies + r->col.frequencies);
}

/* Padding has the position -1. */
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

/* Every axis has an even number of frequencies, so a and b are always of one axis. */
MT_INLINE mt_turn mt_turn_of(const mt_rotary *r, mt_angles angles, int32_t pair)
{
    int64_t count = mt_rotary_head_size(r) / 2;
    int64_t index = r->is_doubled ? 2 * (int64_t)pair : pair;
    index -= index >= count ? count : 0;
    int64_t in_row = index - r->time.frequencies;
    int64_t in_col = in_row - r->row.frequencies;
    const float *a = in_col >= 0 ? angles.col + 2 * in_col : angles.time + 2 * index;
    a = in_row >= 0 && in_col < 0 ? angles.row + 2 * in_row : a;
    const float *b = r->is_doubled ? a + 2 : a;
    mt_turn turn = {{a[0], b[0]}, {r->is_transposed ? b[1] : -a[1], r->is_transposed ? -a[1] : b[1]}};
    return turn;
}

#endif
