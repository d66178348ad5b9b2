/* run.c - the public run: the training loop, validation and saving.
 *
 * Two sides go through the same steps. The queueing side submits micro-batches; the landing side
 * sees their reports, later, and does all logging and saving. An epoch's last step takes a snapshot
 * of the weights in stream order, which is saved once the validation queued behind it has landed. */
#include "base/system.h"
#include "train/folder.h"
#include "train/reuse.h"
#include "train/weights.h"

#include <unistd.h>

enum { MOST_SKIPS_IN_A_ROW = 10 };

struct mt_run {
    mt_heap heap;
    mt_setup setup;
    mt_engine engine;
    mt_folder folder;
    mt_listener *listener;
    void *user;
    mt_named_tensor *weights; /* in the engine's image */
    int64_t steps_per_epoch, total_steps;
    /* The queueing side. */
    int64_t queued_steps;
    bool snapshot_pending;
    /* The landing side. */
    mt_totals step_totals, valid_totals;
    mt_figure_list step_figures, valid_figures;
    double waited, last_landing;
    int skips_in_a_row;
    double best;
};

const char *mt_version(void)
{
    return PACKAGE_VERSION;
}

static void tell(const mt_run *run, mt_event event)
{
    if (run->listener)
        run->listener(run->user, &event);
}

static void say(void *run, const char *text)
{
    tell(run, (mt_event){.kind = MT_EVENT_NOTICE, .text = text});
}

static void list_step(mt_run *run, const mt_flight *flight, double gradient_norm, double seconds)
{
    mt_figure_list *list = &run->step_figures;
    int64_t epoch = flight->step / run->steps_per_epoch;
    list->count = 0;
    mt_figure_add(list, "step", (double)(flight->step + 1));
    mt_figure_add(list, "epoch", (double)(epoch + 1));
    mt_figure_add(list, "samples", run->step_totals.tallies[MT_TALLY_SAMPLES]);
    mt_totals_list(&run->step_totals, &run->setup.blueprint, list);
    mt_figure_add(list, "gradient_norm", gradient_norm);
    mt_figure_add(list, "learning_rate", flight->learning_rate);
    mt_figure_add(list, "samples_per_s",
                  round(10 * run->step_totals.tallies[MT_TALLY_SAMPLES] / seconds) / 10);
    mt_figure_add(list, "data_wait_ms", round(1e5 * run->waited) / 100);
    run->step_totals = (mt_totals){0};
    run->waited = 0;
}

static void list_validation(mt_run *run)
{
    run->valid_figures.count = 0;
    mt_figure_add(&run->valid_figures, "samples", run->valid_totals.tallies[MT_TALLY_SAMPLES]);
    mt_totals_list(&run->valid_totals, &run->setup.blueprint, &run->valid_figures);
    run->valid_totals = (mt_totals){0};
}

/* With no validation to judge by, the latest weights are also the best. */
static mt_status publish_snapshot(mt_run *run, int64_t step, mt_figures valid, mt_error *err)
{
    double metric = mt_figure_value(valid, run->setup.model->best_metric);
    run->snapshot_pending = false;
    MT_TRY(mt_folder_log(&run->folder, mt_figures_of(&run->step_figures), valid, err));
    MT_TRY(mt_weights_write(&run->setup, run->weights, step + 1, run->folder.latest, err));
    if (!run->engine.valid_loader || metric < run->best) {
        run->best = metric;
        MT_TRY(mt_weights_write(&run->setup, run->weights, step + 1, run->folder.best, err));
    }
    run->last_landing = mt_seconds();
    return MT_OK;
}

static mt_status check_gradient(mt_run *run, const mt_flight *flight, mt_error *err)
{
    if (mt_is_finite(flight->report->update.gradient_norm)) {
        run->skips_in_a_row = 0;
        return MT_OK;
    }
    mt_say(&run->setup.options.voice, "step %lld: the gradient is not finite, so the update was skipped",
           (long long)flight->step + 1);
    if (++run->skips_in_a_row < MOST_SKIPS_IN_A_ROW)
        return MT_OK;
    return mt_fail(
        err, MT_DIVERGED,
        "the gradient was not finite in %d steps in a row, up to step %lld: lower learning_rate (%g), or "
        "look for huge values in the data",
        MOST_SKIPS_IN_A_ROW, (long long)flight->step + 1, run->setup.config.learning_rate);
}

