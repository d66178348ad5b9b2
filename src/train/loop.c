#include "train/loop.h"

#include "base/c_locale.h"
#include "base/system.h"
#include "runtime/inputs.h"
#include "runtime/pass.h"
#include "runtime/sample_outputs.h"
#include "train/best.h"
#include "train/early_stopping.h"
#include "train/introduction.h"
#include "train/predict.h"
#include "train/records.h"
#include "train/skips.h"

static void send_event(const mt_run *run, mt_event_kind kind, const mt_figure_list *figures)
{
    MT_IN_HOST_LOCALE;
    const char *text = kind == MT_EVENT_VALIDATION ? run->headlines : NULL;
    if (run->listener)
        run->listener(run->user, &(mt_event){kind, text, mt_figures_of(figures)});
}

static bool ends_epoch(const mt_run *run, int64_t steps)
{
    return (steps + run->schedule_shift) % run->steps_per_epoch == 0;
}

static bool ends_epoch_or_run(const mt_run *run, int64_t steps)
{
    return ends_epoch(run, steps) || steps == run->last_step;
}

/* Whether the schedule has a validation once `steps` steps are done, wherever the run may end. */
static bool is_scheduled(const mt_run *run, int64_t steps)
{
    int64_t period = run->setup->config.validate_every_steps;
    return period > 0 ? steps % period == 0 : ends_epoch(run, steps);
}

/* Whether the weights are validated once `steps` steps are done. */
static bool validates(const mt_run *run, int64_t steps)
{
    return run->engine->valid_loader && (is_scheduled(run, steps) || steps == run->last_step);
}

/* Whether a periodic checkpoint is due once `steps` steps are done. */
static bool is_periodic(const mt_run *run, int64_t steps)
{
    int64_t period = run->setup->config.save_every_steps;
    return period > 0 && steps % period == 0;
}

/* Whether the last completed step ends an epoch whose checkpoint is kept for good. */
static bool is_milestone(const mt_run *run)
{
    int64_t period = run->setup->config.save_utd;
    return period > 0 && run->progress.position == 0 && run->progress.epoch % period == 0;
}

/* Appends the totals' figures to `list`, and resets the totals. */
static void list_totals(const mt_run *run, mt_totals *totals, mt_listing listing, mt_figure_list *list)
{
    mt_figure_add(list, "samples", totals->counters[MT_COUNTER_SAMPLES]);
    mt_figure_add(list, "skipped_samples", (double)totals->skipped);
    mt_totals_list(totals, &run->setup->model_spec, listing, list);
    *totals = (mt_totals){0};
}

static void list_step(mt_run *run, const mt_in_flight_batch *batch, double gradient_norm, double seconds)
{
    mt_figure_list *list = &run->step_figures;
    int64_t epoch = (batch->work.step + run->schedule_shift) / run->steps_per_epoch;
    double samples = run->step_totals.counters[MT_COUNTER_SAMPLES];
    list->count = 0;
    mt_figure_add(list, "step", (double)(batch->work.step + 1));
    mt_figure_add(list, "epoch", (double)(epoch + 1));
    list_totals(run, &run->step_totals, MT_LIST_TRAINING, list);
    mt_figure_add(list, "gradient_norm", samples > 0 ? gradient_norm : mt_no_value());
    mt_figure_add(list, "learning_rate", batch->work.learning_rate);
    mt_figure_add(list, "samples_per_s", round(10 * samples / seconds) / 10);
    mt_figure_add(list, "data_wait_ms", round(1e5 * run->waited) / 100);
    mt_figure_add(list, "save_wait_ms", round(1e5 * run->held) / 100);
    run->waited = run->held = 0;
}

static void list_validation(mt_run *run)
{
    run->valid_figures.count = 0;
    list_totals(run, &run->valid_totals, MT_LIST_VALIDATION, &run->valid_figures);
    if (run->setup->ema_program >= 0)
        mt_totals_list(&run->ema_totals, &run->setup->model_spec, MT_LIST_EMA, &run->valid_figures);
}

static mt_status log_row(mt_run *run, mt_figures step, mt_figures valid, mt_error *err)
{
    if (!run->saver)
        return MT_OK;
    mt_charter_add(run->charter, run->progress.step, step, valid);
    return mt_train_log_step(&run->log, run->progress.step, step, valid, err);
}

static mt_status log_step(mt_run *run, mt_figures valid, mt_error *err)
{
    return log_row(run, mt_figures_of(&run->step_figures), valid, err);
}

/* Logs the step of the pending snapshot, and hands the snapshot to the saver. `valid` is empty if no
 * validation was due, or if it was cut short. Without a validation set, the weights at the end of the latest
 * epoch count as the best. */
