/* early_stopping.h - end a run whose validations have stopped improving.
 *
 * Its state is the run's progress.plateau, which checkpoints hold. That has a score of its own, since the
 * best weights follow any gain however small, and also a validation that is off the schedule because
 * max_steps ended the run there. Were that one counted, a run that goes on would not end where an unbroken
 * one does. */
#ifndef MT_TRAIN_EARLY_STOPPING_H
#define MT_TRAIN_EARLY_STOPPING_H

#include "train/run.h"

/* Counts the scheduled validation that follows the last completed step. Does not allocate. */
void mt_early_stopping_note(mt_run *run, mt_figures valid);
/* Whether the patience would be used up by `more` further validations without an improvement. */
bool mt_patience_ends_within(const mt_run *run, int64_t more);
/* If the patience is used up and the run has steps left, takes those away and tells the user. No step may be
 * in flight. Does not allocate. */
void mt_early_stopping_apply(mt_run *run);

#endif
