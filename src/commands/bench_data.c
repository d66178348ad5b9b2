/* bench_data.c - besides the pace by the clock, each stage's pace by its threads' processor time,
 * which says what one such thread could do with a core to itself. */
#include "commands/bench_data.h"

#include "base/system.h"
#include "runtime/sizing.h"

static const double enough_seconds = 3;

static mt_status take_batches(const mt_setup *setup, mt_loader *loader, mt_figure_list *figures,
                              mt_error *err)
{
    int64_t wanted = setup->config.max_steps;
    int64_t steps = 0;
    int64_t samples = 0;
    mt_padding padding = {0};
    double started = mt_seconds();
    while (wanted > 0 ? steps < wanted : steps == 0 || mt_seconds() - started < enough_seconds) {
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

static mt_status run_loader(mt_setup *setup, mt_figure_list *figures, mt_error *err)
{
    mt_loader_spec spec = mt_setup_train_loader(setup);
    char *slots;
    MT_NEW(&setup->heap, slots, MT_STAGING_SLOTS * mt_loader_slot_bytes(&spec), err);
    mt_loader *loader = NULL;
    MT_TRY(mt_loader_start(&loader, &spec, slots, err));
    mt_status status = take_batches(setup, loader, figures, err);
    mt_loader_destroy(loader);
    return status;
}

mt_status mt_bench_data(const mt_settings *settings, mt_logger logger, mt_figure_list *figures, mt_error *err)
{
    mt_heap heap = {0};
    mt_setup *setup;
    MT_NEW(&heap, setup, 1, err);
    mt_status status = mt_setup_open(
        setup, settings, (mt_job_options){MT_JOB_BENCH, .logger = logger, .trusts_fusion = true}, err);
    if (status == MT_OK)
        status = mt_plan_without_device(setup, err);
    if (status == MT_OK)
        status = run_loader(setup, figures, err);
    mt_setup_free(setup);
    mt_heap_free(&heap);
    return status;
}