static mt_status publish_snapshot(mt_run *run, mt_figures valid, mt_error *err)
{
    mt_progress *p = &run->progress;
    bool is_best = run->engine->valid_loader ? valid.count > 0 && mt_best_judge(run, valid)
                                             : ends_epoch_or_run(run, p->step);
    if (valid.count > 0 && is_scheduled(run, p->step))
        mt_early_stopping_note(run, valid);
    run->snapshot_pending = false;
    MT_TRY(log_step(run, valid, err));
    p->owes_validation = (validates(run, p->step) || p->owes_validation) && valid.count == 0;
    mt_saver_start(run->saver, (mt_save){*p, is_best, is_periodic(run, p->step), is_milestone(run)});
    run->saved_step = p->step;
    return MT_OK;
}

static void advance(mt_run *run, const mt_in_flight_batch *batch)
{
    mt_progress *p = &run->progress;
    p->step = batch->work.step + 1;
    p->epoch = (p->step + run->schedule_shift) / run->steps_per_epoch;
    p->position = (p->step + run->schedule_shift) % run->steps_per_epoch * run->setup->config.batch_size;
    p->updates = batch->report->update.applied;
}

static mt_status complete_training(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    mt_run *run = owner;
    MT_TRY(mt_note_bad_samples(run, batch, err));
    const mt_staged *staged = batch->staged;
    int64_t samples = (int64_t)run->step_totals.counters[MT_COUNTER_SAMPLES];
    memcpy(run->step_samples + samples, staged->indices,
           (size_t)staged->counts.of[MT_SAMPLES] * sizeof(int64_t));
    samples += staged->counts.of[MT_SAMPLES];
    mt_totals_add(&run->step_totals, &run->setup->model_spec, staged, batch->report);
    run->waited += batch->waited;
    run->held += batch->held;
    if (!staged->ends_batch)
        return MT_OK;
    MT_TRY(mt_totals_join_ranks(&run->step_totals, err));
    double now = mt_seconds();
    double seconds = fmax(now - run->last_completion, 1e-9);
    mt_watch_data_wait(&run->data_wait, run->engine, seconds, run->waited);
    list_step(run, batch, batch->report->update.gradient_norm, seconds);
    run->last_completion = now;
    advance(run, batch);
    mt_give_data_warnings(run, mt_figures_of(&run->step_figures));
    send_event(run, MT_EVENT_STEP, &run->step_figures);
    mt_status status = mt_check_gradient(run, batch, samples, err);
    if (!batch->snapshot || status != MT_OK)
        MT_TRY(log_step(run, (mt_figures){0}, err));
    MT_TRY(status);
    bool awaits_validation = validates(run, batch->work.step + 1);
    return batch->snapshot && !awaits_validation ? publish_snapshot(run, (mt_figures){0}, err) : MT_OK;
}

static mt_status complete_validation(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    mt_run *run = owner;
    const mt_setup *setup = run->setup;
    bool uses_ema = batch->work.program == setup->ema_program;
    if (!uses_ema) /* the EMA's pass meets the same ones again */
        MT_TRY(mt_note_bad_samples(run, batch, err));
    if (!uses_ema && run->receiver)
        MT_TRY(mt_hand_over_predictions(run, batch, run->receiver, run->receiver_user, err));
    mt_totals_add_validation(uses_ema ? &run->ema_totals : &run->valid_totals, setup, batch);
    if (!batch->staged->ends_epoch || (setup->ema_program >= 0 && !uses_ema))
        return MT_OK;
    MT_TRY(mt_totals_join_ranks(&run->valid_totals, err));
    MT_TRY(mt_totals_join_ranks(&run->ema_totals, err));
    list_validation(run);
    run->last_completion = mt_seconds();
    if (!run->snapshot_pending)
        return MT_OK; /* this is mt_run_evaluate's validation, which is neither logged nor saved */
    send_event(run, MT_EVENT_VALIDATION, &run->valid_figures);
    return publish_snapshot(run, mt_figures_of(&run->valid_figures), err);
}

/* Saves the last whole step, and leaves the run no steps. The micro-batches of an unfinished step do no harm:
 * they have changed only the gradients. */
static mt_status save_and_end(mt_run *run, mt_error *err)
{
    MT_TRY(mt_engine_drain(run->engine, err));
    if (run->snapshot_pending) {
        MT_TRY(publish_snapshot(run, (mt_figures){0}, err));
    } else if (run->saved_step < run->progress.step) {
        MT_TRY(mt_saver_wait(run->saver, err));
        MT_TRY(mt_engine_snapshot(run->engine, err));
        mt_saver_start(run->saver, (mt_save){run->progress});
        run->saved_step = run->progress.step;
    }
    mt_charter_flush(run->charter);
    MT_TRY(mt_ranks_check(mt_saver_wait(run->saver, err), err));
    if (run->last_step > run->progress.step || run->progress.owes_validation)
        mt_log(&run->setup->options.logger,
               "stopped and saved after step %lld; the same command goes on from there",
               (long long)run->progress.step);
    run->last_step = run->queued_steps;
    return MT_OK;
}

