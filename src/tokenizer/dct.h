/* dct.h - the orthonormal DCT-II over a chunk's steps, column by column, in double precision. */
#ifndef MT_TOKENIZER_DCT_H
#define MT_TOKENIZER_DCT_H

#include "base/memory.h"

enum { MT_MOST_STEPS = 4096, MT_MOST_COEFFICIENTS = 1 << 20 };

typedef struct mt_dct {
    int64_t steps, dims;
    int64_t stride;       /* of a row of coefficients: dims, and some that stay 0 */
    double *basis;        /* [frequency, the first half of the steps] */
    double *folded;       /* sums of mirrored steps, then their differences */
    double *coefficients; /* [frequency, stride] */
} mt_dct;

mt_status mt_dct_start(mt_dct *dct, int64_t steps, int64_t dims, mt_heap *heap, mt_error *err);
/* Between [steps, dims] values and the coefficients. Neither allocates. */
void mt_dct_forward(mt_dct *dct, const float *values);
void mt_dct_inverse(const mt_dct *dct, float *values);

#endif
