/* loop.c - the training loop, with its validation, logging and saving.
 *
 * Two sides go through the same steps. The queueing side submits micro-batches; the landing side
 * sees their reports, later, and does all logging and saving. A step that is to be saved takes a snapshot
 * in stream order, which goes to the saver once any validation queued behind it has landed. */
#include "base/system.h"
#include "runtime/sample_outputs.h"
#include "train/records.h"
#include "train/run.h"

static void tell(const mt_run *run, mt_event_kind kind, const mt_figure_list *figures)
{
    const char *text = kind == MT_EVENT_VALIDATION ? run->setup.model->headlines : NULL;
    if (run->listener)
        run->listener(run->user, &(mt_event){kind, text, mt_figures_of(figures)});
}

/* These two take the number of steps done. */
static bool ends_epoch_or_run(const mt_run *run, int64_t steps)
{
    return (steps + run->schedule_shift) % run->steps_per_epoch == 0 || steps == run->last_step;
}

static bool is_periodic(const mt_run *run, int64_t steps)
{
    int64_t period = run->setup.config.save_every_steps;
    return period > 0 && steps % period == 0;
}

static bool is_milestone(const mt_run *run)
{
    int64_t period = run->setup.config.save_utd;
    return period > 0 && run->progress.position == 0 && run->progress.epoch % period == 0;
}

static void list_totals(const mt_run *run, mt_totals *totals, mt_listing listing, mt_figure_list *list)
{
    mt_figure_add(list, "samples", totals->counters[MT_COUNTER_SAMPLES]);
    mt_figure_add(list, "skipped_samples", (double)totals->skipped);
    mt_totals_list(totals, &run->setup.model_spec, listing, list);
    *totals = (mt_totals){0};
}

static void list_step(mt_run *run, const mt_in_flight_batch *batch, double gradient_norm, double seconds)
{
    mt_figure_list *list = &run->step_figures;
    int64_t epoch = (batch->step + run->schedule_shift) / run->steps_per_epoch;
    double samples = run->step_totals.counters[MT_COUNTER_SAMPLES];
    list->count = 0;
    mt_figure_add(list, "step", (double)(batch->step + 1));
    mt_figure_add(list, "epoch", (double)(epoch + 1));
    list_totals(run, &run->step_totals, MT_LIST_TRAINING, list);
    mt_figure_add(list, "gradient_norm", samples > 0 ? gradient_norm : 0);
    mt_figure_add(list, "learning_rate", batch->learning_rate);
    mt_figure_add(list, "samples_per_s", round(10 * samples / seconds) / 10);
    mt_figure_add(list, "data_wait_ms", round(1e5 * run->waited) / 100);
    mt_figure_add(list, "save_wait_ms", round(1e5 * run->held) / 100);
    run->waited = run->held = 0;
}

static void list_validation(mt_run *run)
{
    run->valid_figures.count = 0;
    list_totals(run, &run->valid_totals, MT_LIST_VALIDATION, &run->valid_figures);
    if (run->setup.ema_program >= 0)
        mt_totals_list(&run->ema_totals, &run->setup.model_spec, MT_LIST_EMA, &run->valid_figures);
}

static mt_status log_step(mt_run *run, mt_figures valid, mt_error *err)
{
    return mt_train_log_step(&run->log, run->progress.step, mt_figures_of(&run->step_figures), valid, err);
}

/* `valid` is empty if no validation was due, or if it was cut short. With no set to judge by, the
 * weights at the latest epoch's end are the best. */
static mt_status publish_snapshot(mt_run *run, mt_figures valid, mt_error *err)
{
    mt_progress *p = &run->progress;
    bool is_judged = ends_epoch_or_run(run, p->step) || p->owes_validation;
    double metric =
        (run->setup.model->best_is_greatest ? -1 : 1) * mt_figure_value(valid, run->setup.model->best_metric);
    bool is_best =
        run->engine.valid_loader ? metric < p->best_metric && metric <= run->best_in_folder : is_judged;
    run->snapshot_pending = false;
    MT_TRY(log_step(run, valid, err));
    p->best_metric = fmin(p->best_metric, metric);
    p->owes_validation = is_judged && run->engine.valid_loader && valid.count == 0;
    mt_saver_start(run->saver, (mt_save){*p, is_best, is_periodic(run, p->step), is_milestone(run)});
    run->saved_step = p->step;
    return MT_OK;
}

