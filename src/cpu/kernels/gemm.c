/* gemm.c - the matrix product under every CPU kernel, for operands that sit in cache.
 *
 * A tile of up to TILE_ROWS rows by two vectors stays in registers for the whole of k. Values of
 * a are broadcast, so a may have any strides; b and c are row-major, and c may be bf16. */
#include "cpu/kernels/kernels.h"

enum { TILE_ROWS = LANES == 16 ? 8 : 6, CACHE_LINE = 64 };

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

/* `rows` and `vectors` are constants at every call, so the loops unroll and `sum` is registers. */
ALWAYS_INLINE void tile(const gemm *p, int64_t row, int64_t col, const int rows, const int vectors)
{
    const operand c = advanced(p->c, row * p->c_row + col);
    const int64_t c_row = p->c_row;
    const int64_t cols = p->n - col;
    vec sum[TILE_ROWS][2];
#pragma GCC unroll 2
    for (int64_t v = 0; v < vectors; v++) {
        vec bias = p->bias ? loadf(p->bias + col + v * LANES) : splat(0);
#pragma GCC unroll 8
        for (int i = 0; i < rows; i++) {
            sum[i][v] = bias;
            __builtin_prefetch(advanced(c, i * c_row + v * LANES).data, 1);
        }
    }
    if (p->next)
        look_ahead(p->next);
    const int64_t a_row = p->a_row;
    const int64_t a_col = p->a_col;
    const int64_t b_row = p->b_row;
    const float *a = p->a + row * a_row;
    const float *b = p->b + col;
    for (int64_t left = p->k; left > 0; left--, a += a_col, b += b_row) {
        vec b0 = loadf(b);
        vec b1 = vectors == 2 ? loadf(b + LANES) : b0;
#pragma GCC unroll 8
        for (int i = 0; i < rows; i++) {
            vec factor = splat(a[i * a_row]);
            sum[i][0] = fma_of(factor, b0, sum[i][0]);
            if (vectors == 2)
                sum[i][1] = fma_of(factor, b1, sum[i][1]);
        }
    }
    const bool accumulate = p->accumulate;
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
#pragma GCC unroll 2
        for (int64_t v = 0; v < vectors; v++) {
            int64_t at = i * c_row + v * LANES;
            int64_t count = v + 1 < vectors ? LANES : cols - v * LANES;
            store(c, at, count, accumulate ? sum[i][v] + load(c, at, count) : sum[i][v]);
        }
    }
}

ALWAYS_INLINE void panel(const gemm *p, int64_t col, const int vectors)
{
    int64_t row = 0;
    for (; row + TILE_ROWS <= p->m; row += TILE_ROWS)
        tile(p, row, col, TILE_ROWS, vectors);
    for (; row + 4 <= p->m; row += 4)
        tile(p, row, col, 4, vectors);
    for (; row + 2 <= p->m; row += 2)
        tile(p, row, col, 2, vectors);
    if (row < p->m)
        tile(p, row, col, 1, vectors);
}

void ISA(gemm)(const gemm *product)
{
    int64_t col = 0;
    for (; col + LANES < product->n; col += (int64_t)2 * LANES)
        panel(product, col, 2);
    if (col < product->n)
        panel(product, col, 1);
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
