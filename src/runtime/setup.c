#include "runtime/setup.h"

#include "base/system.h"
#include "format/describe.h"

#include <stdio.h>

static const double bytes_per_mib = 1 << 20;

static mt_status bind_config(mt_setup *setup, const mt_settings *settings, mt_error *err)
{
    MT_TRY(mt_settings_bind(settings, mt_config_keys, &setup->config, &setup->heap, err));
    /* Weights that the user names win over the checkpoint that some earlier run branched from. */
    if (setup->config.init_model_path && !mt_settings_is_recorded(settings, "init_model_path") &&
        mt_settings_is_recorded(settings, "resume_model_path"))
        setup->config.resume_model_path = NULL;
    /* In a run's args.json it is about the file that the run began with, and no other. */
    const char *began_with = setup->config.init_model_path;
    if (setup->options.job == MT_JOB_EVALUATE && mt_settings_is_recorded(settings, "use_ema_weights") &&
        !(mt_settings_is_recorded(settings, "init_model_path") &&
          mt_is_same_file(setup->start.path, began_with)))
        setup->config.use_ema_weights = false;
    return MT_OK;
}

static mt_status open_start(mt_setup *setup, const mt_settings *settings, mt_error *err)
{
    mt_job job = setup->options.job;
    if (setup->options.owns_save_dir)
        return mt_start_to_train(&setup->start, &setup->config, err);
    if (job == MT_JOB_EVALUATE)
        return mt_start_to_evaluate(&setup->start, &setup->config, settings, err);
    return job == MT_JOB_PACK ? MT_OK : mt_start_from_weights(&setup->start, &setup->config, err);
}

/* The one that the settings name, else the one whose settings they are, else that of the weights. */
static mt_status choose_model(mt_setup *setup, mt_settings *settings, mt_error *err)
{
    for (const mt_model *const *model = mt_models; *model; model++)
        if ((*model)->claims && (*model)->claims(settings))
            MT_TRY(mt_settings_suggest(settings, "model", (*model)->name, "defaults", err));
    if (mt_start_model(&setup->start))
        MT_TRY(mt_settings_suggest(settings, "model", mt_start_model(&setup->start), setup->start.path, err));
    MT_TRY(bind_config(setup, settings, err));
    for (const mt_model *const *model = mt_models; *model; model++)
        if (strcmp((*model)->name, setup->config.model) == 0)
            setup->model = *model;
    return setup->model ? MT_OK
                        : mt_fail(err, MT_INTERNAL, "model %s is named in the registry but not listed",
                                  setup->config.model);
}

static mt_status read_settings(mt_setup *setup, const mt_settings *given, mt_error *err)
{
    MT_TRY(mt_settings_complete(&setup->adopted, given, NULL, NULL, err));
    mt_settings *settings = setup->adopted;
    MT_TRY(bind_config(setup, settings, err));
    MT_TRY(open_start(setup, settings, err));
    MT_TRY(choose_model(setup, settings, err));
    if (setup->model->adopt)
        MT_TRY(setup->model->adopt(settings, &setup->options.logger, err));
    for (const char *const(*pair)[2] = setup->model->defaults; pair && (*pair)[0]; pair++)
        MT_TRY(mt_settings_suggest(settings, (*pair)[0], (*pair)[1], "defaults", err));
    MT_TRY(bind_config(setup, settings, err));
    const mt_key *tables[] = {mt_config_keys, setup->model->keys};
    MT_TRY(mt_settings_check_keys(settings, tables, MT_COUNT(tables), err));
    setup->model_state = mt_heap_alloc(&setup->heap, 1, setup->model->state_bytes, err);
    if (!setup->model_state)
        return MT_NO_MEMORY;
    MT_TRY(mt_start_complete(&setup->start, setup->model, settings, &setup->completed, &setup->options.logger,
                             err));
    return mt_settings_bind(setup->completed, setup->model->keys, setup->model_state, &setup->heap, err);
}

typedef enum program_kind { WITHOUT_DROPOUT, WITH_DROPOUT, PREDICTING, PREDICTING_WITH_EMA } program_kind;