static void advance(mt_run *run, const mt_in_flight_batch *batch)
{
    mt_progress *p = &run->progress;
    p->step = batch->step + 1;
    p->epoch = (p->step + run->schedule_shift) / run->steps_per_epoch;
    p->position = (p->step + run->schedule_shift) % run->steps_per_epoch * run->setup.config.batch_size;
    p->updates = batch->report->update.applied;
}

static mt_status complete_training(mt_run *run, const mt_in_flight_batch *batch, mt_error *err)
{
    const mt_staged *staged = batch->staged;
    int64_t samples = (int64_t)run->step_totals.counters[MT_COUNTER_SAMPLES];
    memcpy(run->step_samples + samples, staged->indices,
           (size_t)staged->counts.of[MT_SAMPLES] * sizeof(int64_t));
    samples += staged->counts.of[MT_SAMPLES];
    mt_totals_add(&run->step_totals, &run->setup.model_spec, staged, batch->report);
    run->waited += batch->waited;
    run->held += batch->held;
    if (!staged->ends_batch)
        return MT_OK;
    double now = mt_seconds();
    list_step(run, batch, batch->report->update.gradient_norm, fmax(now - run->last_completion, 1e-9));
    run->last_completion = now;
    advance(run, batch);
    mt_note_data_losses(run, mt_figures_of(&run->step_figures));
    tell(run, MT_EVENT_STEP, &run->step_figures);
    mt_status status = mt_check_gradient(run, batch, samples, err);
    if (!batch->snapshot || status != MT_OK)
        MT_TRY(log_step(run, (mt_figures){0}, err));
    MT_TRY(status);
    bool awaits_validation = run->engine.valid_loader && ends_epoch_or_run(run, batch->step + 1);
    return batch->snapshot && !awaits_validation ? publish_snapshot(run, (mt_figures){0}, err) : MT_OK;
}

static mt_status complete_validation(mt_run *run, const mt_in_flight_batch *batch, mt_error *err)
{
    const mt_setup *setup = &run->setup;
    bool uses_ema = batch->program == setup->ema_program;
    mt_totals_judge(uses_ema ? &run->ema_totals : &run->valid_totals, setup, batch);
    if (!batch->staged->ends_epoch || (setup->ema_program >= 0 && !uses_ema))
        return MT_OK;
    list_validation(run);
    run->last_completion = mt_seconds();
    if (!run->snapshot_pending)
        return MT_OK; /* mt_run_evaluate waits for it */
    tell(run, MT_EVENT_VALIDATION, &run->valid_figures);
    return publish_snapshot(run, mt_figures_of(&run->valid_figures), err);
}

mt_status mt_loop_complete(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    mt_run *run = owner;
    if (batch->program != run->setup.ema_program)
        MT_TRY(mt_note_bad_samples(run, batch, err));
    bool trains = batch->program == run->setup.gradient_program;
    return trains ? complete_training(run, batch, err) : complete_validation(run, batch, err);
}

/* Of the last whole step: the micro-batches of an unfinished one have changed only gradients. */
static mt_status save_and_end(mt_run *run, mt_error *err)
{
    MT_TRY(mt_engine_drain(&run->engine, err));
    if (run->snapshot_pending) {
        MT_TRY(publish_snapshot(run, (mt_figures){0}, err));
    } else if (run->saved_step < run->progress.step) {
        MT_TRY(mt_saver_wait(run->saver, err));
        MT_TRY(mt_engine_snapshot(&run->engine, err));
        mt_saver_start(run->saver, (mt_save){run->progress});
        run->saved_step = run->progress.step;
    }
    MT_TRY(mt_saver_wait(run->saver, err));
    if (run->last_step > run->progress.step || run->progress.owes_validation)
        mt_log(&run->setup.options.logger,
               "stopped and saved after step %lld; the same command goes on from there",
               (long long)run->progress.step);
    run->last_step = run->queued_steps;
    return MT_OK;
}

