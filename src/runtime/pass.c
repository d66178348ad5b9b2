#include "runtime/pass.h"

#include "base/system.h"
#include "data/watch.h"

mt_status mt_submit_pass(mt_engine *engine, mt_pass *pass, mt_error *err)
{
    bool is_one_batch = pass->work.program == engine->setup->gradient_program;
    mt_loader *loader = is_one_batch ? engine->train_loader : engine->valid_loader;
    pass->end = MT_PASS_FAILED;
    if (!is_one_batch)
        MT_TRY(mt_loader_finish_epoch(loader, err)); /* in case the pass before was stopped */
    bool done = false;
    while (!done && !(pass->stop && *pass->stop)) {
        mt_in_flight_batch batch = {pass->work, loader};
        double start = mt_seconds();
        if (mt_loader_take(loader, &batch.staged, err) != MT_OK) {
            pass->end = MT_PASS_NO_DATA;
            return mt_explain_bad_sample(engine->setup, err->status, err);
        }
        batch.waited = mt_seconds() - start;
        done = is_one_batch ? batch.staged->ends_batch : batch.staged->ends_epoch;
        if (pass->prepare)
            MT_TRY(pass->prepare(pass->work.owner, &batch, err));
        MT_TRY(mt_engine_submit(engine, &batch, err));
    }
    pass->end = done ? MT_PASS_FINISHED : MT_PASS_STOPPED;
    return MT_OK;
}

mt_status mt_run_validation_pass(mt_engine *engine, mt_work work, mt_error *err)
{
    mt_pass pass = {work};
    mt_status status = mt_submit_pass(engine, &pass, err);
    if (pass.end == MT_PASS_FAILED)
        return status;
    mt_error bad_sample = status == MT_OK ? (mt_error){MT_OK} : *err;
    MT_TRY(mt_engine_drain(engine, err));
    if (status != MT_OK)
        *err = bad_sample;
    return status;
}

mt_status mt_refresh_validation(mt_engine *engine, mt_error *err)
{
    MT_TRY(mt_engine_drain(engine, err));
    MT_TRY(mt_set_check_unchanged(&engine->setup->valid_set, err));
    mt_loader_restart(engine->valid_loader);
    return MT_OK;
}
