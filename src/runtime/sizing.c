#include "runtime/sizing.h"

#include "cuda/backend.h"
#include "runtime/engine.h"
#include "runtime/fusion.h"

static int64_t loader_bytes(mt_loader_spec spec)
{
    const mt_set *set = spec.stream.set;
    return (set->count > 0 ? mt_loader_host_bytes(&spec) : 0) + set->host_bytes;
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
    for (const mt_parameter_group *g = setup->options.registry->parameter_groups; g && g->figure; g++)
        mt_figure_add(figures, g->figure, (double)mt_model_spec_count(&setup->model_spec, g->prefix));
    mt_figure_add(figures, "arena_bytes", (double)setup->plan.bytes);
    mt_figure_add(figures, "host_bytes", (double)host_bytes);
    mt_figure_add(figures, "flops_per_step", round(launches * list.flops));
    mt_figure_add(figures, "bytes_per_step", (launches - 1) * list.traffic.idle_bytes + list.traffic.bytes);
    mt_figure_add(figures, "kernels_per_step",
                  launches *
                      (double)(setup->backend == &mt_cuda_backend ? list.traffic.launches : list.count));
    mt_figure_add(figures, "buckets", setup->buckets.count);
    mt_figure_add(figures, "micro_batch_size", (double)setup->micro_batch);
    mt_add_fusion_figures(setup, figures);
    return MT_OK;
}
