/* collate.h - join finished samples into one staged micro-batch, laid out for a bucket. */
#ifndef MT_DATA_COLLATE_H
#define MT_DATA_COLLATE_H

#include "data/sample.h"

typedef struct mt_collation {
    const mt_sample *const *samples;
    int64_t count;
    int64_t first_index;          /* of samples[0] in the whole batch */
    const double *batch_counters; /* of the whole batch */
    const mt_counts *capacity;
    const mt_layout *layout;
} mt_collation;

/* Writes every input, padding included, and leaves the mt_control alone. Returns the bytes to copy. */
int64_t mt_collate(const mt_collation *packing, char *buffer);

#endif
