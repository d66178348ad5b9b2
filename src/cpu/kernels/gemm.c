/* gemm.c - the GEMM that all CPU kernels use, for operands that sit in cache.
 *
 * A tile of c stays in registers for the whole of k: 24 vectors with AVX-512, else 12. Values of a are
 * broadcast, so a may be row-major or column-major; b and c are row-major, and c may be bf16. */
#include "cpu/kernels/kernels.h"

enum {
    TILE_VECTORS = LANES == 16 ? 24 : 12,
    WIDEST = LANES == 16 ? 4 : 2,
    TALLEST = TILE_VECTORS / 2,
    CACHE_LINE = 64
};

ALWAYS_INLINE void look_ahead(lookahead *next)
{
    next += next->rows == 0;
    if (next->rows == 0)
        return;
    for (int64_t at = 0; at < next->row_bytes; at += CACHE_LINE)
        __builtin_prefetch(next->row + at, 0, 2);
    if (--next->rows > 0)
        next->row += next->stride_bytes;
}

/* The tile's size and `a_down` are constants at every call, so the loops unroll and `sum` is registers. */
ALWAYS_INLINE void sum_tile(vec sum[TILE_VECTORS], const gemm *p, int64_t row, int64_t col, const int rows,
                            const int vectors, const bool a_down)
{
    enum { REACH = 3 }; /* rows that x86 can address from one pointer and one stride */
    const int64_t a_row = a_down ? 1 : p->a_row;
    const int64_t a_col = a_down ? p->a_col : 1;
    const int64_t b_row = p->b_row;
    const float *b = p->b + col;
    const float *a[TALLEST / REACH];
#pragma GCC unroll 4
    for (int i = 0; i < rows; i += REACH)
        a[i / REACH] = p->a + (row + i) * a_row;
#pragma GCC unroll 2
    for (int64_t l = 0; l < p->k; l++, b += b_row) {
        vec across[WIDEST];
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            across[v] = loadf(b + v * LANES);
#pragma GCC unroll 12
        for (int i = 0; i < rows; i++) {
            vec factor = splat(a[i / REACH][i % REACH * a_row + l * a_col]);
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++)
                sum[i * vectors + v] = fma_of(factor, across[v], sum[i * vectors + v]);
        }
    }
}

ALWAYS_INLINE void store_tile(float *c, int64_t c_row, const vec sum[TILE_VECTORS], const int rows,
                              const int vectors, const bool accumulate)
{
#pragma GCC unroll 12
    for (int i = 0; i < rows; i++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) {
            float *to = c + i * c_row + v * LANES;
            storef(to, accumulate ? sum[i * vectors + v] + loadf(to) : sum[i * vectors + v]);
        }
    }
}

/* Store a partial or bf16 tile. Its sums pass through memory, which keeps the unrolled code small. */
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

ALWAYS_INLINE void tile(const gemm *p, int64_t row, int64_t col, const int rows, const int vectors)
{
    const operand c = advanced(p->c, row * p->c_row + col);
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
    if (p->next)
        look_ahead(p->next);
    if (p->a_col == 1)
        sum_tile(sum, p, row, col, rows, vectors, false);
    else
        sum_tile(sum, p, row, col, rows, vectors, true);
    bool is_whole = p->n - col >= vectors * LANES;
    if (is_whole && c.type == MT_F32 && !p->accumulate) {
        store_tile(c.data, p->c_row, sum, rows, vectors, false);
    } else if (is_whole && c.type == MT_F32) {
        store_tile(c.data, p->c_row, sum, rows, vectors, true);
    } else {
        vec spilled[TILE_VECTORS];
#pragma GCC unroll 24
        for (int i = 0; i < rows * vectors; i++)
            spilled[i] = sum[i];
        store_ragged(p, c, spilled, rows, vectors, p->n - col);
    }
}

ALWAYS_INLINE void panel(const gemm *p, int64_t col, const int vectors)
{
    const int tall = vectors == 1 ? TALLEST : TILE_VECTORS / vectors;
    const int middling = tall * 2 / 3;
    int64_t row = 0;
    /* Avoid ending on single rows, which cannot keep the multipliers busy. With tiles of 6 rows, 64 rows
     * end as 6 + 4, and 32 as 4 + 4. */
    for (; row + tall <= p->m && p->m - row != 2 * middling; row += tall)
        tile(p, row, col, tall, vectors);
    for (; row + middling <= p->m; row += middling)
        tile(p, row, col, middling, vectors);
    for (; row < p->m; row++)
        tile(p, row, col, 1, vectors);
}

void ISA(gemm)(const gemm *p)
{
    int64_t col = 0;
    for (; WIDEST > 2 && col + (WIDEST - 1) * LANES < p->n; col += WIDEST * LANES)
        panel(p, col, WIDEST);
    for (; col + LANES < p->n; col += 2 * LANES)
        panel(p, col, 2);
    if (col < p->n)
        panel(p, col, 1);
}

void ISA(copy_block)(float *to, int64_t to_row, operand from, int64_t from_row, int64_t rows, int64_t cols)
{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < cols; j += LANES)
            storef(to + i * to_row + j, load(from, i * from_row + j, cols - j));
}

void ISA(transpose_block)(float *to, int64_t to_row, operand from, int64_t from_row, int64_t rows,
                          int64_t cols)
{
    for (int64_t i = 0; i < rows; i += LANES) {
        for (int64_t j = 0; j < cols; j += LANES) {
            vec columns[LANES];
            load_transposed(columns, advanced(from, i * from_row + j), from_row, rows - i, cols - j);
            for (int64_t v = 0; v < mt_min(LANES, cols - j); v++)
                storef(to + (j + v) * to_row + i, columns[v]);
        }
    }
}
