#include "runtime/planning.h"

#include "base/system.h"
#include "runtime/fusion.h"
#include "runtime/programs.h"
#include "runtime/treatments.h"

static const double bytes_per_mib = 1 << 20;

/* The set that the buckets and the micro-batch size are chosen for. */
static const mt_set *main_set(const mt_setup *setup)
{
    return setup->options.train_set == MT_UNUSED ? &setup->valid_set : &setup->train_set;
}

static mt_status survey_data(mt_setup *setup, mt_error *err)
{
    if (main_set(setup)->count == 0) {
        if (!setup->options.awaits_arrays)
            mt_log(&setup->options.logger,
                   "train_set_list is not set, so this plan is for samples with every slot in use");
        setup->survey = mt_survey_of_largest(&setup->model_spec.layout);
        return MT_OK;
    }
    mt_stream_spec stream = mt_setup_survey_stream(setup, main_set(setup), true);
    /* Augmentation changes a sample's counts only in a collection, so elsewhere it is spared. */
    stream.augment = main_set(setup) == &setup->train_set && setup->reads_collections;
    return mt_setup_survey(setup, stream, MT_SURVEY_SAMPLES, &setup->survey, err);
}

static void choose_buckets(const mt_setup *setup, int64_t micro_batch, mt_buckets *buckets)
{
    const mt_layout *layout = &setup->model_spec.layout;
    if (setup->options.awaits_arrays)
        mt_buckets_for_any(buckets, layout, micro_batch, setup->backend->recompile != NULL);
    else
        mt_buckets_build(buckets, layout, &setup->survey, micro_batch, setup->config.bucket_growth);
}

/* Plans for one micro-batch size. *fits says whether the plan is within the budget, and its row numbers
 * within the 32 bits that indices and cuBLASLt give them. */
static mt_status plan_for(mt_setup *setup, int64_t micro_batch, bool *fits, mt_error *err)
{
    setup->micro_batch = micro_batch;
    choose_buckets(setup, micro_batch, &setup->buckets);
    const mt_counts *top = mt_buckets_top(&setup->buckets);
    mt_plan_free(&setup->plan);
    MT_TRY(mt_plan_build(&setup->plan, setup->graphs, setup->program_count, top, setup->backend,
                         setup->device_options.threads, err));
    *fits = setup->plan.workspace + setup->backend->budgeted_workspace <= setup->config.memory_budget &&
            mt_plan_most_rows(&setup->plan, top) <= INT32_MAX;
    return MT_OK;
}

/* As plan_for, but it makes no plan for a size whose live tensors alone exceed the budget. */
static mt_status try_size(mt_setup *setup, int64_t micro_batch, bool *fits, mt_error *err)
{
    mt_buckets buckets;
    int64_t least = 0;
    choose_buckets(setup, micro_batch, &buckets);
    MT_TRY(mt_arena_least_bytes(&setup->graphs[0], mt_buckets_top(&buckets), &least, err));
    *fits = false;
    return least > setup->config.memory_budget ? MT_OK : plan_for(setup, micro_batch, fits, err);
}

/* The state of a bisection for the largest micro-batch that fits. */
typedef struct search {
    int64_t largest;   /* that is known to fit; 0 at first */
    int64_t too_large; /* the smallest that is known not to */
} search;

/* Bisects to the end or, if `batch` is not 0, until all sizes that are left split it into as many parts. */
static mt_status narrow(mt_setup *setup, search *s, int64_t batch, mt_error *err)
{
    while (s->too_large - s->largest > 1) {
        if (batch > 0 && s->largest > 0 &&
            mt_ceil_div(batch, s->largest) == mt_ceil_div(batch, s->too_large - 1))
            break;
        int64_t middle = (s->largest + s->too_large) / 2;
        bool fits = false;
        MT_TRY(try_size(setup, middle, &fits, err));
        *(fits ? &s->largest : &s->too_large) = middle;
    }
    return MT_OK;
}

/* The micro-batch size of the run in save_dir, if the job continues it on as many ranks and names no size;
 * else 0. */
static int64_t size_so_far(const mt_setup *setup)
{
    const json_t *resolved = json_object_get(setup->start.recipe, "resolved");
    bool is_kept = setup->start.kind == MT_START_CONTINUE && setup->config.micro_batch_size == 0 &&
                   mt_recorded_ranks(setup->start.recipe) == mt_setup_ranks(setup);
    return is_kept ? json_integer_value(json_object_get(resolved, "micro_batch_size")) : 0;
}

/* `largest` is the largest size below `wanted` that fits; 0 if none does. */
static mt_status refuse_size(mt_setup *setup, int64_t wanted, int64_t largest, mt_error *err)
{
    bool fits = false;
    MT_TRY(plan_for(setup, largest > 0 ? wanted : 1, &fits, err));
    double needed_mib = (double)setup->plan.bytes / bytes_per_mib;
    double budget_mib = (double)setup->config.memory_budget / bytes_per_mib;
    if (largest == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "memory_budget is %.1f MiB, but this model needs %.1f MiB for even one sample: raise it, or "
            "make the model smaller",
            budget_mib, needed_mib);
    return mt_fail(
        err, MT_BAD_INPUT,
        "micro_batch_size %lld needs %.1f MiB, and memory_budget is %.1f MiB: lower it to %lld, leave "
        "it at 0, or raise the budget",
        (long long)setup->config.micro_batch_size, needed_mib, budget_mib, (long long)largest);
}

