/* resume.h - where a training run starts: at step 0, or where a checkpoint left off.
 *
 * In its own folder a run must go on exactly as it began. As a branch in a new folder, it may have other
 * settings or data, and is told what has changed. */
#ifndef MT_TRAIN_RESUME_H
#define MT_TRAIN_RESUME_H

#include "train/run.h"

/* Call it between the plan and the start of the loaders. Makes the run's recipe, refuses a run that may not
 * go on, and sets its progress, its last step and the training loader's first position. */
mt_status mt_resume_place(mt_run *run, mt_error *err);
/* Before the device is chosen: a run that goes on asks for the CPU instructions that it has had so far. */
mt_status mt_resume_instructions(mt_run *run, mt_error *err);

#endif
