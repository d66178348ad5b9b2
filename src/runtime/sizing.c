#include "runtime/sizing.h"

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "runtime/engine.h"

/* Only `auto` needs a look at the machine. */
static mt_status choose_backend(mt_setup *setup, const mt_backend **backend, mt_error *err)
{
    if (strcmp(setup->config.device, "auto") != 0) {
        *backend = strcmp(setup->config.device, "cpu") == 0 ? &mt_cpu_backend : &mt_cuda_backend;
        return MT_OK;
    }
    mt_engine engine;
    mt_status status = mt_engine_open(&engine, setup, err);
    *backend = engine.backend;
    mt_engine_close(&engine);
    return status;
}

static int64_t loader_bytes(mt_loader_spec spec)
{
    const mt_set *set = spec.stream.set;
    return (set->count > 0 ? mt_loader_host_bytes(&spec) : 0) +
           (set->collection ? set->collection->host_bytes : 0);
}

mt_status mt_size_setup(mt_setup *setup, mt_figure_list *figures, mt_error *err)
{
    mt_set one_batch = {.count = setup->config.batch_size};
    mt_loader_spec train = mt_setup_train_loader(setup);
    if (setup->train_set.count == 0)
        train.stream.set = &one_batch;
    int64_t host_bytes = setup->plan.gradients + mt_optimizer_bytes(&setup->plan) + mt_output_bytes(setup) +
                         loader_bytes(train) + loader_bytes(mt_setup_valid_loader(setup));
    double launches =
        (double)mt_ceil_div(mt_min(train.batch_size, train.stream.set->count), setup->micro_batch);

    int typical = mt_buckets_typical(&setup->buckets, &setup->survey, setup->micro_batch);
    mt_call_list list;
    MT_TRY(mt_plan_calls(&setup->plan, setup->gradient_program, &setup->buckets.capacities[typical], NULL,
                         &setup->heap, &list, err));
    mt_figure_add(figures, "parameters", (double)mt_model_spec_count(&setup->model_spec, ""));
    mt_figure_add(figures, "encoder_parameters", (double)mt_model_spec_count(&setup->model_spec, "encoder."));
    mt_figure_add(figures, "arena_bytes", (double)setup->plan.bytes);
    mt_figure_add(figures, "host_bytes", (double)host_bytes);
    mt_figure_add(figures, "flops_per_step", round(launches * list.flops));
    mt_figure_add(figures, "bytes_per_step", (launches - 1) * list.traffic.idle_bytes + list.traffic.bytes);
    mt_figure_add(figures, "kernels_per_step",
                  launches *
                      (double)(setup->backend == &mt_cuda_backend ? list.traffic.launches : list.count));
    mt_figure_add(figures, "buckets", setup->buckets.count);
    mt_figure_add(figures, "micro_batch_size", (double)setup->micro_batch);
    return MT_OK;
}

mt_status mt_plan_without_device(mt_setup *setup, mt_error *err)
{
    const mt_backend *backend = NULL;
    MT_TRY(choose_backend(setup, &backend, err));
    return mt_setup_plan(setup, backend, err);
}

static mt_status size(mt_setup *setup, mt_figure_list *figures, mt_error *err)
{
    MT_TRY(mt_plan_without_device(setup, err));
    return mt_size_setup(setup, figures, err);
}

mt_status mt_size_run(const mt_settings *settings, mt_logger logger, mt_figure_list *figures, mt_error *err)
{
    mt_heap heap = {0};
    mt_setup *setup;
    MT_NEW(&heap, setup, 1, err);
    mt_status status = mt_setup_open(setup, settings, (mt_job_options){MT_JOB_SIZE, .logger = logger}, err);
    if (status == MT_OK)
        status = size(setup, figures, err);
    mt_setup_free(setup);
    mt_heap_free(&heap);
    return status;
}