static int add_program(mt_setup *setup, program_kind kind)
{
    mt_scope root =
        mt_graph_start(&setup->graphs[setup->program_count], &setup->model_spec, kind == WITH_DROPOUT);
    root.graph->predicts = kind >= PREDICTING;
    if (kind == PREDICTING_WITH_EMA)
        mt_use_ema(root);
    setup->model->build(setup->model_state, root);
    return setup->program_count++;
}

static bool uses_valid_set(mt_job job)
{
    return job != MT_JOB_PROBE && job != MT_JOB_BENCH && job != MT_JOB_PACK;
}

static mt_status build_programs(mt_setup *setup, mt_error *err)
{
    const mt_config *c = &setup->config;
    mt_job job = setup->options.job;
    bool trains = job != MT_JOB_EVALUATE && job != MT_JOB_PROBE;
    bool evaluates = uses_valid_set(job) && c->valid_set_list;
    bool has_ema = trains ? c->use_ema : mt_start_has_ema(&setup->start) && !c->use_ema_weights;
    setup->gradient_program =
        job != MT_JOB_EVALUATE
            ? add_program(setup, trains || setup->options.training ? WITH_DROPOUT : WITHOUT_DROPOUT)
            : -1;
    setup->forward_program = evaluates ? add_program(setup, PREDICTING) : -1;
    setup->ema_program = evaluates && has_ema ? add_program(setup, PREDICTING_WITH_EMA) : -1;
    if (setup->gradient_program >= 0) {
        mt_scope root = {&setup->graphs[setup->gradient_program], ""};
        mt_differentiate(root);
        if (trains)
            mt_optimize(root, (mt_adamw){c->adam_beta1, c->adam_beta2, c->adam_epsilon, c->weight_decay,
                                         c->max_grad_norm, c->use_ema ? 1 - c->ema_decay : 0});
    }
    for (int p = 0; p < setup->program_count; p++) {
        mt_fuse((mt_scope){&setup->graphs[p], ""});
        MT_TRY(mt_graph_check(&setup->graphs[p], err));
    }
    return MT_OK;
}

static void free_programs(mt_setup *setup)
{
    while (setup->program_count > 0)
        mt_graph_free(&setup->graphs[--setup->program_count]);
}

static mt_status check_records(const mt_model *model, const mt_packed *packed, mt_error *err)
{
    const mt_packed_header *header = &packed->header;
    char kind[MT_QUOTE_BYTES];
    mt_quote(kind, header->record_kind, strlen(header->record_kind));
    if (!model->recording.kind || strcmp(header->record_kind, model->recording.kind) != 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: holds \"%s\" records, which model %s does not read: choose the model that it was "
                       "packed for, or another set",
                       packed->path, kind, model->name);
    if (header->record_version > model->recording.version)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: holds %s records of version %u, and this release reads up to %u: use a newer "
                       "mixtrain, or pack the set again",
                       packed->path, kind, header->record_version, model->recording.version);
    return MT_OK;
}

static mt_status open_set(mt_setup *setup, mt_set *set, const char *key, const char *where, bool required,
                          mt_error *err)
{
    const mt_model *model = setup->model;
    const mt_collecting *collecting = model->collecting ? model->collecting(setup->model_state) : NULL;
    mt_collection_spec spec = {setup->model_state, key, set == &setup->train_set,
                               .logger = &setup->options.logger};
    if (!where && required)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s is not set: give a folder of %s files or a JSON list of them, in the settings file or "
            "as --%s PATH",
            key, collecting ? collecting->kinds : ".npz", key);
    if (where && (collecting ? mt_set_collect(set, where, collecting, spec, err)
                             : mt_set_open(set, where, err)) != MT_OK) {
        size_t used = strlen(err->message);
        if (!collecting && model->collecting_hint && mt_file_exists(where) && !mt_is_packed(where))
            snprintf(err->message + used, sizeof err->message - used, " (%s)", model->collecting_hint);
        return mt_error_prefix(err, "%s", key);
    }
    if (set->packed && check_records(setup->model, set->packed, err) != MT_OK)
        return mt_error_prefix(err, "%s", key);
    if (set->synthetic)
        mt_log(&setup->options.logger, "%s: %lld synthetic samples, made by the program", key,
               (long long)set->count);
    if (set->left_out > 0)
        mt_log(&setup->options.logger, "%s: left out %lld marked is_skipped", key, (long long)set->left_out);
    return MT_OK;
}

