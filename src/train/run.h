/* run.h - the inside of an mt_run, and the parts that its files share. */
#ifndef MT_TRAIN_RUN_H
#define MT_TRAIN_RUN_H

#include "train/saver.h"

#include <stdatomic.h>

struct mt_run {
    mt_heap heap;
    mt_setup setup;
    mt_engine engine;
    mt_listener *listener;
    void *user;
    mt_named_tensor *weights; /* in the engine's image */
    mt_prediction_buffer buffer;
    /* Only for training. */
    mt_folder folder;
    json_t *recipe;
    mt_train_log log;
    mt_saver *saver; /* NULL if there is nothing to train */
    int64_t steps_per_epoch, last_step;
    int64_t schedule_shift; /* a step's place in the epochs is its number plus this; 0 unless the run is a
                               branch */
    atomic_bool must_stop;
    /* The queueing side. */
    int64_t queued_steps;
    bool snapshot_pending; /* one has been queued, and the saver has not been given it */
    /* The landing side. */
    mt_progress progress;
    int64_t saved_step;
    double best_in_folder; /* a run that has gone back must not replace a later, better one */
    mt_totals step_totals, valid_totals, ema_totals;
    mt_figure_list step_figures, valid_figures;
    double waited, held, last_completion;
    int64_t *step_samples; /* indices in the training set */
    int64_t skips_logged;
    uint32_t data_losses_logged; /* a bit for each of the model's */
};

/* resume.c. After the plan: refuse a run that may not go on, and set its progress and where its data starts.
 */
mt_status mt_resume_place(mt_run *run, mt_error *err);
/* Fill the engine's `optimizer` from the checkpoint, if the run has one. */
mt_status mt_resume_optimizer(mt_run *run, mt_error *err);

/* loop.c. With the state on the device: open the run's files, and settle what its checkpoint left undone. */
mt_status mt_loop_begin(mt_run *run, mt_error *err);
mt_completion mt_loop_complete;

/* mishaps.c. The first and the last list samples in the log, if the run has one. */
mt_status mt_note_bad_samples(mt_run *run, const mt_in_flight_batch *batch, mt_error *err);
/* Say each of the model's data_losses, the first time that it is not 0. */
void mt_note_data_losses(mt_run *run, mt_figures figures);
/* At a step's end. Fails after too many in a row that are not finite. */
mt_status mt_check_gradient(mt_run *run, const mt_in_flight_batch *batch, int64_t samples, mt_error *err);

/* predict.c */
mt_status mt_predict_prepare(mt_run *run, mt_error *err);

#endif
