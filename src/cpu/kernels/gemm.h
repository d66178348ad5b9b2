/* gemm.h - the GEMM that all CPU kernels use, and the layouts of its operands.
 *
 * The GEMM reads a and b in 32-bit words. A word holds DEPTH values that are adjacent along k: one float, or
 * with MT_BF16_DOT two bf16 values, which one instruction multiplies and adds to an fp32 sum. Where k is odd,
 * the last word's second half is 0 in both operands. Words are addressed as floats, so strides and scratch
 * are the same for every instruction set. */
#ifndef MT_CPU_GEMM_H
#define MT_CPU_GEMM_H

#include "cpu/kernels/kernels.h"

#define GEMM_TYPE (MT_BF16_DOT ? MT_BF16 : MT_F32)
enum { DEPTH = MT_BF16_DOT ? 2 : 1 };

ALWAYS_INLINE int64_t words_for(int64_t values)
{
    return (values + DEPTH - 1) / DEPTH;
}

/* A row of words, as values of GEMM_TYPE. A row of floats can be converted to these in place, from left to
 * right. */
ALWAYS_INLINE operand words_at(float *words)
{
    return (operand){words, GEMM_TYPE};
}

/* A word in every lane, bit for bit. */
ALWAYS_INLINE vec splat_word(const void *word)
{
    uint32_t bits;
    memcpy(&bits, word, sizeof bits);
    return (vec)((uvec){0} + bits);
}

/* In each lane, `sum` plus the dot product of the words of a and b. */
ALWAYS_INLINE vec add_products(vec sum, vec a, vec b)
{
#if MT_BF16_DOT
    return bf16_dot(sum, (uvec)a, (uvec)b);
#else
    return fma_of(a, b, sum);
#endif
}

/* Rows of memory that will soon be used. A zeroed one is empty. */
typedef struct region {
    const char *row;
    int64_t rows, row_bytes, stride_bytes;
} region;

/* A region of `count` consecutive values. */
ALWAYS_INLINE region run_of(operand first, int64_t count)
{
    return (region){first.data, count > 0, count * mt_dtype_bytes(first.type)};
}

/* A GEMM on one thread: c [m, n] = a [m, k] b [k, n], plus a bias or the old c. Each value is summed in
 * the order of k. Below, l counts words. */
typedef struct gemm {
    int64_t m, n, k;
    const float *a; /* a[i * a_row + l * a_col]; one of the two strides must be 1 */
    int64_t a_row, a_col;
    const float *b; /* b[l * b_row + j]; rows are read in whole vectors */
    int64_t b_row;
    operand c; /* c[i * c_row + j] */
    int64_t c_row;
    const float *bias; /* [n], read in whole vectors; or NULL */
    bool accumulate;   /* add to c, instead of overwriting it */
    bool c_is_cold;    /* c is not in cache, so prefetch each tile of it while that is summed */
    region ahead[2];   /* prefetched a little with each tile, so that memory works while the GEMM does */
} gemm;

void ISA(gemm)(const gemm *p);

/* A block of [rows, cols] values whose rows are `stride` values apart. */
typedef struct block {
    operand first;
    int64_t stride, rows, cols;
} block;

/* Each of these writes rows that are `to_row` floats apart, and fills their last vector with zeros. */

/* Copies a block to floats. */
void ISA(copy_block)(float *to, int64_t to_row, block from);
/* The same, transposed: to[j][i] = from[i][j]. */
void ISA(transpose_block)(float *to, int64_t to_row, block from);
/* Lays out a block [m, k] as a row-major a. */
void ISA(pack_a)(float *to, int64_t to_row, block from);
/* Lays out a block [k, m] as a row-major a. */
void ISA(pack_transposed_a)(float *to, int64_t to_row, block from);
/* Lays out a block [k, n] as b, or one of [k, m] as a column-major a. With MT_BF16_DOT it must be bf16. */
void ISA(pack_b)(float *to, int64_t to_row, block from);
/* Lays out a block [n, k] as b. With MT_BF16_DOT it must be bf16. */
void ISA(pack_transposed_b)(float *to, int64_t to_row, block from);

/* Given a row-major a of [rows, cols], returns it as the operand of a GEMM whose k runs down those rows.
 * Floats serve as they are. Pairs are laid out again in `spare`, with the same stride. */
ALWAYS_INLINE const float *by_columns(float *a, int64_t a_row, int64_t rows, int64_t cols, float *spare)
{
    if (DEPTH == 1)
        return a;
    ISA(pack_b)(spare, a_row, (block){words_at(a), DEPTH * a_row, rows, cols});
    return spare;
}

#endif
