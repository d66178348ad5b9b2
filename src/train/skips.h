/* skips.h - tell the user what a run leaves out: bad samples, data lost in reading, and updates whose
 * gradient is not finite. A run that trains also lists the samples in skipped_samples.tsv. */
#ifndef MT_TRAIN_SKIPS_H
#define MT_TRAIN_SKIPS_H

#include "train/run.h"

/* Reports the bad samples that come with a completed micro-batch. */
mt_status mt_note_bad_samples(mt_run *run, const mt_in_flight_batch *batch, mt_error *err);
/* Gives each of the model's data_warnings, the first time that a step's figures have its metric above 0. */
void mt_give_data_warnings(mt_run *run, mt_figures figures);
/* Given a step's last micro-batch and this rank's number of samples, reports those of all ranks if its
 * gradient was not finite. Fails with MT_DIVERGED after too many such steps in a row. */
mt_status mt_check_gradient(mt_run *run, const mt_in_flight_batch *batch, int64_t samples, mt_error *err);

#endif