static mt_status open_sets(mt_setup *setup, mt_error *err)
{
    const mt_config *c = &setup->config;
    mt_job job = setup->options.job;
    if (job != MT_JOB_EVALUATE)
        MT_TRY(
            open_set(setup, &setup->train_set, "train_set_list", c->train_set_list, job != MT_JOB_SIZE, err));
    if (uses_valid_set(job))
        MT_TRY(open_set(setup, &setup->valid_set, "valid_set_list", c->valid_set_list, job == MT_JOB_EVALUATE,
                        err));
    const mt_collection *train = setup->train_set.collection;
    const mt_collection *valid = setup->valid_set.collection;
    if (train && valid && train->count == valid->count && train->checksum == valid->checksum)
        mt_log(&setup->options.logger,
               "valid_set_list has the very samples of train_set_list, so nothing is held out");
    if (job != MT_JOB_PACK)
        mt_set_thin(&setup->train_set, c->train_subsample_step);
    if (setup->options.owns_save_dir && c->drop_last && setup->train_set.count < c->batch_size)
        return mt_fail(
            err, MT_BAD_INPUT,
            "train_set_list gives %lld samples, so with drop_last an epoch has no batch of %lld: lower "
            "batch_size, or set drop_last to false",
            (long long)setup->train_set.count, (long long)c->batch_size);
    return MT_OK;
}

mt_status mt_setup_open(mt_setup *setup, const mt_settings *settings, mt_job_options options, mt_error *err)
{
    *setup = (mt_setup){.options = options};
    MT_TRY(read_settings(setup, settings, err));
    mt_model_spec_start(&setup->model_spec, setup->config.use_amp ? MT_BF16 : MT_F32);
    MT_TRY(setup->model->check(setup->model_state, setup->completed, err));
    MT_TRY(open_sets(setup, err));
    const mt_start *start = &setup->start;
    const char *head = setup->model->optional_prefix;
    mt_declaration from = {setup->completed,
                           mt_start_normalization(start),
                           start->kind == MT_START_CONTINUE ? start->normalization : NULL,
                           start->file && !start->normalization ? start->path : NULL,
                           &setup->options.logger,
                           options.with_probe_inputs,
                           &setup->train_set,
                           &setup->valid_set,
                           head && mt_start_has_prefix(start, head) ? start->path : NULL,
                           options.job == MT_JOB_PACK};
    MT_TRY(setup->model->declare(setup->model_state, &from, &setup->model_spec, err));
    if (options.job == MT_JOB_PROBE)
        setup->train_set.count = mt_min(setup->train_set.count, setup->config.batch_size);
    return MT_OK;
}

void mt_setup_free(mt_setup *setup)
{
    mt_plan_free(&setup->plan);
    mt_set_free(&setup->valid_set);
    mt_set_free(&setup->train_set);
    free_programs(setup);
    mt_model_spec_free(&setup->model_spec);
    mt_settings_destroy(setup->completed);
    mt_settings_destroy(setup->adopted);
    mt_start_close(&setup->start);
    mt_heap_free(&setup->heap);
}

int mt_setup_threads(const mt_setup *setup)
{
    return setup->config.num_threads > 0 ? (int)setup->config.num_threads : mt_usable_cores();
}

static mt_stream_spec stream_of(const mt_setup *setup, const mt_set *set, bool shuffle)
{
    return (mt_stream_spec){set,
                            &setup->model_spec.layout,
                            &setup->model->reading,
                            setup->model_state,
                            shuffle,
                            (uint64_t)setup->config.seed,
                            setup->workers,
                            .skips_bad = setup->config.skip_bad_samples,
                            .batch_size = setup->config.batch_size};
}

