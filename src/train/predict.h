/* predict.h - run the forward program over the validation set, and hand over a prediction for each sample.
 * It implements mt_run_predict in mixtrain.h. */
#ifndef MT_TRAIN_PREDICT_H
#define MT_TRAIN_PREDICT_H

#include "train/run.h"

/* Allocates the run's prediction buffer, if it has a validation set and its model can predict. */
mt_status mt_predict_prepare(mt_run *run, mt_error *err);

#endif