static mt_status take(mt_run *run, mt_in_flight_batch *batch, mt_error *err)
{
    mt_status status = mt_engine_take(batch, err);
    mt_error later;
    if (status != MT_OK && run->saver && save_and_end(run, &later) != MT_OK)
        mt_log(&run->setup.options.logger, "%s", later.message);
    return mt_setup_explain(&run->setup, status, err);
}

static mt_status queue_pass(mt_run *run, int program, bool may_stop, mt_error *err)
{
    mt_in_flight_batch batch = {program, run->engine.valid_loader, .step = run->queued_steps - 1,
                                .fetches = run->setup.model->predicting.measure != NULL};
    MT_TRY(mt_loader_finish_epoch(batch.loader, err));
    for (bool done = false; !done && !(may_stop && run->must_stop);) {
        MT_TRY(take(run, &batch, err));
        done = batch.staged->ends_epoch;
        MT_TRY(mt_engine_submit(&run->engine, &batch, err));
    }
    return MT_OK;
}

/* The validation before has landed, so its totals are free. */
static mt_status queue_validation(mt_run *run, bool may_stop, mt_error *err)
{
    run->valid_totals = run->ema_totals = (mt_totals){0};
    MT_TRY(queue_pass(run, run->setup.forward_program, may_stop, err));
    if (run->setup.ema_program < 0 || (may_stop && run->must_stop))
        return MT_OK;
    return queue_pass(run, run->setup.ema_program, may_stop, err);
}

/* There is one snapshot buffer, so the save before must be done with it. */
static mt_status make_room_for_snapshot(mt_run *run, mt_in_flight_batch *batch, mt_error *err)
{
    while (run->snapshot_pending)
        MT_TRY(mt_engine_complete_oldest(&run->engine, err));
    double start = mt_seconds();
    MT_TRY(mt_saver_wait(run->saver, err));
    batch->held = mt_seconds() - start;
    run->snapshot_pending = batch->snapshot = true;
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
    if (mt_run_steps_left(run) == 0)
        return MT_OK;
    MT_TRY(mt_saver_check(run->saver, err));
    mt_in_flight_batch batch = {run->setup.gradient_program, run->engine.train_loader,
                                .step = run->queued_steps};
    batch.learning_rate =
        mt_learning_rate(&run->setup.config, batch.step + run->schedule_shift, run->steps_per_epoch);
    bool is_judged = ends_epoch_or_run(run, batch.step + 1);
    for (bool done = false; !done;) {
        if (run->must_stop)
            return save_and_end(run, err);
        MT_TRY(take(run, &batch, err));
        done = batch.staged->ends_batch;
        if (done && (is_judged || is_periodic(run, batch.step + 1)))
            MT_TRY(make_room_for_snapshot(run, &batch, err));
        MT_TRY(mt_engine_submit(&run->engine, &batch, err));
    }
    run->queued_steps++;
    if (is_judged && run->engine.valid_loader)
        MT_TRY(queue_validation(run, true, err));
    return run->must_stop || mt_run_steps_left(run) == 0 ? save_and_end(run, err) : MT_OK;
}

mt_status mt_run_evaluate(mt_run *run, mt_figures *out, mt_error *err)
{
    if (!run->engine.valid_loader)
        return mt_fail(err, MT_BAD_INPUT, "valid_set_list is not set, so there is nothing to evaluate on");
    MT_TRY(mt_engine_drain(&run->engine, err));
    MT_TRY(queue_validation(run, false, err));
    MT_TRY(mt_engine_drain(&run->engine, err));
    *out = mt_figures_of(&run->valid_figures);
    return MT_OK;
}

