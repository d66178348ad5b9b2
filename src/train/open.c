#include "train/open.h"

#include "base/c_locale.h"
#include "base/system.h"
#include "runtime/agreement.h"
#include "runtime/inputs.h"
#include "runtime/weights.h"
#include "train/loop.h"
#include "train/predict.h"
#include "train/resume.h"

static void write_line(void *listener, const char *text)
{
    MT_IN_HOST_LOCALE;
    const mt_run *run = listener;
    if (run->listener)
        run->listener(run->user, &(mt_event){.kind = MT_EVENT_NOTICE, .text = text});
}

/* No sample's file is of this kind, so those need not be listed. */
static mt_status check_weights_path(const mt_setup *setup, const char *path, mt_error *err)
{
    mt_input_files inputs = {0};
    mt_status status = mt_list_named_inputs(setup, &inputs, err);
    if (status == MT_OK)
        status = mt_check_overwrite(path, &mt_weights_kind, &inputs, "path", err);
    mt_input_files_free(&inputs);
    return status;
}

mt_status mt_run_save(mt_run *run, const char *path, mt_error *err)
{
    MT_IN_C_LOCALE;
    mt_engine *engine = run->engine;
    MT_TRY(check_weights_path(run->setup, path, err));
    /* The host copy may hold a snapshot that is yet to be written. */
    MT_TRY(mt_engine_drain(engine, err));
    if (run->saver)
        MT_TRY(mt_saver_wait(run->saver, err));
    MT_TRY(mt_engine_download(engine, engine->host_copy, engine->arena, run->setup->plan.half_weights, err));
    return mt_weights_write(run->setup, run->weights, run->queued_steps, path, err);
}

static mt_status start(mt_run *run, const mt_registry *registry, const mt_settings *settings,
                       mt_purpose purpose, mt_error *err)
{
    const bool trains = purpose == MT_TO_TRAIN;
    const mt_logger logger = {write_line, run};
    const mt_job_options to_train = {registry,    logger,         MT_RUN_TO_TRAIN,    MT_REQUIRED,
                                     MT_OPTIONAL, .trains = true, .job = MT_JOB_TRAIN};
    const mt_job_options to_evaluate = {registry,
                                        logger,
                                        MT_RUN_TO_EVALUATE,
                                        .valid_set = MT_REQUIRED,
                                        .only_predicts = purpose == MT_TO_PREDICT,
                                        .job = purpose == MT_TO_PREDICT ? MT_JOB_PREDICT : MT_JOB_EVAL};
    MT_TRY(mt_runtime_open(&run->runtime, settings, trains ? &to_train : &to_evaluate, MT_STAGE_DATA, err));
    if (trains)
        MT_TRY(mt_resume_instructions(run, err));
    MT_TRY(mt_runtime_advance(&run->runtime, MT_STAGE_PLAN, err));
    if (trains)
        MT_TRY(mt_resume_place(run, err));
    MT_TRY(mt_runtime_advance(&run->runtime, MT_STAGE_READY, err));
    /* Only a recipe has the checksums of validation samples. */
    json_t *valid = json_object_get(json_object_get(run->recipe, "data"), "valid_set_list");
    MT_TRY(mt_agree_on("valid_set_list", json_incref(valid), err));
    MT_TRY(mt_predict_prepare(run, err));
    const mt_model_spec *spec = &run->setup->model_spec;
    MT_NEW(&run->heap, run->weights, spec->parameter_count, err);
    MT_TRY(mt_weights_describe(spec, "", (void *)run->engine->host_copy, &run->heap, run->weights, err));
    return trains ? mt_loop_begin(run, err) : MT_OK;
}

mt_status mt_run_open_with(mt_run **out, const mt_registry *registry, const mt_settings *settings,
                           mt_purpose purpose, mt_listener *listener, void *user, mt_error *err)
{
    MT_IN_C_LOCALE;
    mt_fill_standard_descriptors();
    mt_heap heap = {0};
    mt_run *run;
    MT_NEW(&heap, run, 1, err);
    *run = (mt_run){heap, .setup = &run->runtime.setup, &run->runtime.engine, listener, user};
    mt_status status = start(run, registry, settings, purpose, err);
    if (status == MT_OK || mt_world.count > 1)
        *out = run;
    else
        mt_run_close(run);
    return status;
}

mt_status mt_run_open(mt_run **out, const mt_settings *settings, mt_purpose purpose, mt_listener *listener,
                      void *user, mt_error *err)
{
    return mt_run_open_with(out, &mt_builtin_registry, settings, purpose, listener, user, err);
}

void mt_run_close(mt_run *run)
{
    if (!run)
        return;
    mt_saver_close(run->saver);
    mt_charter_close(run->charter);
    mt_train_log_close(&run->log);
    json_decref(run->recipe);
    mt_runtime_close(&run->runtime);
    mt_heap_free(&run->heap);
}
