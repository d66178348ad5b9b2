/* predict.h - run the forward program over the validation set, and hand over a prediction for each sample.
 * It implements mt_run_predict in mixtrain.h. */
#ifndef MT_TRAIN_PREDICT_H
#define MT_TRAIN_PREDICT_H

#include "train/run.h"

/* Allocates the run's prediction buffer, if it has a validation set and its model can predict. */
mt_status mt_predict_prepare(mt_run *run, mt_error *err);
/* Gives `receiver` the prediction for each sample of a completed micro-batch, whose outputs were fetched. */
mt_status mt_hand_over_predictions(mt_run *run, const mt_in_flight_batch *batch, mt_receiver *receiver,
                                   void *user, mt_error *err);

#endif
