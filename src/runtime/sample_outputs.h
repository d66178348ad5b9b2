/* sample_outputs.h - go through a completed micro-batch of the validation set, sample by sample. */
#ifndef MT_RUNTIME_SAMPLE_OUTPUTS_H
#define MT_RUNTIME_SAMPLE_OUTPUTS_H

#include "runtime/engine.h"
#include "runtime/metrics.h"

/* Start one as {setup, batch}, with a batch whose outputs were fetched. */
typedef struct mt_sample_iterator {
    const mt_setup *setup;
    const mt_in_flight_batch *batch;
    mt_counts before;         /* the elements of the samples before the present one */
    mt_sample_outputs sample; /* the present one */
} mt_sample_iterator;

/* The next sample, which lasts until the next call; NULL after the last. */
const mt_sample_outputs *mt_sample_iterator_next(mt_sample_iterator *iterator);

/* Adds a forward program's micro-batch to the totals: its report, and what the model measures on the host. */
void mt_totals_add_validation(mt_totals *totals, const mt_setup *setup, const mt_in_flight_batch *batch);

#endif