mt_stream_spec mt_setup_survey_stream(const mt_setup *setup, const mt_set *set, bool shuffle)
{
    mt_stream_spec stream = stream_of(setup, set, shuffle);
    stream.workers = (int)mt_max(setup->workers, mt_min(mt_usable_cores(), 16));
    if (setup->options.owns_save_dir && setup->model->recording.kind && !set->collecting)
        stream.recording = &setup->model->recording;
    return stream;
}

mt_loader_spec mt_setup_train_loader(const mt_setup *setup)
{
    const mt_config *c = &setup->config;
    bool trains = setup->options.job != MT_JOB_PROBE;
    mt_stream_spec stream = stream_of(setup, &setup->train_set, trains && c->shuffle);
    stream.augment = trains;
    stream.first_position = setup->first_position;
    if (c->drop_last && setup->train_set.count > c->batch_size)
        stream.left_over = setup->train_set.count % c->batch_size;
    return (mt_loader_spec){stream, &setup->buckets, setup->config.batch_size};
}

mt_loader_spec mt_setup_valid_loader(const mt_setup *setup)
{
    return (mt_loader_spec){stream_of(setup, &setup->valid_set, false), &setup->buckets, setup->micro_batch,
                            true};
}

static const mt_set *main_set(const mt_setup *setup)
{
    return setup->options.job == MT_JOB_EVALUATE ? &setup->valid_set : &setup->train_set;
}

mt_status mt_setup_explain(const mt_setup *setup, mt_status status, mt_error *err)
{
    if (status == MT_BAD_INPUT && !setup->config.skip_bad_samples)
        mt_error_prefix(err, "a bad sample, which --skip_bad_samples true would leave out");
    return status;
}

static mt_status survey_data(mt_setup *setup, mt_error *err)
{
    if (main_set(setup)->count == 0) {
        mt_log(&setup->options.logger,
               "train_set_list is not set, so this plan is for samples with every slot in use");
        setup->survey = mt_survey_of_largest(&setup->model_spec.layout);
        return MT_OK;
    }
    mt_stream_spec stream = mt_setup_survey_stream(setup, main_set(setup), true);
    /* Only a collection's samples change in length when they vary. */
    stream.augment = main_set(setup) == &setup->train_set && setup->train_set.collecting;
    return mt_setup_explain(setup, mt_survey_stream(&setup->survey, &stream, err), err);
}

/* *fits also says whether row numbers fit the 32 bits that indices and cuBLASLt give them. */
static mt_status plan_for(mt_setup *setup, int64_t micro_batch, bool *fits, mt_error *err)
{
    setup->micro_batch = micro_batch;
    mt_buckets_build(&setup->buckets, &setup->model_spec.layout, &setup->survey, micro_batch,
                     setup->config.bucket_growth);
    const mt_counts *top = mt_buckets_top(&setup->buckets);
    mt_plan_free(&setup->plan);
    MT_TRY(mt_plan_build(&setup->plan, setup->graphs, setup->program_count, top, setup->backend,
                         setup->threads, err));
    *fits = setup->plan.workspace + setup->backend->budgeted_workspace <= setup->config.memory_budget &&
            mt_plan_most_rows(&setup->plan, top) <= INT32_MAX;
    return MT_OK;
}

static mt_status largest_fit(mt_setup *setup, int64_t too_large, int64_t *largest, mt_error *err)
{
    *largest = 0;
    while (too_large - *largest > 1) {
        int64_t middle = (*largest + too_large) / 2;
        bool fits = false;
        MT_TRY(plan_for(setup, middle, &fits, err));
        *(fits ? largest : &too_large) = middle;
    }
    return MT_OK;
}

