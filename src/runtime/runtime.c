#include "runtime/runtime.h"

#include "runtime/agreement.h"
#include "runtime/algorithm_cache.h"
#include "runtime/datasets.h"
#include "runtime/device.h"
#include "runtime/fusion.h"
#include "runtime/host_memory.h"
#include "runtime/other_readers.h"
#include "runtime/planning.h"
#include "runtime/resolve.h"
#include "runtime/weights.h"

static mt_status choose_device(mt_setup *setup, mt_engine *engine, mt_error *err)
{
    const mt_job_options *job = &setup->options;
    const char *name = setup->config.device;
    setup->device_options = job->backend ? job->device : mt_device_options_of(&setup->config, job->logger);
    setup->device_options.former_instructions = setup->former_instructions;
    engine->backend = job->backend ? job->backend : mt_backend_named(name);
    if (job->backend)
        MT_TRY(job->backend->open(&engine->device, &setup->device_options, err));
    else if (!job->without_device || strcmp(name, "auto") == 0) /* only trying shows what "auto" is */
        MT_TRY(mt_open_device(name, &setup->device_options, &engine->backend, &engine->device, err));
    setup->backend = engine->backend;
    setup->fusion = mt_fusion_for(engine->backend, engine->device, job->multiprocessors);
    mt_setup_log_unused_keys(setup);
    return MT_OK;
}

static mt_status reserve(const mt_setup *setup, mt_engine *engine, mt_error *err)
{
    void *arena = NULL;
    MT_TRY(mt_agree_on_job(engine, err));
    if (setup->update_program >= 0 && engine->backend->connect)
        MT_TRY(engine->backend->connect(engine->device, setup->plan.shard_values, err));
    mt_offer_stored_algorithms(engine);
    MT_TRY(mt_reserve_arena(setup, engine->device, &arena, err));
    engine->arena = arena;
    return MT_OK;
}

static mt_status make_ready(mt_setup *setup, mt_engine *engine, mt_error *err)
{
    MT_TRY(mt_engine_start(engine, err));
    mt_log_algorithm_sources(engine);
    MT_TRY(mt_load_state(engine, err));
    MT_TRY(mt_agree_on_state(engine, err));
    mt_start_close_file(&setup->start);
    return mt_engine_upload(engine, err);
}

mt_status mt_runtime_advance(mt_runtime *runtime, mt_stage stage, mt_error *err)
{
    for (; runtime->stage < stage; runtime->stage++) {
        mt_stage next = runtime->stage + 1;
        if (next == MT_STAGE_DATA)
            MT_TRY(mt_advise_other_reader(&runtime->setup, mt_open_datasets(&runtime->setup, err), err));
        else if (next == MT_STAGE_DEVICE)
            MT_TRY(choose_device(&runtime->setup, &runtime->engine, err));
        else if (next == MT_STAGE_PLAN)
            MT_TRY(mt_advise_other_reader(&runtime->setup, mt_plan_job(&runtime->setup, err), err));
        else if (next == MT_STAGE_ARENA)
            MT_TRY(
                mt_explain_no_memory(&runtime->setup, reserve(&runtime->setup, &runtime->engine, err), err));
        else
            MT_TRY(mt_explain_no_memory(&runtime->setup, make_ready(&runtime->setup, &runtime->engine, err),
                                        err));
    }
    return MT_OK;
}

mt_status mt_runtime_open(mt_runtime *runtime, const mt_settings *settings, const mt_job_options *options,
                          mt_stage stage, mt_error *err)
{
    *runtime =
        (mt_runtime){.setup.options = *options, .engine.setup = &runtime->setup, .stage = MT_STAGE_SETTINGS};
    MT_TRY(mt_resolve_settings(&runtime->setup, settings, err));
    return mt_runtime_advance(runtime, stage, err);
}

void mt_runtime_close(mt_runtime *runtime)
{
    mt_engine_close(&runtime->engine);
    mt_setup_free(&runtime->setup);
}
