/* introduction.h - what a run tells its user before the first step, and which metrics it will show. */
#ifndef MT_TRAIN_INTRODUCTION_H
#define MT_TRAIN_INTRODUCTION_H

#include "train/run.h"

void mt_introduce_run(const mt_run *run);
/* Sets run->headlines to the model's own, and the user's best_metric. */
mt_status mt_choose_headlines(mt_run *run, mt_error *err);

#endif
