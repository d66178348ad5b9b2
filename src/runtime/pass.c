#include "runtime/pass.h"

#include "base/system.h"
#include "data/watch.h"

/* What a rank has found in its share of a batch, or all ranks in the whole of it. */
typedef struct findings {
    double counters[MT_MAX_COUNTERS];
    double waited;
    bool lacks_data;      /* a loader has failed */
    int64_t first_number; /* of the whole: the good samples in the shares of lower ranks */
} findings;

/* `taken` is the result of taking `first`, which begins this rank's share. It gets the skipped samples of all
 * shares, and the longest wait for data. If any rank's loader has failed, all return its error. */
static mt_status compare_shares(findings *whole, mt_status taken, mt_in_flight_batch *first, mt_error *err)
{
    static findings shares[MT_MAX_RANKS];
    int64_t ranks = 1;
    *whole = (findings){0};
    shares[0] = (findings){.waited = first->waited, .lacks_data = taken != MT_OK};
    if (taken == MT_OK)
        memcpy(shares[0].counters, first->staged->batch_counters, sizeof shares[0].counters);
    MT_TRY(mt_ranks_concatenate(shares, &ranks, sizeof *shares, err));
    for (int r = 0; r < ranks; r++) {
        if (r == mt_world.rank)
            whole->first_number = (int64_t)whole->counters[MT_COUNTER_SAMPLES];
        for (int t = 0; t < MT_MAX_COUNTERS; t++)
            whole->counters[t] += shares[r].counters[t];
        whole->lacks_data |= shares[r].lacks_data;
        first->waited = fmax(first->waited, shares[r].waited);
    }
    if (whole->lacks_data)
        return mt_ranks_check(taken, err);
    return mt_ranks_concatenate(first->staged->skipped, &first->staged->skipped_count, sizeof(mt_skipped),
                                err);
}

/* Takes a micro-batch. Ranks can save their last step only if all learn together that data is lacking. */
static mt_status take(const mt_setup *setup, mt_pass *pass, bool begins_batch, findings *whole,
                      mt_in_flight_batch *batch, mt_error *err)
{
    double start = mt_seconds();
    mt_status status = mt_explain_bad_sample(setup, mt_loader_take(batch->loader, &batch->staged, err), err);
    batch->waited = mt_seconds() - start;
    if (mt_world.count > 1 && begins_batch)
        status = compare_shares(whole, status, batch, err);
    if (mt_world.count > 1 && status == MT_OK)
        mt_loader_place_share(batch->loader, batch->staged, whole->counters, whole->first_number);
    if (status != MT_OK && (mt_world.count == 1 || whole->lacks_data))
        pass->end = MT_PASS_NO_DATA;
    return status;
}

mt_status mt_submit_pass(mt_engine *engine, mt_pass *pass, mt_error *err)
{
    bool is_one_batch = pass->work.program == engine->setup->gradient_program;
    mt_loader *loader = is_one_batch ? engine->train_loader : engine->valid_loader;
    pass->end = MT_PASS_FAILED;
    if (!is_one_batch)
        MT_TRY(mt_loader_finish_epoch(loader, err)); /* in case the pass before was stopped */
    findings whole = {0};
    int64_t first_of_batch = engine->submitted;
    bool done = false;
    while (!done) {
        const bool begins_batch = engine->submitted == first_of_batch;
        bool stops = pass->stop && *pass->stop && (begins_batch || mt_world.count == 1);
        if (begins_batch)
            MT_TRY(mt_ranks_any(&stops, err));
        if (stops)
            break;
        mt_in_flight_batch batch = {pass->work, loader};
        MT_TRY(take(engine->setup, pass, begins_batch, &whole, &batch, err));
        const bool ends_batch = batch.staged->ends_batch;
        done = is_one_batch ? ends_batch : batch.staged->ends_epoch;
        if (pass->prepare)
            MT_TRY(pass->prepare(pass->work.owner, &batch, err));
        MT_TRY(mt_engine_submit(engine, &batch, err));
        while (mt_world.count > 1 && ends_batch && engine->completed < first_of_batch)
            MT_TRY(mt_engine_complete_oldest(engine, err));
        first_of_batch = ends_batch ? engine->submitted : first_of_batch;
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
