/* lt_multiply.c - the arithmetic of a GEMM, from the column-major definition:
 *
 *   D(i, j) = alpha * sum over p of op(A)(i, p) * op(B)(p, j)  +  beta * C(i, j)  +  bias(i)
 *
 * where X(r, c) is stored at r + c * ld. Slabs of both operands are widened to fp32 panels, and small
 * tiles of sums are kept in vector registers. Each sum runs in order of p, on any processor. */
#include "lt.h"

#include <stdlib.h>
#include <string.h>

enum { LANES = 8, TILE_ROWS = 2 * LANES, TILE_COLUMNS = 4, SLAB_DEPTH = 256 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float)), may_alias));

/* These loops are most of a step, and their bounds were checked before they start. */
#define UNSANITIZED __attribute__((no_sanitize("address", "undefined")))
#define HOT static inline __attribute__((always_inline)) UNSANITIZED

/* op(A) or op(B) as lines along k: rows of the one, columns of the other. */
typedef struct factor {
    const void *data;
    bool bf16;
    bool tf32;
    int64_t lines;
    int64_t line_step;
    int64_t depth_step;
} factor;

typedef union number {
    float value;
    uint32_t bits;
} number;

HOT float load(const void *data, bool bf16, int64_t index)
{
    if (!bf16)
        return ((const float *)data)[index];
    return (number){.bits = (uint32_t)((const uint16_t *)data)[index] << 16}.value;
}

/* To nearest, ties to even. */
HOT float round_off(float value, int dropped_bits)
{
    uint32_t bits = (number){.value = value}.bits;
    uint32_t dropped = (1U << dropped_bits) - 1;
    if ((bits & 0x7fffffffU) > 0x7f800000U)
        bits = 0x7fffffffU;
    else
        bits += dropped / 2 + (bits >> dropped_bits & 1);
    return (number){.bits = bits & ~dropped}.value;
}

enum { BF16_DROPPED_BITS = 16, TF32_DROPPED_BITS = 13 };

static int64_t round_up(int64_t value, int64_t step)
{
    return (value + step - 1) / step * step;
}

/* panel[p][line], for `width` lines from `first`. Lines beyond the last are zero. */
HOT void fill_panel(const factor *from, int64_t first, int64_t width, int64_t start, int64_t depth,
                    float *panel)
{
    int64_t present = from->lines - first < width ? from->lines - first : width;
    for (int64_t p = 0; p < depth; p++) {
        int64_t at = first * from->line_step + (start + p) * from->depth_step;
        for (int64_t line = 0; line < width; line++) {
            float value = line < present ? load(from->data, from->bf16, at + line * from->line_step) : 0;
            panel[p * width + line] = from->tf32 ? round_off(value, TF32_DROPPED_BITS) : value;
        }
    }
}

HOT void add_tile(const float *a, const float *b, int64_t depth, float *sums, int64_t ld)
{
    vector upper[TILE_COLUMNS];
    vector lower[TILE_COLUMNS];
#pragma GCC unroll 4
    for (int j = 0; j < TILE_COLUMNS; j++) {
        upper[j] = *(vector *)(sums + j * ld);
        lower[j] = *(vector *)(sums + j * ld + LANES);
    }
    for (int64_t p = 0; p < depth; p++, a += TILE_ROWS, b += TILE_COLUMNS) {
#pragma GCC unroll 4
        for (int j = 0; j < TILE_COLUMNS; j++) {
            upper[j] += *(const vector *)a * b[j];
            lower[j] += *(const vector *)(a + LANES) * b[j];
        }
    }
#pragma GCC unroll 4
    for (int j = 0; j < TILE_COLUMNS; j++) {
        *(vector *)(sums + j * ld) = upper[j];
        *(vector *)(sums + j * ld + LANES) = lower[j];
    }
}

/* Sums are held column-major, padded to whole tiles. */
typedef struct job {
    factor a;
    factor b;
    int64_t padded_rows;
    float *a_panels;
} job;

HOT void add_slab(const job *work, int64_t start, int64_t depth, float *sums)
{
    float b_panel[SLAB_DEPTH * TILE_COLUMNS];
    int64_t ld = work->padded_rows;
    for (int64_t row = 0; row < ld; row += TILE_ROWS)
        fill_panel(&work->a, row, TILE_ROWS, start, depth, work->a_panels + row * depth);
    for (int64_t column = 0; column < work->b.lines; column += TILE_COLUMNS) {
        fill_panel(&work->b, column, TILE_COLUMNS, start, depth, b_panel);
        for (int64_t row = 0; row < ld; row += TILE_ROWS)
            add_tile(work->a_panels + row * depth, b_panel, depth, sums + row + column * ld, ld);
    }
}

