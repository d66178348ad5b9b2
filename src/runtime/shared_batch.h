/* shared_batch.h - make a rank's micro-batches part of the whole batch, of which it has read only a share.
 *
 * The loaders know nothing of each other, so each runs ahead as far as it can and may be stopped at any time.
 * The ranks compare their shares only when they take the first micro-batch of one. */
#ifndef MT_RUNTIME_SHARED_BATCH_H
#define MT_RUNTIME_SHARED_BATCH_H

#include "runtime/engine.h"

typedef struct mt_shared_batch {
    double counters[MT_MAX_COUNTERS]; /* summed over all shares */
    int64_t first_number;             /* the good samples in the shares of lower ranks */
    bool lacks_data;                  /* some rank's loader has failed, and all ranks know it */
} mt_shared_batch;

/* Collective. `taken` is the result of taking `first`, the first micro-batch of this rank's share. It gets
 * the skipped samples of all shares, and the longest wait for data. If any rank's loader has failed, all
 * return its error. */
mt_status mt_shared_batch_open(mt_shared_batch *whole, mt_status taken, mt_in_flight_batch *first,
                               mt_error *err);

#endif
