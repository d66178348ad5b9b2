/* sample_outputs.h - a micro-batch that has landed with its outputs, sample by sample. */
#ifndef MT_RUNTIME_SAMPLE_OUTPUTS_H
#define MT_RUNTIME_SAMPLE_OUTPUTS_H

#include "runtime/engine.h"

typedef struct mt_sample_iterator {
    const mt_setup *setup;
    const mt_in_flight_batch *batch;
    int64_t offsets[MT_MAX_INPUTS];
    mt_counts before;
    mt_sample_outputs sample;
} mt_sample_iterator;

void mt_sample_iterator_start(mt_sample_iterator *walk, const mt_setup *setup,
                              const mt_in_flight_batch *batch);
/* NULL after the last sample. */
const mt_sample_outputs *mt_sample_iterator_next(mt_sample_iterator *walk);

/* Add a forward program's report to the totals, and what the model measures on the host. */
void mt_totals_judge(mt_totals *totals, const mt_setup *setup, const mt_in_flight_batch *batch);

#endif