/* A run whose data fails saves its last whole step, and then reports the data's error. */
static mt_status submit(mt_run *run, mt_pass *pass, mt_error *err)
{
    mt_status status = mt_submit_pass(run->engine, pass, err);
    mt_error later;
    if (pass->end == MT_PASS_NO_DATA && run->has_begun && save_and_end(run, &later) != MT_OK)
        mt_log(&run->setup->options.logger, "%s", later.message);
    return status;
}

/* Submits a pass for the weights, and one for their EMA. The validation before must have completed. */
static mt_status submit_validation(mt_run *run, bool may_stop, mt_error *err)
{
    const mt_setup *setup = run->setup;
    mt_pass pass = {{setup->forward_program, complete_validation, run, run->queued_steps - 1,
                     .fetches = setup->model->metrics.measure || run->receiver},
                    .stop = may_stop ? &run->must_stop : NULL};
    run->valid_totals = run->ema_totals = (mt_totals){0};
    MT_TRY(submit(run, &pass, err));
    pass.work.program = setup->ema_program;
    return setup->ema_program >= 0 && pass.end == MT_PASS_FINISHED ? submit(run, &pass, err) : MT_OK;
}

/* Gives a snapshot to the last micro-batch of a step that is to be saved. There is one buffer for snapshots,
 * so this first waits until the save before is done with it. */
static mt_status snapshot_if_due(void *owner, mt_in_flight_batch *batch, mt_error *err)
{
    mt_run *run = owner;
    int64_t steps = batch->work.step + 1;
    bool is_due = ends_epoch_or_run(run, steps) || validates(run, steps) || is_periodic(run, steps);
    if (!batch->staged->ends_batch || !is_due)
        return MT_OK;
    while (run->snapshot_pending)
        MT_TRY(mt_engine_complete_oldest(run->engine, err));
    double start = mt_seconds();
    MT_TRY(mt_saver_wait(run->saver, err));
    batch->held = mt_seconds() - start;
    run->snapshot_pending = batch->snapshot = true;
    return MT_OK;
}

/* A validation that could end the run early is awaited, like the one after a run's last step. So on a GPU
 * too, no later step has changed the weights when it ends the run. */
static mt_status validate_after_step(mt_run *run, mt_error *err)
{
    bool could_end_run = mt_patience_ends_within(run, 1);
    MT_TRY(submit_validation(run, true, err));
    if (could_end_run) {
        MT_TRY(mt_engine_drain(run->engine, err));
        mt_early_stopping_apply(run);
    }
    return MT_OK;
}

int64_t mt_run_steps_done(const mt_run *run)
{
    return run->queued_steps;
}

int64_t mt_run_steps_left(const mt_run *run)
{
    return run->last_step - run->queued_steps;
}

void mt_run_stop(mt_run *run)
{
    run->must_stop = true;
}

mt_status mt_run_step(mt_run *run, mt_error *err)
{
    MT_IN_C_LOCALE;
    if (mt_run_steps_left(run) == 0)
        return MT_OK;
    MT_TRY(mt_saver_check(run->saver, err));
    const mt_setup *setup = run->setup;
    int64_t step = run->queued_steps;
    double rate =
        mt_learning_rate(setup->schedule, &setup->config, step + run->schedule_shift, run->steps_per_epoch);
    mt_pass pass = {
        {setup->gradient_program, complete_training, run, step, rate}, snapshot_if_due, &run->must_stop};
    MT_TRY(submit(run, &pass, err));
    if (pass.end == MT_PASS_STOPPED)
        return save_and_end(run, err);
    run->queued_steps++;
    if (validates(run, run->queued_steps))
        MT_TRY(validate_after_step(run, err));
    bool stops = run->must_stop;
    MT_TRY(mt_ranks_any(&stops, err));
    return stops || mt_run_steps_left(run) == 0 ? save_and_end(run, err) : MT_OK;
}

mt_status mt_run_evaluate(mt_run *run, mt_figures *out, mt_error *err)
{
    MT_IN_C_LOCALE;
    if (!run->engine->valid_loader)
        return mt_fail(err, MT_BAD_INPUT, "valid_set_list is not set, so there is nothing to evaluate on");
    MT_TRY(mt_refresh_validation(run->engine, err));
    MT_TRY(submit_validation(run, false, err));
    MT_TRY(mt_engine_drain(run->engine, err));
    *out = mt_figures_of(&run->valid_figures);
    return MT_OK;
}

