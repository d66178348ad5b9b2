/* gemm.c - the GEMM that all CPU kernels use, for operands that sit in cache.
 *
 * A tile of c stays in registers for the whole of k: 24 vectors with AVX-512, else 12. Words of a are
 * broadcast, so a may be row-major or column-major; b and c are row-major, and c may be bf16. */
#include "cpu/kernels/gemm.h"

enum {
    TILE_VECTORS = LANES == 16 ? 24 : 12,
    WIDEST = LANES == 16 ? 4 : 2,
    TALLEST = TILE_VECTORS / 2,
    SHORT_ROWS = 3,
    CACHE_LINE = 64,
    MOST_LINES_PER_TILE = 2 * TILE_VECTORS /* a longer burst of prefetches would stall the core */
};

/* How far the prefetching of a GEMM's `ahead` has come. */
typedef struct lookahead {
    region current, next;
    int64_t at; /* in the current row */
    int64_t lines_per_tile;
} lookahead;

static lookahead start_lookahead(const gemm *p)
{
    int64_t lines = 0;
    for (int i = 0; i < 2; i++)
        lines += p->ahead[i].rows * mt_ceil_div(p->ahead[i].row_bytes, CACHE_LINE);
    if (lines == 0)
        return (lookahead){0};
    int64_t tiles = mt_max(1, p->m * p->n / ((int64_t)TILE_VECTORS * LANES));
    return (lookahead){p->ahead[0], p->ahead[1], 0, mt_min(mt_ceil_div(lines, tiles), MOST_LINES_PER_TILE)};
}

static __attribute__((noinline)) void look_ahead(lookahead *l)
{
    for (int64_t lines = l->lines_per_tile; lines > 0;) {
        region *r = &l->current;
        if (r->rows == 0) {
            *r = l->next;
            l->next.rows = 0;
        }
        if (r->rows == 0)
            return;
        int64_t at = l->at;
        for (; lines > 0 && at < r->row_bytes; lines--, at += CACHE_LINE)
            __builtin_prefetch(r->row + at, 0, 2);
        l->at = at < r->row_bytes ? at : 0;
        if (l->at == 0 && --r->rows > 0)
            r->row += r->stride_bytes;
    }
}

/* The tile's size and `a_down` are constants at every call, so the loops unroll and `sum` is registers. */
ALWAYS_INLINE void sum_tile(vec sum[TILE_VECTORS], const gemm *p, int64_t row, int64_t col, const int rows,
                            const int vectors, const bool a_down)
{
    enum { REACH = 3 }; /* rows that x86 can address from one pointer and one stride */
    const int64_t a_row = a_down ? 1 : p->a_row;
    const int64_t a_col = a_down ? p->a_col : 1;
    const int64_t b_row = p->b_row;
    const int64_t words = words_for(p->k);
    const float *b = p->b + col;
    const float *a[TALLEST / REACH];
#pragma GCC unroll 4
    for (int i = 0; i < rows; i += REACH)
        a[i / REACH] = p->a + (row + i) * a_row;
#pragma GCC unroll 2
    for (int64_t l = 0; l < words; l++, b += b_row) {
        vec across[WIDEST];
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            across[v] = loadf(b + v * LANES);
#pragma GCC unroll 12
        for (int i = 0; i < rows; i++) {
            vec word = splat_word(&a[i / REACH][i % REACH * a_row + l * a_col]);
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sum[i * vectors + v] = add_products(sum[i * vectors + v], word, across[v]);
        }
    }
}

ALWAYS_INLINE void store_tile(operand c, int64_t c_row, const vec sum[TILE_VECTORS], const int rows,
                              const int vectors, const bool accumulate)
{
#pragma GCC unroll 12
    for (int i = 0; i < rows; i++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            int64_t at = i * c_row + v * LANES;
            store(c, at, LANES,
                  accumulate ? sum[i * vectors + v] + load(c, at, LANES) : sum[i * vectors + v]);
        }
    }
}

/* Store a tile of a rare kind, such as a partial one. Its sums pass through memory, which keeps the unrolled
 * code small. */
