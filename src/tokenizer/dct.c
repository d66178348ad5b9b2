/* dct.c - a basis vector is symmetric for an even frequency and antisymmetric for an odd one. So the
 * transform first folds the steps into sums and differences of mirrored pairs, which halves the work. */
#include "tokenizer/dct.h"

#include "base/numeric.h"

#include <math.h>

enum { BLOCK_COLS = 4, BLOCK_FREQUENCIES = 4 }; /* that many sums fit the registers of any processor */

#define ALWAYS_INLINE inline __attribute__((always_inline))

typedef double quad __attribute__((vector_size(32), may_alias));

static int64_t half_of(const mt_dct *dct)
{
    return (dct->steps + 1) / 2;
}

mt_status mt_dct_start(mt_dct *dct, int64_t steps, int64_t dims, mt_heap *heap, mt_error *err)
{
    if (steps < 1 || dims < 1 || steps > MT_MOST_STEPS || dims > MT_MOST_COEFFICIENTS / steps)
        return mt_fail(err, MT_BAD_INPUT,
                       "a chunk of %lld steps and %lld columns; expected 1 to %d steps, and 1 to %d values: "
                       "cut it shorter",
                       (long long)steps, (long long)dims, MT_MOST_STEPS, MT_MOST_COEFFICIENTS);
    *dct = (mt_dct){steps, dims, mt_round_up(dims, BLOCK_COLS)};
    const int64_t half = half_of(dct);
    const int64_t frequencies = mt_round_up(steps, 2 * (int64_t)BLOCK_FREQUENCIES);
    MT_NEW(heap, dct->basis, frequencies * half, err);
    MT_NEW(heap, dct->folded, 2 * half * dct->stride, err);
    MT_NEW(heap, dct->coefficients, frequencies * dct->stride, err);
    for (int64_t k = 0; k < steps; k++)
        for (int64_t t = 0; t < half; t++)
            dct->basis[k * half + t] = sqrt((k ? 2.0 : 1.0) / (double)steps) *
                                       cos(M_PI * (double)((2 * t + 1) * k) / (double)(2 * steps));
    return MT_OK;
}

/* Computes BLOCK_FREQUENCIES frequencies (first, first + 2, ...) for BLOCK_COLS columns from `col` on. */
static ALWAYS_INLINE void transform_block(const mt_dct *dct, int64_t first, int64_t col)
{
    const int64_t half = half_of(dct);
    const double *folded = dct->folded + first % 2 * half * dct->stride + col;
    const double *basis = dct->basis + first * half;
    quad sums[BLOCK_FREQUENCIES] = {{0}};
    for (int64_t t = 0; t < half; t++, folded += dct->stride) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < BLOCK_FREQUENCIES; i++)
            sums[i] += basis[2 * i * half + t] * *(const quad *)folded;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < BLOCK_FREQUENCIES; i++)
        *(quad *)(dct->coefficients + (first + 2 * i) * dct->stride + col) = sums[i];
}

static ALWAYS_INLINE void fold(const mt_dct *dct, const float *values, int64_t t)
{
    const int64_t dims = dct->dims;
    const float *early = values + t * dims;
    const float *late = values + (dct->steps - 1 - t) * dims;
    const double share = early == late ? 0.5 : 1; /* a middle step counts once */
    double *sums = dct->folded + t * dct->stride;
    double *differences = sums + half_of(dct) * dct->stride;
    int64_t d = 0;
    for (; d + BLOCK_COLS <= dims; d += BLOCK_COLS) {
        const quad a = {early[d], early[d + 1], early[d + 2], early[d + 3]};
        const quad b = {late[d], late[d + 1], late[d + 2], late[d + 3]};
        *(quad *)(sums + d) = share * (a + b);
        *(quad *)(differences + d) = a - b;
    }
    for (; d < dims; d++) {
        sums[d] = share * ((double)early[d] + late[d]);
        differences[d] = (double)early[d] - late[d];
    }
}

static ALWAYS_INLINE void transform(const mt_dct *dct, const float *values)
{
    for (int64_t t = 0; t < half_of(dct); t++)
        fold(dct, values, t);
    for (int64_t first = 0; first < dct->steps; first += first % 2 ? 2 * BLOCK_FREQUENCIES - 1 : 1)
        for (int64_t col = 0; col < dct->dims; col += BLOCK_COLS)
            transform_block(dct, first, col);
}

#if MT_HAVE_X86
/* FMA is left off, so that this gives the same bits as the portable code. */
__attribute__((target("avx2"))) static void transform_with_avx2(const mt_dct *dct, const float *values)
{
    transform(dct, values);
}
#endif

void mt_dct_forward(mt_dct *dct, const float *values)
{
#if MT_HAVE_X86
    if (__builtin_cpu_supports("avx2")) {
        transform_with_avx2(dct, values);
        return;
    }
#endif
    transform(dct, values);
}

void mt_dct_inverse(const mt_dct *dct, float *values)
{
    const int64_t half = half_of(dct);
    for (int64_t t = 0; t < half; t++) {
        for (int64_t d = 0; d < dct->dims; d++) {
            double sums[2] = {0};
            for (int64_t k = 0; k < dct->steps; k++)
                sums[k % 2] += dct->basis[k * half + t] * dct->coefficients[k * dct->stride + d];
            values[t * dct->dims + d] = (float)(sums[0] + sums[1]);
            values[(dct->steps - 1 - t) * dct->dims + d] = (float)(sums[0] - sums[1]);
        }
    }
}
