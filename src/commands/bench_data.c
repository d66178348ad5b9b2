/* bench_data.c - besides the rate by the clock, this reports each stage's rate per second of its threads'
 * processor time. That is what one such thread could do with a core to itself. */
#include "commands/bench_data.h"

#include "base/system.h"

static mt_status take_batches(const mt_setup *setup, mt_loader *loader, mt_figure_list *figures,
                              mt_error *err)
{
    int64_t wanted = setup->config.max_steps;
    int64_t steps = 0;
    int64_t samples = 0;
    mt_padding padding = {0};
    double started = mt_seconds();
    while (wanted > 0 ? steps < wanted : steps == 0 || mt_seconds() - started < MT_BENCH_SECONDS) {
        mt_staged *staged = NULL;
        MT_TRY(mt_loader_take(loader, &staged, err));
        steps += staged->ends_batch;
        samples += staged->counts.of[MT_SAMPLES];
        mt_padding_add(&padding, &staged->counts, &setup->buckets.capacities[staged->bucket]);
        mt_loader_give_back(loader);
    }
    mt_figure_add(figures, "samples_per_s", (double)samples / (mt_seconds() - started));
    mt_effort reading = mt_loader_reading_effort(loader);
    mt_effort staging = mt_loader_staging_effort(loader);
    mt_figure_add(figures, "read_per_cpu_s", (double)reading.samples / reading.cpu_seconds);
    mt_figure_add(figures, "staged_per_cpu_s", (double)staging.samples / staging.cpu_seconds);
    mt_figure_add(figures, "padding_share", mt_padding_share(&padding));
    mt_figure_add(figures, "buckets", setup->buckets.count);
    mt_figure_add(figures, "workers", setup->workers);
    mt_figure_add(figures, "steps", (double)steps);
    mt_figure_add(figures, "samples", (double)samples);
    return MT_OK;
}

mt_status mt_bench_data(mt_invocation *call, mt_error *err)
{
    mt_job_options needs = {
        .train_set = MT_REQUIRED, .trains = true, .without_device = true, .job = MT_JOB_BENCH_DATA};
    MT_TRY(mt_invocation_start(call, needs, MT_STAGE_PLAN, err));
    mt_loader_spec spec = mt_setup_train_loader(&call->runtime.setup);
    mt_loader *loader = NULL;
    MT_TRY(mt_loader_start(&loader, &spec, NULL, err));
    mt_status status = take_batches(&call->runtime.setup, loader, &call->figures, err);
    mt_loader_destroy(loader);
    return status;
}
