/* best.h - decide which validation's weights become best.safetensors.
 *
 * Metrics over different samples cannot be compared. So a validation on fewer samples than the best one's
 * never replaces it, and one on over a tenth more always does. Otherwise the better metric wins. */
#ifndef MT_TRAIN_BEST_H
#define MT_TRAIN_BEST_H

#include "train/run.h"

/* The rule itself, for validations on a set of `set_count` samples. */
bool mt_score_replaces(mt_score score, mt_score best, int64_t set_count, bool wins_tie);
/* Finds the best validation so far, once the run's progress is set. Only a run that goes on in its own folder
 * has one, since a branch's best weights are in another folder. */
void mt_best_recall(mt_run *run);
/* Notes a validation's figures in the run's progress, and returns whether its weights are to replace
 * best.safetensors. Does not allocate. */
bool mt_best_judge(mt_run *run, mt_figures valid);

#endif