static mt_status fit_micro_batch(mt_setup *setup, mt_error *err)
{
    const mt_config *c = &setup->config;
    int64_t batch = mt_setup_share(setup, main_set(setup));
    int64_t wanted = c->micro_batch_size > 0 ? mt_min(c->micro_batch_size, batch) : batch;
    bool fits = false;
    /* The arena's size follows the card and the release, but a run must keep its split. */
    if (size_so_far(setup) > 0 && size_so_far(setup) < wanted)
        MT_TRY(plan_for(setup, size_so_far(setup), &fits, err));
    if (!fits)
        MT_TRY(try_size(setup, wanted, &fits, err));
    if (fits)
        return MT_OK;
    search s = {0, wanted};
    MT_TRY(narrow(setup, &s, c->micro_batch_size > 0 ? 0 : batch, err));
    if (s.largest == 0 || c->micro_batch_size > 0)
        return refuse_size(setup, wanted, s.largest, err);
    /* Equal parts need less memory than full ones with a remainder, in as many launches. */
    int64_t equal = mt_ceil_div(batch, mt_ceil_div(batch, s.largest));
    if (equal == s.largest && equal == setup->micro_batch) /* the last plan made is the one */
        return MT_OK;
    MT_TRY(plan_for(setup, equal, &fits, err));
    if (fits)
        return MT_OK;
    MT_TRY(narrow(setup, &s, 0, err));
    return plan_for(setup, s.largest, &fits, err);
}

/* The kernel launches of all programs together, in one bucket. */
static mt_status count_launches(const mt_plan *plan, const mt_counts *bucket, int64_t *launches,
                                mt_error *err)
{
    mt_heap heap = {0};
    mt_status status = MT_OK;
    *launches = 0;
    for (int p = 0; p < plan->program_count && status == MT_OK; p++) {
        mt_call_list list;
        status = mt_plan_calls(plan, p, bucket, NULL, &heap, &list, err);
        *launches += list.traffic.launches;
    }
    mt_heap_free(&heap);
    return status;
}

mt_status mt_reserve_arena(const mt_setup *setup, mt_device *device, void **arena, mt_error *err)
{
    const mt_plan *plan = &setup->plan;
    mt_reservation wanted = {.bytes = plan->bytes,
                             .workspace_bytes = plan->bytes - plan->workspace,
                             .kept_bytes = plan->kept_bytes};
    int64_t most_buckets =
        mt_max(setup->buckets.count, mt_most_buckets(&setup->model_spec.layout, setup->config.bucket_growth));
    for (int b = 0; b < setup->buckets.count; b++) {
        int64_t launches = 0;
        MT_TRY(count_launches(plan, &setup->buckets.capacities[b], &launches, err));
        wanted.launches += launches;
        wanted.most_launches = mt_max(wanted.most_launches, most_buckets * launches);
    }
    return setup->backend->reserve(device, &wanted, arena, err);
}

/* If even the fusion check finds no room, the user needs the run's numbers and not the check's. */
static mt_status try_to_reserve(const mt_setup *setup, mt_error *err)
{
    mt_device *device = NULL;
    void *arena = NULL;
    MT_TRY(setup->backend->open(&device, &setup->device_options, err));
    mt_status status = mt_reserve_arena(setup, device, &arena, err);
    setup->backend->close(device);
    return status;
}

static mt_status check_fusion(mt_setup *setup, mt_error *err)
{
    mt_fusion_verdict *verdict = &setup->fusion_verdict;
    mt_status status = mt_check_fusion(setup->graphs, setup->program_count, setup->backend,
                                       &setup->device_options, verdict, err);
    if (status == MT_NO_MEMORY)
        MT_TRY(try_to_reserve(setup, err));
    if (status != MT_OK)
        return mt_error_prefix(err, "checking the fused kernels, which --use_fusion false does without");
    if (!*verdict->mismatch)
        return MT_OK;
    mt_log(&setup->options.logger,
           "a fused kernel disagrees with the plain ones, so this run is planned without fusion: %s",
           verdict->mismatch);
    MT_TRY(mt_build_programs(setup, NULL, err));
    return fit_micro_batch(setup, err);
}

mt_status mt_plan_job(mt_setup *setup, mt_error *err)
{
    const mt_backend *backend = setup->backend;
    /* Reading takes a small share of a CPU step, but a GPU can outrun every core. */
    int cores = mt_usable_cores();
    int64_t workers = backend->queue_depth > 0 ? mt_min(cores, 16) : mt_ceil_div(cores, 4);
    setup->workers = (int)(setup->config.num_workers > 0 ? setup->config.num_workers : workers);
    const mt_fusion *fusion = setup->config.use_fusion ? &setup->fusion : NULL;
    MT_TRY(mt_build_programs(setup, fusion, err));
    if (mt_treatments_differ(setup)) {
        MT_TRY(mt_assign_treatments(setup, err));
        MT_TRY(mt_build_programs(setup, fusion, err));
    }
    MT_TRY(survey_data(setup, err));
    MT_TRY(fit_micro_batch(setup, err));
    bool checks = backend->checks_fusion && !setup->options.without_device && !setup->options.backend;
    if (checks)
        MT_TRY(check_fusion(setup, err));
    mt_log_fusion(setup);
    return MT_OK;
}