static mt_status land_training(mt_run *run, const mt_flight *flight, mt_error *err)
{
    mt_totals_add(&run->step_totals, &run->setup.blueprint, flight->staged, flight->report);
    run->waited += flight->waited;
    if (!flight->staged->ends_batch)
        return MT_OK;
    double now = mt_seconds();
    list_step(run, flight, flight->report->update.gradient_norm, fmax(now - run->last_landing, 1e-9));
    run->last_landing = now;
    tell(run, (mt_event){.kind = MT_EVENT_STEP, .figures = mt_figures_of(&run->step_figures)});
    mt_status status = check_gradient(run, flight, err);
    if (!flight->snapshot || status != MT_OK)
        MT_TRY(mt_folder_log(&run->folder, mt_figures_of(&run->step_figures), (mt_figures){0}, err));
    MT_TRY(status);
    if (flight->snapshot && !run->engine.valid_loader)
        return publish_snapshot(run, flight->step, (mt_figures){0}, err);
    return MT_OK;
}

static mt_status land_validation(mt_run *run, const mt_flight *flight, mt_error *err)
{
    mt_totals_add(&run->valid_totals, &run->setup.blueprint, flight->staged, flight->report);
    if (!flight->staged->ends_epoch)
        return MT_OK;
    list_validation(run);
    if (!run->snapshot_pending)
        return MT_OK; /* asked for by mt_run_evaluate */
    tell(run, (mt_event){.kind = MT_EVENT_VALIDATION, .figures = mt_figures_of(&run->valid_figures)});
    return publish_snapshot(run, flight->step, mt_figures_of(&run->valid_figures), err);
}

static mt_status land(void *owner, const mt_flight *flight, mt_error *err)
{
    mt_run *run = owner;
    bool trains = flight->program == run->setup.gradient_program;
    return trains ? land_training(run, flight, err) : land_validation(run, flight, err);
}

/* A bad sample ends the run, but what is already in flight is still logged and saved, and so is an
 * epoch whose validation it cuts short. */
static mt_status take(mt_run *run, mt_flight *flight, mt_error *err)
{
    mt_status status = mt_engine_take(flight, err);
    mt_error later;
    if (status != MT_OK && mt_engine_drain(&run->engine, &later) == MT_OK && run->snapshot_pending)
        publish_snapshot(run, flight->step, (mt_figures){0}, &later);
    return status;
}

static mt_status queue_validation(mt_run *run, mt_error *err)
{
    mt_flight flight = {run->setup.forward_program, run->engine.valid_loader, .step = run->queued_steps - 1};
    for (bool done = false; !done;) {
        MT_TRY(take(run, &flight, err));
        done = flight.staged->ends_epoch;
        MT_TRY(mt_engine_submit(&run->engine, &flight, err));
    }
    return MT_OK;
}

int64_t mt_run_steps_left(const mt_run *run)
{
    return run->total_steps - run->queued_steps;
}

mt_status mt_run_step(mt_run *run, mt_error *err)
{
    if (mt_run_steps_left(run) == 0)
        return MT_OK;
    bool is_last = mt_run_steps_left(run) == 1;
    mt_flight flight = {run->setup.gradient_program, run->engine.train_loader, .step = run->queued_steps};
    flight.learning_rate = mt_learning_rate(&run->setup.config, flight.step, run->steps_per_epoch);
    for (bool done = false; !done;) {
        MT_TRY(take(run, &flight, err));
        done = flight.staged->ends_batch;
        flight.snapshot = flight.staged->ends_epoch || (done && is_last);
        while (flight.snapshot && run->snapshot_pending)
            MT_TRY(mt_engine_land_oldest(&run->engine, err));
        run->snapshot_pending |= flight.snapshot;
        MT_TRY(mt_engine_submit(&run->engine, &flight, err));
    }
    run->queued_steps++;
    if (flight.snapshot && run->engine.valid_loader)
        MT_TRY(queue_validation(run, err));
    return is_last ? mt_engine_drain(&run->engine, err) : MT_OK;
}

mt_status mt_run_evaluate(mt_run *run, mt_figures *out, mt_error *err)
{
    if (!run->engine.valid_loader)
        return mt_fail(err, MT_BAD_INPUT, "valid_set_list is not set, so there is nothing to evaluate on");
    MT_TRY(mt_engine_drain(&run->engine, err));
    MT_TRY(queue_validation(run, err));
    MT_TRY(mt_engine_drain(&run->engine, err));
    *out = mt_figures_of(&run->valid_figures);
    return MT_OK;
}

mt_status mt_run_save(mt_run *run, const char *path, mt_error *err)
{
    mt_engine *engine = &run->engine;
    MT_TRY(mt_engine_download(engine, engine->image, engine->arena, run->setup.plan.half_weights, err));
    return mt_weights_write(&run->setup, run->weights, run->queued_steps, path, err);
}