static mt_status fit_micro_batch(mt_setup *setup, mt_error *err)
{
    const mt_config *c = &setup->config;
    int64_t batch =
        main_set(setup)->count > 0 ? mt_min(c->batch_size, main_set(setup)->count) : c->batch_size;
    int64_t wanted = c->micro_batch_size > 0 ? mt_min(c->micro_batch_size, batch) : batch;
    bool fits = false;
    MT_TRY(plan_for(setup, wanted, &fits, err));
    if (fits)
        return MT_OK;
    double wanted_mib = (double)setup->plan.bytes / bytes_per_mib;
    double budget_mib = (double)c->memory_budget / bytes_per_mib;
    int64_t largest = 0;
    MT_TRY(largest_fit(setup, wanted, &largest, err));
    if (largest == 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "memory_budget is %.1f MiB, but this model needs %.1f MiB for even one sample: raise it, or "
            "make the model smaller",
            budget_mib, (double)setup->plan.bytes / bytes_per_mib);
    if (c->micro_batch_size > 0)
        return mt_fail(
            err, MT_BAD_INPUT,
            "micro_batch_size %lld needs %.1f MiB, and memory_budget is %.1f MiB: lower it to %lld, leave "
            "it at 0, or raise the budget",
            (long long)c->micro_batch_size, wanted_mib, budget_mib, (long long)largest);
    /* Equal parts need less memory than full ones with a remainder, in as many launches. */
    MT_TRY(plan_for(setup, mt_ceil_div(batch, mt_ceil_div(batch, largest)), &fits, err));
    return fits ? MT_OK : plan_for(setup, largest, &fits, err);
}

/* Over all programs, in one bucket. */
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

mt_status mt_setup_reserve(const mt_setup *setup, mt_device *device, void **arena, mt_error *err)
{
    const mt_plan *plan = &setup->plan;
    mt_reservation wanted = {.bytes = plan->bytes, .workspace_bytes = plan->bytes - plan->workspace};
    int most_buckets = mt_buckets_most_buckets(&setup->model_spec.layout, setup->config.bucket_growth);
    for (int b = 0; b < setup->buckets.count; b++) {
        int64_t launches = 0;
        MT_TRY(count_launches(plan, &setup->buckets.capacities[b], &launches, err));
        wanted.launches += launches;
        wanted.most_launches = mt_max(wanted.most_launches, most_buckets * launches);
    }
    return setup->backend->reserve(device, &wanted, arena, err);
}

/* Where even the check finds no room, the user needs the run's numbers and not the check's. */
static mt_status try_to_reserve(const mt_setup *setup, const mt_device_options *options, mt_error *err)
{
    mt_device *device = NULL;
    void *arena = NULL;
    MT_TRY(setup->backend->open(&device, options, err));
    mt_status status = mt_setup_reserve(setup, device, &arena, err);
    setup->backend->close(device);
    return status;
}

static mt_status check_fusion(mt_setup *setup, mt_error *err)
{
    const mt_job_options *job = &setup->options;
    mt_fusion_verdict *verdict = &setup->fusion_verdict;
    mt_device_options options = {setup->threads, setup->config.cpu_instructions, job->logger};
    if (!setup->backend->checks_fusion || job->job == MT_JOB_SIZE || job->trusts_fusion)
        return MT_OK;
    mt_status status =
        mt_check_fusion(setup->graphs, setup->program_count, setup->backend, &options, verdict, err);
    if (status == MT_NO_MEMORY)
        MT_TRY(try_to_reserve(setup, &options, err));
    if (status != MT_OK)
        return mt_error_prefix(err, "checking the fused kernels, which --use_fusion false does without");
    if (!*verdict->mismatch)
        return MT_OK;
    mt_log(&job->logger,
           "a fused kernel disagrees with the plain ones, so this run is planned without fusion: %s",
           verdict->mismatch);
    free_programs(setup);
    setup->model_spec.fusion = NULL;
    MT_TRY(build_programs(setup, err));
    return fit_micro_batch(setup, err);
}

mt_status mt_setup_plan(mt_setup *setup, const mt_backend *backend, mt_error *err)
{
    /* Reading takes a small share of a CPU step, but a GPU can outrun every core. */
    int cores = mt_usable_cores();
    int64_t workers = backend->queue_depth > 0 ? mt_min(cores, 16) : mt_ceil_div(cores, 4);
    setup->backend = backend;
    setup->threads = mt_setup_threads(setup);
    setup->workers = (int)(setup->config.num_workers > 0 ? setup->config.num_workers : workers);
    setup->model_spec.fusion = setup->config.use_fusion ? backend->fusion : NULL;
    MT_TRY(build_programs(setup, err));
    MT_TRY(survey_data(setup, err));
    MT_TRY(fit_micro_batch(setup, err));
    return check_fusion(setup, err);
}
