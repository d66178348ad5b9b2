/* kernels.h - the CPU kernels, and the GEMM and sums that they share.
 *
 * Every file in this folder is compiled once for each instruction set. ISA(name) adds that set's name to a
 * function's, so that the builds can be linked together. */
#ifndef MT_CPU_KERNELS_H
#define MT_CPU_KERNELS_H

#include "cpu/kernel.h"
#include "cpu/kernels/vector.h"

#ifndef MT_ISA
#define MT_ISA portable
#endif
#define ISA_JOIN(name, isa) mt_cpu_##name##_##isa
#define ISA_EXPAND(name, isa) ISA_JOIN(name, isa)
#define ISA(name) ISA_EXPAND(name, MT_ISA)

/* The kernel of each op: ISA(linear), ISA(gelu) and so on. */
#define MT_OP(id, name, ...) mt_cpu_kernel ISA(name);
#include "graph/ops.def"

/* sums[i] += parts[0][i] + parts[1][i] + ..., over `count` parts that lie `stride` apart, for i below
 * `width`. */
void ISA(sum_parts)(float *sums, float *parts, int64_t count, int64_t stride, int64_t width);
/* Cut a sum over `total` items of `item_values` values each into no more parts than the view `parts` can
 * hold. */
mt_split ISA(split)(int64_t total, int64_t item_values, const mt_view *parts);

/* Rows that the next GEMM will read. The current GEMM prefetches one of them for each tile. */
typedef struct lookahead {
    const char *row;
    int64_t rows, row_bytes, stride_bytes;
} lookahead;

/* A GEMM on one thread: c [m, n] = a [m, k] b [k, n], plus a bias or the old c. Each value is summed in
 * the order of k. */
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
    lookahead *next;   /* an array of two, which are used up in order; or NULL */
} gemm;

void ISA(gemm)(const gemm *p);

/* Copy [rows, cols] values to floats whose rows are `to_row` apart, zero-filling the last vector. */
void ISA(copy_block)(float *to, int64_t to_row, operand from, int64_t from_row, int64_t rows, int64_t cols);
/* Copy as copy_block does, but transposed: to[j][i] = from[i][j]. */
void ISA(transpose_block)(float *to, int64_t to_row, operand from, int64_t from_row, int64_t rows,
                          int64_t cols);

#endif
