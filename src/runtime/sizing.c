#include "runtime/sizing.h"

#include "cuda/backend.h"
#include "runtime/fusion.h"
#include "runtime/host_memory.h"

static double kernels_in(const mt_setup *setup, const mt_call_list *list)
{
    return (double)(setup->backend == &mt_cuda_backend ? list->traffic.launches : list->count);
}

mt_status mt_size_setup(mt_setup *setup, mt_figure_list *figures, mt_error *err)
{
    double launches = (double)mt_ceil_div(mt_setup_share(setup, &setup->train_set), setup->micro_batch);
    int typical = mt_buckets_typical(&setup->buckets, &setup->survey, setup->micro_batch);
    int program = setup->gradient_program >= 0 ? setup->gradient_program : setup->forward_program;
    mt_call_list list;
    MT_TRY(mt_plan_calls(&setup->plan, program, &setup->buckets.capacities[typical], NULL, &setup->heap,
                         &list, err));
    mt_call_list update = {0};
    if (setup->update_program >= 0)
        MT_TRY(mt_plan_calls(&setup->plan, setup->update_program, &setup->buckets.capacities[typical], NULL,
                             &setup->heap, &update, err));
    mt_figure_add(figures, "parameters", (double)mt_model_spec_count(&setup->model_spec, ""));
    for (const mt_parameter_group *g = setup->options.registry->parameter_groups; g && g->figure; g++)
        mt_figure_add(figures, g->figure, (double)mt_model_spec_count(&setup->model_spec, g->prefix));
    if (setup->options.trains)
        mt_figure_add(figures, "frozen_parameters", (double)mt_model_spec_count_frozen(&setup->model_spec));
    mt_figure_add(figures, "arena_bytes", (double)setup->plan.bytes);
    if (!setup->options.awaits_arrays)
        mt_figure_add(figures, "host_bytes", (double)mt_host_bytes(setup));
    mt_figure_add(figures, "flops_per_step", round(launches * list.flops));
    mt_figure_add(figures, "bytes_per_step",
                  (launches - 1) * list.traffic.idle_bytes + list.traffic.bytes + update.traffic.bytes);
    mt_figure_add(figures, "kernels_per_step",
                  launches * kernels_in(setup, &list) + kernels_in(setup, &update));
    mt_figure_add(figures, "buckets", setup->buckets.count);
    mt_figure_add(figures, "micro_batch_size", (double)setup->micro_batch);
    if (setup->update_program >= 0) {
        /* A rank sends each other one a shard of its gradients, and then the shard that it has summed. */
        double shards = 2.0 * (mt_setup_ranks(setup) - 1);
        mt_figure_add(figures, "ranks", mt_setup_ranks(setup));
        mt_figure_add(figures, "samples_per_rank", (double)mt_setup_share(setup, &setup->train_set));
        mt_figure_add(figures, "bytes_sent_per_step",
                      shards * (double)setup->plan.shard_values * sizeof(float));
    }
    mt_add_fusion_figures(setup, figures);
    return MT_OK;
}