static void introduce(const mt_run *run)
{
    const mt_setup *setup = &run->setup;
    const mt_config *c = &setup->config;
    const mt_logger *logger = &setup->options.logger;
    mt_log(logger, "%s: %lld parameters in %s, %.1f MiB planned, %d buckets", setup->model->name,
           (long long)mt_model_spec_count(&setup->model_spec, ""), c->use_amp ? "bf16" : "fp32",
           (double)setup->plan.bytes / (1 << 20), setup->buckets.count);
    mt_log(logger,
           "%lld steps on %lld samples, in batches of %lld and micro-batches of up to %lld; saving to %s",
           (long long)run->last_step, (long long)setup->train_set.count, (long long)c->batch_size,
           (long long)setup->micro_batch, c->save_dir);
    if (run->progress.step > 0)
        mt_log(logger, "resuming after step %lld, from %s", (long long)run->progress.step, setup->start.path);
    if (strcmp(c->lr_schedule, "staged") == 0 && c->train_epochs <= MT_STAGED_ENDING)
        mt_log(logger,
               "lr_schedule staged lowers the rate in the last %d epochs, so with train_epochs %lld it never "
               "reaches learning_rate",
               MT_STAGED_ENDING, (long long)c->train_epochs);
    else if (c->warm_up_epoch > (double)c->train_epochs)
        mt_log(logger,
               "warm_up_epoch (%g) exceeds train_epochs (%lld), so the rate never reaches learning_rate",
               c->warm_up_epoch, (long long)c->train_epochs);
}

static mt_status open_files(mt_run *run, mt_error *err)
{
    const mt_setup *setup = &run->setup;
    MT_TRY(mt_folder_claim(&run->folder, setup->start.saw_latest, setup->config.keep_checkpoints, &run->heap,
                           &setup->options.logger, err));
    MT_TRY(mt_records_write(&run->engine, run->recipe, err));
    /* Empty lists still have their names, which head the log. */
    list_step(run, &(mt_in_flight_batch){0}, 0, 1);
    if (run->engine.valid_loader)
        list_validation(run);
    MT_TRY(mt_train_log_open(&run->log, run->folder.path,
                             setup->start.kind == MT_START_CONTINUE ? run->progress.step : 0,
                             run->progress.owes_validation, mt_figures_of(&run->step_figures),
                             mt_figures_of(&run->valid_figures), err));
    run->step_figures.count = 0;
    return mt_saver_open(&run->saver, &run->engine, run->recipe, &run->folder, &run->log, err);
}

/* It gets a row of its own, and has no say in which weights are the best. */
static mt_status validate_first(mt_run *run, mt_error *err)
{
    mt_figures valid;
    const mt_figure place[] = {{"step", (double)run->progress.step}, {"epoch", (double)run->progress.epoch}};
    MT_TRY(mt_run_evaluate(run, &valid, err));
    tell(run, MT_EVENT_VALIDATION, &run->valid_figures);
    return mt_train_log_step(&run->log, run->progress.step, (mt_figures){place, MT_COUNT(place)}, valid, err);
}

/* What has just been uploaded is still on the host, where it serves as a snapshot. */
mt_status mt_loop_begin(mt_run *run, mt_error *err)
{
    const mt_setup *setup = &run->setup;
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
    MT_NEW(&run->heap, run->step_samples, mt_min(setup->config.batch_size, setup->train_set.count), err);
    MT_TRY(open_files(run, err));
    introduce(run);
    if (setup->start.kind != MT_START_CONTINUE) {
        /* So a disk that is too small shows at once, and every other checkpoint has a latest beside it. */
        mt_saver_start(run->saver, (mt_save){run->progress});
        if (setup->config.validate_first && run->engine.valid_loader)
            MT_TRY(validate_first(run, err));
    } else if (run->progress.owes_validation && run->engine.valid_loader) {
        run->snapshot_pending = true;
        MT_TRY(queue_validation(run, false, err));
        MT_TRY(mt_engine_drain(&run->engine, err));
        MT_TRY(mt_saver_wait(run->saver, err));
    }
    run->last_completion = mt_seconds();
    return MT_OK;
}