mt_status mt_run_evaluate_each(mt_run *run, mt_receiver *receiver, void *user, mt_figures *out, mt_error *err)
{
    run->receiver = receiver;
    run->receiver_user = user;
    const mt_status status = mt_run_evaluate(run, out, err);
    run->receiver = NULL;
    return status;
}

/* A run that goes on has not read the file that it began with, and is meant to replace the one that it has.
 */
static mt_status check_files(const mt_setup *setup, mt_error *err)
{
    mt_input_files inputs = {0};
    mt_status status =
        setup->start.kind == MT_START_CONTINUE ? MT_OK : mt_list_named_inputs(setup, &inputs, err);
    if (status == MT_OK)
        status = mt_folder_check_files(&setup->folder, &setup->config, &inputs, err);
    mt_input_files_free(&inputs);
    return status;
}

static mt_status open_files(mt_run *run, mt_error *err)
{
    mt_setup *setup = run->setup;
    MT_TRY(check_files(setup, err));
    MT_TRY(mt_folder_claim(&setup->folder, setup->start.saw_latest, setup->config.keep_checkpoints,
                           &run->heap, &setup->options.logger, err));
    MT_TRY(mt_records_write(run->engine, run->recipe, err));
    /* The log's columns are the figures' names, so list those of an empty step and an empty validation. */
    list_step(run, &(mt_in_flight_batch){0}, 0, 1);
    if (run->engine->valid_loader)
        list_validation(run);
    MT_TRY(mt_train_log_open(&run->log, &setup->folder,
                             setup->start.kind == MT_START_CONTINUE ? run->progress.step : 0,
                             run->progress.owes_validation, mt_figures_of(&run->step_figures),
                             mt_figures_of(&run->valid_figures), err));
    run->step_figures.count = 0;
    MT_TRY(mt_charter_open(&run->charter, setup, err));
    return mt_saver_open(&run->saver, run->engine, run->recipe, &setup->folder, &run->log, err);
}

/* The validation before the first step gets a row of its own, and has no say in which weights are the best.
 */
static mt_status validate_first(mt_run *run, mt_error *err)
{
    mt_figures valid;
    const mt_figure place[] = {{"step", (double)run->progress.step}, {"epoch", (double)run->progress.epoch}};
    MT_TRY(mt_run_evaluate(run, &valid, err));
    send_event(run, MT_EVENT_VALIDATION, &run->valid_figures);
    return log_row(run, (mt_figures){place, MT_COUNT(place)}, valid, err);
}

/* The state that has just been uploaded is still in the host copies, where it serves as the first snapshot.
 */
mt_status mt_loop_begin(mt_run *run, mt_error *err)
{
    const mt_setup *setup = run->setup;
    if (mt_run_steps_left(run) == 0 && setup->start.kind == MT_START_BRANCH)
        return mt_fail(err, MT_BAD_INPUT,
                       "resume_model_path: %s is at step %lld, after %lld epochs, which leaves nothing to "
                       "train: raise train_epochs or max_steps",
                       setup->start.path, (long long)run->progress.step, (long long)run->progress.epoch);
    if (mt_run_steps_left(run) == 0 && !run->progress.owes_validation) {
        mt_log(&setup->options.logger,
               "nothing to train: %s is at step %lld, after %lld epochs; raise train_epochs or max_steps to "
               "go on",
               setup->start.path, (long long)run->progress.step, (long long)run->progress.epoch);
        return MT_OK;
    }
    if (!run->progress.owes_validation && mt_patience_ends_within(run, 0)) {
        mt_early_stopping_apply(run);
        return MT_OK;
    }
    MT_TRY(mt_choose_headlines(run, err));
    MT_NEW(&run->heap, run->step_samples, mt_min(setup->config.batch_size, setup->train_set.count), err);
    MT_TRY(mt_ranks_check(mt_world.rank == 0 ? open_files(run, err) : MT_OK, err));
    run->has_begun = true;
    mt_introduce_run(run);
    if (setup->start.kind != MT_START_CONTINUE) {
        /* Saving now shows at once if the disk is too small, and puts a latest checkpoint before all others.
         */
        mt_saver_start(run->saver, (mt_save){run->progress});
        if (setup->config.validate_first && run->engine->valid_loader)
            MT_TRY(validate_first(run, err));
    } else if (run->progress.owes_validation && run->engine->valid_loader) {
        run->snapshot_pending = true;
        MT_TRY(submit_validation(run, false, err));
        MT_TRY(mt_engine_drain(run->engine, err));
        MT_TRY(mt_saver_wait(run->saver, err));
        mt_charter_flush(run->charter);
        mt_early_stopping_apply(run);
    }
    run->last_completion = mt_seconds();
    return MT_OK;
}
