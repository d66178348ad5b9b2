/* run.h - the state of an mt_run, which the modules of this folder share. It declares no functions.
 *
 *   open      builds a run, and closes it            loop      steps, validation, and when to save
 *   resume    where in its epochs a run starts       skips     samples and updates that are left out
 *   predict   hands predictions to the caller        saver, log, records, recipe   the run's files
 *   best      which weights are the best             data_wait the notice of data that comes too slowly
 *   history   the curves of the run's chart          charter   draws that chart as the run goes
 *   introduction   what the user is told at the start
 *   criterion the metric that judges the weights     early_stopping   when that has stopped improving
 *
 * Several ranks all run the same loop and come to the same decisions, but only rank 0 has the run's files.
 *
 * On a GPU, results come a few launches after their work was submitted. So a run is at two places at once:
 * the submitting side is at `queued_steps`, and the completing side, which logs and saves, at `progress`.
 * Both run on the caller's thread. */
#ifndef MT_TRAIN_RUN_H
#define MT_TRAIN_RUN_H

#include "runtime/metrics.h"
#include "runtime/runtime.h"
#include "train/charter.h"
#include "train/criterion.h"
#include "train/data_wait.h"
#include "train/saver.h"

#include <stdatomic.h>

struct mt_run {
    mt_heap heap;
    mt_runtime runtime;
    mt_setup *setup;       /* short for &runtime.setup */
    mt_engine *engine;     /* short for &runtime.engine */
    mt_listener *listener; /* may be NULL */
    void *user;
    mt_named_tensor *weights;    /* the parameters in the engine's host copy, for mt_run_save */
    mt_prediction_buffer buffer; /* for mt_run_predict; empty if the run cannot predict */
    mt_receiver *receiver;       /* gets each sample's prediction during mt_run_evaluate_each; else NULL */
    void *receiver_user;

    /* Only a run that trains has these. */
    json_t *recipe; /* all that decides its result; see recipe.h */
    mt_criterion criterion;
    const char *headlines; /* the metrics to show after a validation, with spaces between them */
    mt_train_log log;
    bool has_begun;      /* false if there was nothing to train */
    mt_saver *saver;     /* NULL unless it has begun and this is rank 0. Nor is the log open then */
    mt_charter *charter; /* NULL whenever the saver is */
    int64_t steps_per_epoch;
    int64_t last_step; /* the number of steps done at which the run ends */
    /* Added to a step's number to give its place in the epochs. It is 0 unless the run is a branch with
     * another batch size or other data. */
    int64_t schedule_shift;
    atomic_bool must_stop; /* set by mt_run_stop, from any thread or a signal handler */

    /* The submitting side. */
    int64_t queued_steps;  /* steps whose last micro-batch has been submitted, counting earlier starts' */
    bool snapshot_pending; /* a snapshot has been submitted, and not yet handed to the saver */

    /* The completing side. */
    mt_progress progress; /* after the last completed step */
    int64_t saved_step;   /* of the last snapshot that was handed to the saver */
    /* The score of best.safetensors. It differs from progress.best in a run that the user has taken back to
     * an earlier checkpoint, which must not replace that file with a worse one. */
    mt_score best_in_folder;
    mt_totals step_totals, valid_totals, ema_totals; /* of the step and the validation under way */
    mt_figure_list step_figures, valid_figures;      /* of the last step and the last validation */
    double waited, held;          /* seconds that this step has lost to waiting for data, and to saving */
    mt_data_wait data_wait;       /* what all steps so far have lost to waiting for data */
    double last_completion;       /* when the last step or validation completed, by mt_seconds */
    int64_t *step_samples;        /* this rank's samples of this step, as indices in the training set */
    int64_t skips_logged;         /* bad samples so far. Only the first few get a notice */
    uint32_t data_warnings_given; /* a bit for each of the model's data_warnings */
};

#endif