static UNSANITIZED void add_slab_portable(const job *work, int64_t start, int64_t depth, float *sums)
{
    add_slab(work, start, depth, sums);
}

#ifdef __x86_64__
static UNSANITIZED __attribute__((target("avx2"))) void add_slab_avx2(const job *work, int64_t start,
                                                                      int64_t depth, float *sums)
{
    add_slab(work, start, depth, sums);
}
#endif

static void add_range(const job *work, int64_t start, int64_t end, float *sums)
{
    void (*add)(const job *, int64_t, int64_t, float *) = add_slab_portable;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        add = add_slab_avx2;
#endif
    for (; start < end; start += SLAB_DEPTH)
        add(work, start, end - start < SLAB_DEPTH ? end - start : SLAB_DEPTH, sums);
}

static void add_splits(const gpusim_gemm *gemm, const job *work, float *sums, size_t count)
{
    int64_t k = gemm->problem.k;
    int64_t length = gpusim_split_length(&gemm->algorithm, k);
    bool narrow = gemm->algorithm.reduction == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE &&
                  gemm->problem.matrices[GPUSIM_D].type == CUDA_R_16BF;
    for (int64_t split = 0; split < gemm->algorithm.splits; split++) {
        float *partial = gpusim_zeroed(count * sizeof *partial);
        add_range(work, split * length, (split + 1) * length < k ? (split + 1) * length : k, partial);
        for (size_t i = 0; i < count; i++)
            sums[i] += narrow ? round_off(partial[i], BF16_DROPPED_BITS) : partial[i];
        free(partial);
    }
}

static UNSANITIZED void store_result(const gpusim_gemm *gemm, const float *sums, int64_t padded_rows)
{
    const gpusim_problem problem = gemm->problem;
    bool bf16 = problem.matrices[GPUSIM_D].type == CUDA_R_16BF;
    for (int64_t j = 0; j < problem.n; j++) {
        for (int64_t i = 0; i < problem.m; i++) {
            float value = gemm->alpha * sums[i + j * padded_rows];
            if (gemm->beta != 0)
                value +=
                    gemm->beta * load(gemm->inputs[GPUSIM_C], bf16, i + j * problem.matrices[GPUSIM_C].ld);
            if (problem.bias)
                value += load(problem.bias, bf16, i);
            int64_t at = i + j * problem.matrices[GPUSIM_D].ld;
            if (bf16)
                ((uint16_t *)gemm->d)[at] =
                    (uint16_t)((number){.value = round_off(value, BF16_DROPPED_BITS)}.bits >> 16);
            else
                ((float *)gemm->d)[at] = value;
        }
    }
}

static factor factor_of(const gpusim_gemm *gemm, int which, int64_t lines, bool lines_are_columns)
{
    const gpusim_matrix *stored = &gemm->problem.matrices[which];
    return (factor){
        .data = gemm->inputs[which],
        .bf16 = stored->type == CUDA_R_16BF,
        .tf32 = gemm->problem.tf32,
        .lines = lines,
        .line_step = lines_are_columns ? stored->ld : 1,
        .depth_step = lines_are_columns ? 1 : stored->ld,
    };
}

void gpusim_multiply(const gpusim_gemm *gemm)
{
    const gpusim_problem *problem = &gemm->problem;
    job work = {
        .a = factor_of(gemm, GPUSIM_A, problem->m, problem->transpose_a),
        .b = factor_of(gemm, GPUSIM_B, problem->n, !problem->transpose_b),
        .padded_rows = round_up(problem->m, TILE_ROWS),
    };
    size_t count = (size_t)(work.padded_rows * round_up(problem->n, TILE_COLUMNS));
    float *sums = gpusim_zeroed(count * sizeof *sums);
    work.a_panels = gpusim_resize(NULL, (size_t)work.padded_rows * SLAB_DEPTH * sizeof(float));
    if (gemm->algorithm.splits == 1)
        add_range(&work, 0, problem->k, sums);
    else
        add_splits(gemm, &work, sums, count);
    store_result(gemm, sums, work.padded_rows);
    free(work.a_panels);
    free(sums);
}
