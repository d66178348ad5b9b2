/* collate.h - join samples into one micro-batch, padded to a bucket, as mt_role says for each input. */
#ifndef MT_DATA_COLLATE_H
#define MT_DATA_COLLATE_H

#include "data/sample.h"

typedef struct mt_collation {
    const mt_sample *const *samples; /* as mt_sample_finish leaves them */
    int64_t count;
    int64_t first_index;          /* the number of samples[0] in the whole batch */
    const double *batch_counters; /* summed over the whole batch; they divide the loss's weights. Or NULL */
    const mt_counts *capacity;    /* the bucket, which must hold all the samples */
    const mt_layout *layout;
    /* A sample's number is first_index plus its index in its set, and not plus its place in `samples`. So it
     * does not depend on the batch, even where bad samples were left out. */
    bool numbers_by_index;
} mt_collation;

/* Writes every input to `buffer`, padding included, and leaves the mt_control at its head alone. Returns
 * the bytes to copy to the device. */
int64_t mt_collate(const mt_collation *collation, char *buffer);
/* For a micro-batch of `counts` that was collated without batch_counters: divides the loss's weights by them,
 * and adds first_index to the samples' numbers. It uses no samples. */
void mt_collate_finish(const mt_collation *collation, const mt_counts *counts, char *buffer);

#endif
