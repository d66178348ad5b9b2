/* dct.h - the orthonormal DCT-II along the time steps of a chunk, for each column, in double precision. */
#ifndef MT_TOKENIZER_DCT_H
#define MT_TOKENIZER_DCT_H

#include "base/memory.h"

enum { MT_MOST_STEPS = 4096, MT_MOST_COEFFICIENTS = 1 << 20 };

typedef struct mt_dct {
    int64_t steps, dims;  /* the shape of a chunk */
    int64_t stride;       /* values per row of `coefficients`: dims, and padding that stays 0 */
    double *basis;        /* cosines, as [frequency, step] for the first half of the steps */
    double *folded;       /* scratch: the sums of steps t and steps - 1 - t, then their differences */
    double *coefficients; /* [frequency, stride], with `steps` frequencies */
} mt_dct;

/* Allocates the tables in `heap`. Refuses more than MT_MOST_STEPS steps or MT_MOST_COEFFICIENTS values. */
mt_status mt_dct_start(mt_dct *dct, int64_t steps, int64_t dims, mt_heap *heap, mt_error *err);
/* Transforms [steps, dims] values into dct->coefficients. Does not allocate. */
void mt_dct_forward(mt_dct *dct, const float *values);
/* Transforms dct->coefficients back into [steps, dims] values. Does not allocate. */
void mt_dct_inverse(const mt_dct *dct, float *values);

#endif
