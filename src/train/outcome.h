/* outcome.h - a micro-batch that has landed with its outputs, sample by sample. */
#ifndef MT_TRAIN_OUTCOME_H
#define MT_TRAIN_OUTCOME_H

#include "train/engine.h"

typedef struct mt_outcome_walk {
    const mt_setup *setup;
    const mt_flight *flight;
    int64_t offsets[MT_MAX_INPUTS];
    mt_counts before;
    mt_outcome outcome;
} mt_outcome_walk;

void mt_outcomes_start(mt_outcome_walk *walk, const mt_setup *setup, const mt_flight *flight);
/* NULL after the last sample. */
const mt_outcome *mt_outcomes_next(mt_outcome_walk *walk);

/* Add a forward program's report to the totals, and what the model measures on the host. */
void mt_totals_judge(mt_totals *totals, const mt_setup *setup, const mt_flight *flight);

#endif