static mt_status load_weights(mt_run *run, const mt_settings *settings, mt_purpose purpose, mt_error *err)
{
    const mt_config *c = &run->setup.config;
    const char *path = c->init_model_path;
    char best[MT_PATH_MAX];
    /* In a run's own args.json, init_model_path is where it began, not what it made. */
    bool is_start = mt_folder_owns(c->save_dir, mt_settings_origin(settings, "init_model_path"));
    if (purpose == MT_TO_EVALUATE && (!path || is_start) && c->save_dir) {
        MT_TRY(mt_path_join(best, c->save_dir, MT_BEST_WEIGHTS, err));
        path = access(best, F_OK) == 0 ? best : path;
    }
    if (path || purpose == MT_TO_EVALUATE)
        mt_say(&run->setup.options.voice, "weights: %s",
               path ? path : "UNTRAINED, as init_model_path is not set and save_dir has no " MT_BEST_WEIGHTS);
    float *flat = (void *)run->engine.image;
    MT_TRY(mt_weights_start(&run->setup, path, flat, err));
    MT_NEW(&run->heap, run->weights, run->setup.blueprint.parameter_count, err);
    return mt_weights_describe(&run->setup.blueprint, "", flat, &run->heap, run->weights, err);
}

static mt_status begin_training(mt_run *run, mt_error *err)
{
    const mt_setup *setup = &run->setup;
    const mt_config *c = &setup->config;
    run->steps_per_epoch = mt_ceil_div(setup->train_set.count, c->batch_size);
    run->total_steps =
        mt_min(c->train_epochs * run->steps_per_epoch, c->max_steps ? c->max_steps : INT64_MAX);
    run->best = INFINITY;
    /* Empty lists still have their names, which head the log. */
    list_step(run, &(mt_flight){0}, 0, 1);
    if (run->engine.valid_loader)
        list_validation(run);
    MT_TRY(mt_folder_open(&run->folder, &run->engine, mt_figures_of(&run->step_figures),
                          mt_figures_of(&run->valid_figures), err));
    const mt_voice *voice = &setup->options.voice;
    mt_say(voice, "%s: %lld parameters in %s, %.1f MiB planned, %d buckets", setup->model->name,
           (long long)mt_blueprint_count(&setup->blueprint, ""), c->use_amp ? "bf16" : "fp32",
           (double)setup->plan.bytes / (1 << 20), setup->ladder.count);
    mt_say(voice,
           "%lld steps on %lld samples, in batches of %lld and micro-batches of up to %lld; saving to %s",
           (long long)run->total_steps, (long long)setup->train_set.count, (long long)c->batch_size,
           (long long)setup->micro_batch, c->save_dir);
    if (c->warm_up_epoch > (double)c->train_epochs)
        mt_say(voice,
               "warm_up_epoch (%g) exceeds train_epochs (%lld), so the rate never reaches learning_rate",
               c->warm_up_epoch, (long long)c->train_epochs);
    run->last_landing = mt_seconds();
    return MT_OK;
}

static mt_status start(mt_run *run, const mt_settings *settings, mt_purpose purpose, mt_error *err)
{
    mt_job_options options = {purpose == MT_TO_TRAIN ? MT_JOB_TRAIN : MT_JOB_EVALUATE, .voice = {say, run}};
    MT_TRY(mt_setup_open(&run->setup, settings, options, err));
    MT_TRY(mt_engine_open(&run->engine, &run->setup, err));
    MT_TRY(mt_setup_plan(&run->setup, run->engine.backend, err));
    mt_reuse_algorithms(&run->engine, settings);
    MT_TRY(mt_engine_start(&run->engine, land, run, err));
    MT_TRY(load_weights(run, settings, purpose, err));
    MT_TRY(mt_engine_upload(&run->engine, err));
    return purpose == MT_TO_TRAIN ? begin_training(run, err) : MT_OK;
}

mt_status mt_run_open(mt_run **out, const mt_settings *settings, mt_purpose purpose, mt_listener *listener,
                      void *user, mt_error *err)
{
    mt_heap heap = {0};
    mt_run *run;
    MT_NEW(&heap, run, 1, err);
    run->heap = heap;
    run->listener = listener;
    run->user = user;
    mt_status status = start(run, settings, purpose, err);
    if (status == MT_OK)
        *out = run;
    else
        mt_run_close(run);
    return status;
}

void mt_run_close(mt_run *run)
{
    if (!run)
        return;
    mt_folder_close(&run->folder);
    mt_engine_close(&run->engine);
    mt_setup_free(&run->setup);
    mt_heap_free(&run->heap);
}
