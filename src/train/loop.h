/* loop.h - the training loop, with its validation, logging and saving. It implements mt_run_step,
 * mt_run_evaluate and their relatives in mixtrain.h.
 *
 * The submitting side queues micro-batches. The completing side sees their reports, later, and does all the
 * logging and saving. A step that is to be saved takes a snapshot in stream order. The snapshot goes to the
 * saver once the validation behind it, if any, has completed and shown whether these weights are the best. */
#ifndef MT_TRAIN_LOOP_H
#define MT_TRAIN_LOOP_H

#include "train/run.h"

/* Call it once the device has the run's state. Opens the run's files, and then saves step 0 of a new run, or
 * makes up for a validation that a resumed run's checkpoint was left without. */
mt_status mt_loop_begin(mt_run *run, mt_error *err);
/* As mt_run_evaluate, and in the same pass hands over the prediction for each of this rank's samples. The
 * model must be one that predicts. */
mt_status mt_run_evaluate_each(mt_run *run, mt_receiver *receiver, void *user, mt_figures *out,
                               mt_error *err);

#endif
