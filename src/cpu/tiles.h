/* tiles.h - how CPU kernels cut their work, and the scratch that this takes.
 *
 * The cuts of a sum follow from shapes alone, never from the thread count, so results repeat bit for bit.
 * Sizes are in floats, and hold for every instruction set. */
#ifndef MT_CPU_TILES_H
#define MT_CPU_TILES_H

#include "graph/call.h"

enum {
    MT_WIDEST_PANEL = 64,   /* the most columns that the GEMM's inner loop covers */
    MT_GEMM_ROWS = 96,      /* rows of a Linear layer that are converted and multiplied at a time */
    MT_GRADIENT_TILE = 256, /* the longest side of one task's tile of a weight gradient */
    MT_GRADIENT_ROWS = 128, /* rows of the batch, or pairs of them, that such a task takes at a time */
    MT_SUM_TASKS = 32,      /* the most parts into which a long sum is cut */
    MT_QUERY_ROWS = 48      /* queries whose scores exist at a time */
};

enum { MT_ADALN_SCRATCH_ROWS = 8 }; /* the rows that each thread of an adaptive LayerNorm keeps */

typedef struct mt_scratch {
    int64_t shared, per_thread;
} mt_scratch;

/* The floats of scratch that a call needs: shared by all threads, and for each thread. Most ops need none. */
mt_scratch mt_cpu_scratch(const mt_call *call);

/* The floats that hold the panels of a Linear layer's right-hand operand, [k, n]. */
int64_t mt_panel_floats(int64_t k, int64_t n);
/* The side of the fewest equal tiles that cover `size`, rounded up to whole panels. */
int64_t mt_gradient_tile(int64_t size);
/* The most parts into which the batch's rows are cut, to sum a weight gradient of this shape. */
int64_t mt_gradient_parts(const mt_view *gradient);

/* How a fused Mixer cuts its work. It takes `group` elements at a time, each as `rows` rows, which the MLP
 * takes from `in` values through `hidden` to `out`. */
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

/* The floats in which a Mixer's gradient lays both operands of a weight's GEMM out as pairs of rows. */
static inline int64_t mt_mixer_spare_floats(const mt_mixer_tiles *t)
{
    return mt_ceil_div(t->group * t->rows, 2) * (mt_skewed(t->hidden) + mt_skewed(mt_max(t->in, t->out)));
}

#endif
