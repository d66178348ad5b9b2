/* run.c - open, save and close the public run. */
#include "train/run.h"

#include "runtime/algorithm_cache.h"
#include "runtime/weights.h"

static void write_line(void *listener, const char *text)
{
    const mt_run *run = listener;
    if (run->listener)
        run->listener(run->user, &(mt_event){.kind = MT_EVENT_NOTICE, .text = text});
}

mt_status mt_run_save(mt_run *run, const char *path, mt_error *err)
{
    mt_engine *engine = &run->engine;
    /* The image may hold a snapshot that is yet to be written. */
    MT_TRY(mt_engine_drain(engine, err));
    if (run->saver)
        MT_TRY(mt_saver_wait(run->saver, err));
    MT_TRY(mt_engine_download(engine, engine->host_copy, engine->arena, run->setup.plan.half_weights, err));
    return mt_weights_write(&run->setup, run->weights, run->queued_steps, path, err);
}

static mt_status load_state(mt_run *run, mt_purpose purpose, mt_error *err)
{
    mt_setup *setup = &run->setup;
    float *flat = (void *)run->engine.host_copy;
    if (setup->start.kind == MT_START_WEIGHTS)
        mt_log(&setup->options.logger, "weights: %s%s", setup->start.path,
               setup->config.use_ema_weights ? ", their moving average" : "");
    else if (purpose == MT_TO_EVALUATE)
        mt_log(&setup->options.logger,
               "weights: UNTRAINED, as init_model_path is not set and save_dir has no checkpoint");
    MT_TRY(mt_weights_start(setup, flat, err));
    bool has_ema = mt_plan_has_ema(&setup->plan);
    if (purpose == MT_TO_TRAIN || has_ema)
        MT_TRY(mt_engine_allow_snapshots(&run->engine, err));
    if (purpose == MT_TO_TRAIN)
        MT_TRY(mt_resume_optimizer(run, err));
    if (has_ema)
        MT_TRY(mt_ema_start(setup, flat, mt_engine_optimizer_at(&run->engine, setup->plan.ema), err));
    mt_start_close_file(&setup->start);
    MT_NEW(&run->heap, run->weights, setup->model_spec.parameter_count, err);
    MT_TRY(mt_weights_describe(&setup->model_spec, "", flat, &run->heap, run->weights, err));
    return mt_engine_upload(&run->engine, err);
}

static mt_status start(mt_run *run, const mt_settings *settings, mt_purpose purpose, mt_error *err)
{
    bool trains = purpose == MT_TO_TRAIN;
    mt_job_options options = {trains ? MT_JOB_TRAIN : MT_JOB_EVALUATE, .logger = {write_line, run},
                              .owns_save_dir = trains};
    if (trains) {
        /* First of all, so that no other run changes the checkpoint once it has been read. */
        mt_config config = {0};
        MT_TRY(mt_settings_bind(settings, mt_config_keys, &config, &run->heap, err));
        MT_TRY(mt_folder_inspect(&run->folder, config.save_dir, &options.logger, err));
    }
    MT_TRY(mt_setup_open(&run->setup, settings, options, err));
    MT_TRY(mt_engine_open(&run->engine, &run->setup, err));
    MT_TRY(mt_setup_plan(&run->setup, run->engine.backend, err));
    if (trains)
        MT_TRY(mt_resume_place(run, err));
    mt_reuse_algorithms(&run->engine, settings);
    MT_TRY(mt_engine_start(&run->engine, mt_loop_complete, run, err));
    MT_TRY(mt_predict_prepare(run, err));
    MT_TRY(load_state(run, purpose, err));
    return trains ? mt_loop_begin(run, err) : MT_OK;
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
    mt_saver_close(run->saver);
    mt_train_log_close(&run->log);
    mt_folder_close(&run->folder);
    json_decref(run->recipe);
    mt_engine_close(&run->engine);
    mt_setup_free(&run->setup);
    mt_heap_free(&run->heap);
}