static void store_ragged(const gemm *p, operand c, const vec *sum, int rows, int vectors, int64_t cols)
{
    for (int i = 0; i < rows; i++) {
        for (int v = 0; v < vectors; v++) {
            int64_t at = i * p->c_row + v * LANES;
            int64_t count = cols - v * LANES;
            store(c, at, count,
                  p->accumulate ? sum[i * vectors + v] + load(c, at, count) : sum[i * vectors + v]);
        }
    }
}

ALWAYS_INLINE void tile(const gemm *p, lookahead *ahead, int64_t row, int64_t col, const int rows,
                        const int vectors)
{
    const operand c = advanced(p->c, row * p->c_row + col);
    if (ahead->lines_per_tile > 0)
        look_ahead(ahead);
    vec sum[TILE_VECTORS];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++) {
        vec bias = p->bias ? loadf(p->bias + col + v * LANES) : splat(0);
#pragma GCC unroll 12
        for (int i = 0; i < rows; i++)
            sum[i * vectors + v] = bias;
    }
    if (p->c_is_cold)
        for (int i = 0; i < rows; i++)
            for (int64_t at = 0; at < vectors * LANES * mt_dtype_bytes(c.type); at += CACHE_LINE)
                __builtin_prefetch((char *)advanced(c, i * p->c_row).data + at, 1);
    if (p->a_col == 1)
        sum_tile(sum, p, row, col, rows, vectors, false);
    else
        sum_tile(sum, p, row, col, rows, vectors, true);
    bool is_whole = p->n - col >= vectors * LANES;
    if (is_whole && c.type == MT_F32 && !p->accumulate) {
        store_tile(floats_at(c.data), p->c_row, sum, rows, vectors, false);
    } else if (is_whole && c.type == MT_F32) {
        store_tile(floats_at(c.data), p->c_row, sum, rows, vectors, true);
    } else if (is_whole && !p->accumulate) {
        store_tile((operand){c.data, MT_BF16}, p->c_row, sum, rows, vectors, false);
    } else {
        vec spilled[TILE_VECTORS];
#pragma GCC unroll 24
        for (int i = 0; i < rows * vectors; i++)
            spilled[i] = sum[i];
        store_ragged(p, c, spilled, rows, vectors, p->n - col);
    }
}

/* Single rows cannot keep the multipliers busy, so rows are covered by tiles of 3 and 2 units and of
 * SHORT_ROWS. Returns how many rows the first two kinds take. With a unit of 2, 64 rows end as 6 + 4, 32 as
 * 4 + 4, and 21 as 6 + 3. */
ALWAYS_INLINE int64_t rows_in_units(int64_t rows, const int unit)
{
    while (rows >= SHORT_ROWS && (rows % unit != 0 || rows == unit))
        rows -= SHORT_ROWS;
    return rows < SHORT_ROWS ? 0 : rows;
}

ALWAYS_INLINE void panel(const gemm *p, lookahead *ahead, int64_t col, const int vectors)
{
    const int tall = vectors == 1 ? TALLEST : TILE_VECTORS / vectors;
    const int middling = tall * 2 / 3;
    const int64_t end = rows_in_units(p->m, tall / 3);
    int64_t row = 0;
    for (; row + tall <= end && end - row != 2 * middling; row += tall)
        tile(p, ahead, row, col, tall, vectors);
    for (; row < end; row += middling)
        tile(p, ahead, row, col, middling, vectors);
    for (; row + SHORT_ROWS <= p->m; row += SHORT_ROWS)
        tile(p, ahead, row, col, SHORT_ROWS, vectors);
    for (; row < p->m; row++)
        tile(p, ahead, row, col, 1, vectors);
}

void ISA(gemm)(const gemm *p)
{
    lookahead ahead = start_lookahead(p);
    int64_t col = 0;
    for (; WIDEST > 2 && col + (WIDEST - 1) * LANES < p->n; col += WIDEST * LANES)
        panel(p, &ahead, col, WIDEST);
    for (; col + LANES < p->n; col += 2 * LANES)
        panel(p, &ahead, col, 2);
    if (col < p->n)
        panel(p, &ahead, col, 1);
}
