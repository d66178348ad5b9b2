/* tiles.h - how CPU kernels cut their work, and the scratch that this takes.
 *
 * Cuts follow from shapes alone, never from the thread count, so results repeat bit for bit.
 * Sizes are in floats, and hold for every instruction set. */
#ifndef MT_CPU_TILES_H
#define MT_CPU_TILES_H

#include "graph/call.h"

enum {
    MT_WIDEST_PANEL = 64,   /* columns that the product's inner loop covers, at most */
    MT_GEMM_ROWS = 96,      /* rows converted and multiplied at a time */
    MT_GRADIENT_TILE = 256, /* a task's share of a weight gradient is this square, at most */
    MT_GRADIENT_ROWS = 128, /* rows that it takes in at a time */
    MT_SUM_TASKS = 32,      /* a long sum is cut into at most this many */
    MT_QUERY_ROWS = 48      /* queries whose scores exist at a time */
};

typedef struct mt_scratch {
    int64_t shared, per_thread;
} mt_scratch;

mt_scratch mt_cpu_scratch(const mt_call *call);

/* The side of equal tiles that cover `size`, in whole panels. */
int64_t mt_gradient_tile(int64_t size);
/* Into how many sums over rows a [rows, cols] weight gradient may be cut. */
int64_t mt_gradient_parts(const mt_view *gradient);

/* A fused Mixer takes `group` elements at a time, each as `rows` rows of `in` values. */
typedef struct mt_mixer_tiles {
    int64_t rows, in, hidden, out, group;
} mt_mixer_tiles;

mt_mixer_tiles mt_mixer_tiles_of(const mt_call *call);

/* A row stride for scratch: an odd number of cache lines, so that a column uses every cache set. */
static inline int64_t mt_skewed(int64_t cols)
{
    enum { LINE = 16 };
    return mt_round_up(cols, 2 * LINE) + LINE;
}

#endif
