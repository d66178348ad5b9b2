#include "runtime/engine.h"

#include "base/random.h"
#include "base/system.h"
#include "cuda/backend.h"

/* Besides those in flight, one slot is being launched and one collated. */
_Static_assert(MT_CUDA_QUEUE_DEPTH + 2 <= MT_STAGING_SLOTS, "the loader would wait for the device");

static mt_status host_buffer(mt_engine *engine, int64_t bytes, void *pointer_to_fill, mt_error *err)
{
    void *buffer = NULL;
    MT_TRY(engine->backend->host_buffer(engine->device, bytes, &buffer, err));
    memcpy(pointer_to_fill, &buffer, sizeof buffer);
    return MT_OK;
}

static mt_status start_loader(mt_engine *engine, mt_loader_spec spec, mt_loader **out, mt_error *err)
{
    char *slots = NULL;
    if (spec.stream.set->count == 0)
        return MT_OK;
    MT_TRY(host_buffer(engine, MT_STAGING_SLOTS * mt_loader_slot_bytes(&spec), &slots, err));
    return mt_loader_start(out, &spec, slots, err);
}

static mt_status compile_all(mt_engine *engine, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    for (int p = 0; p < setup->program_count; p++) {
        /* Largest first: what a back end has checked on more rows need not be checked on fewer. */
        for (int b = setup->buckets.count - 1; b >= 0; b--) {
            mt_call_list *list = &engine->calls[p][b];
            MT_TRY(mt_plan_calls(&setup->plan, p, &setup->buckets.capacities[b], engine->arena, &engine->heap,
                                 list, err));
            MT_TRY(engine->backend->compile(engine->device, list->calls, list->count,
                                            &engine->executables[p][b], err));
        }
    }
    return MT_OK;
}

/* The most bytes that output number `output` takes in any program. */
static int64_t output_room(const mt_setup *setup, int output)
{
    int64_t values = 0;
    for (const mt_graph *g = setup->graphs; g < setup->graphs + setup->program_count; g++)
        if (output < g->output_count)
            values = mt_max(values, mt_shape_values(g->tensors[g->outputs[output].value.id].shape,
                                                    mt_buckets_top(&setup->buckets)));
    return values * (int64_t)sizeof(float);
}

/* How many micro-batches can be in flight at once. */
static int ring_length(const mt_setup *setup)
{
    return setup->options.awaits_arrays ? 1 : MT_STAGING_SLOTS;
}

int64_t mt_output_bytes(const mt_setup *setup)
{
    int64_t bytes = 0;
    for (int i = 0; i < MT_MAX_PORTS; i++)
        bytes += ring_length(setup) * output_room(setup, i);
    return bytes;
}

static mt_status allocate_results(mt_engine *engine, mt_in_flight_batch *batch, mt_error *err)
{
    MT_TRY(host_buffer(engine, sizeof(mt_report), &batch->report, err));
    for (int i = 0; i < MT_MAX_PORTS; i++)
        if (output_room(engine->setup, i) > 0)
            MT_TRY(host_buffer(engine, output_room(engine->setup, i), &batch->outputs[i], err));
    return engine->backend->new_fence(engine->device, &batch->fence, err);
}

mt_status mt_engine_start(mt_engine *engine, mt_error *err)
{
    const mt_plan *plan = &engine->setup->plan;
    if (engine->setup->options.without_metrics)
        MT_NEW(&engine->start_up_heap, engine->host_copy, plan->gradients, err);
    else
        MT_TRY(host_buffer(engine, plan->gradients, &engine->host_copy, err));
    memset(engine->host_copy, 0, (size_t)plan->gradients);
    for (int i = 0; i < ring_length(engine->setup); i++)
        MT_TRY(allocate_results(engine, &engine->in_flight[i], err));
    MT_TRY(start_loader(engine, mt_setup_train_loader(engine->setup), &engine->train_loader, err));
    MT_TRY(start_loader(engine, mt_setup_valid_loader(engine->setup), &engine->valid_loader, err));
    return compile_all(engine, err);
}

int64_t mt_optimizer_bytes(const mt_plan *plan)
{
    return plan->batch - plan->first_moments;
}

mt_status mt_engine_allow_snapshots(mt_engine *engine, mt_error *err)
{
    MT_TRY(host_buffer(engine, mt_optimizer_bytes(&engine->setup->plan), &engine->optimizer, err));
    memset(engine->optimizer, 0, (size_t)mt_optimizer_bytes(&engine->setup->plan));
    return MT_OK;
}

void *mt_engine_optimizer_at(const mt_engine *engine, int64_t region)
{
    return engine->optimizer + (region - engine->setup->plan.first_moments);
}

void mt_engine_close(mt_engine *engine)
{
    mt_loader_destroy(engine->train_loader);
    mt_loader_destroy(engine->valid_loader);
    if (engine->device)
        engine->backend->close(engine->device);
    mt_heap_free(&engine->start_up_heap);
    mt_heap_free(&engine->heap);
}

/* Waits for all queued copies. Nothing is in flight, so any fence is free for this. */
static mt_status finish_queued(mt_engine *engine, mt_error *err)
{
    MT_TRY(engine->backend->signal(engine->device, engine->in_flight[0].fence, err));
    return engine->backend->wait(engine->device, engine->in_flight[0].fence, err);
}

mt_status mt_engine_upload(mt_engine *engine, mt_error *err)
{
    const mt_plan *plan = &engine->setup->plan;
    const mt_model_spec *model_spec = plan->model_spec;
    const float *weights = (void *)(engine->host_copy + plan->weights);
    mt_bf16 *halves = (void *)(engine->host_copy + plan->half_weights);
    float *tables = (void *)(engine->host_copy + plan->tables);
    for (int64_t i = 0; model_spec->activation == MT_BF16 && i < model_spec->parameter_values; i++)
        halves[i] = mt_to_bf16(weights[i]);
    for (const mt_table *table = model_spec->tables; table; table = table->next)
        memcpy(tables + table->offset, table->values, (size_t)table->count * sizeof(float));
    MT_TRY(mt_engine_drain(engine, err));
    MT_TRY(engine->backend->copy_in(engine->device, engine->arena, engine->host_copy, plan->gradients, err));
    MT_TRY(engine->backend->clear(engine->device, engine->arena + plan->gradients,
                                  plan->batch - plan->gradients, err));
    if (engine->optimizer)
        MT_TRY(engine->backend->copy_in(engine->device, engine->arena + plan->first_moments,
                                        engine->optimizer, mt_optimizer_bytes(plan), err));
    MT_TRY(finish_queued(engine, err));
    if (engine->setup->options.without_metrics) {
        mt_heap_free(&engine->start_up_heap);
        engine->host_copy = NULL;
    }
    return MT_OK;
}

static mt_status queue_snapshot(mt_engine *engine, mt_error *err)
{
    const mt_plan *plan = &engine->setup->plan;
    MT_TRY(
        engine->backend->copy_out(engine->device, engine->host_copy, engine->arena, plan->half_weights, err));
    return engine->backend->copy_out(engine->device, engine->optimizer, engine->arena + plan->first_moments,
                                     mt_optimizer_bytes(plan), err);
}

mt_status mt_engine_snapshot(mt_engine *engine, mt_error *err)
{
    MT_TRY(mt_engine_drain(engine, err));
    MT_TRY(queue_snapshot(engine, err));
    return finish_queued(engine, err);
}

mt_status mt_engine_download(mt_engine *engine, void *host, const void *from, int64_t bytes, mt_error *err)
{
    MT_TRY(mt_engine_drain(engine, err));
    MT_TRY(engine->backend->copy_out(engine->device, host, from, bytes, err));
    return finish_queued(engine, err);
}

void *mt_staged_input(const mt_setup *setup, const mt_staged *staged, int64_t input)
{
    int64_t offsets[MT_MAX_INPUTS];
    mt_layout_place(&setup->model_spec.layout, &staged->capacity, offsets);
    return staged->buffer + offsets[input];
}

static mt_status queue_outputs(mt_engine *engine, const mt_in_flight_batch *batch, mt_error *err)
{
    const mt_setup *setup = engine->setup;
    const mt_graph *graph = &setup->graphs[batch->work.program];
    for (int i = 0; i < graph->output_count; i++) {
        mt_view view = mt_plan_view(&setup->plan, batch->work.program, &batch->staged->counts, engine->arena,
                                    graph->outputs[i].value);
        if (mt_values(&view) > 0)
            MT_TRY(engine->backend->copy_out(engine->device, batch->outputs[i], view.data,
                                             mt_view_bytes(&view), err));
    }
    return MT_OK;
}

static mt_status queue_batch(mt_engine *engine, const mt_staged *staged, mt_error *err)
{
    const mt_backend *backend = engine->backend;
    const mt_plan *plan = &engine->setup->plan;
    char *batch = engine->arena + plan->batch;
    if (!backend->overlaps_copies)
        return backend->copy_in(engine->device, batch, staged->buffer, staged->bytes, err);
    return backend->copy_batch_in(engine->device, batch, engine->arena + plan->incoming, staged->buffer,
                                  staged->bytes, err);
}

void mt_engine_fit(mt_engine *engine, int program, mt_staged *staged)
{
    const mt_setup *setup = engine->setup;
    staged->bucket = mt_buckets_find(&setup->buckets, &staged->counts);
    staged->capacity = setup->buckets.capacities[staged->bucket];
    if (!engine->backend->recompile)
        return;
    mt_call_list *list = &engine->calls[program][staged->bucket];
    staged->capacity = staged->counts;
    mt_plan_relist(&setup->plan, program, &staged->capacity, engine->arena, list);
    engine->backend->recompile(engine->executables[program][staged->bucket], list->calls, list->count);
}

/* The update reads the mt_control of the micro-batch before it, which is still in the arena. */
static mt_status queue_update(mt_engine *engine, int bucket, mt_error *err)
{
    const mt_plan *plan = &engine->setup->plan;
    MT_TRY(engine->backend->sum_over_ranks(engine->device, (void *)(engine->arena + plan->gradients),
                                           (void *)(engine->arena + plan->transients), plan->shard_values,
                                           err));
    return engine->backend->launch(engine->device, engine->executables[engine->setup->update_program][bucket],
                                   err);
}

mt_status mt_engine_submit(mt_engine *engine, const mt_in_flight_batch *batch, mt_error *err)
{
    const mt_backend *backend = engine->backend;
    const mt_plan *plan = &engine->setup->plan;
    const mt_staged *staged = batch->staged;
    mt_in_flight_batch *slot = &engine->in_flight[engine->submitted % ring_length(engine->setup)];
    mt_in_flight_batch filled = *batch;
    filled.report = slot->report;
    filled.fence = slot->fence;
    memcpy(filled.outputs, slot->outputs, sizeof filled.outputs);
    *slot = filled;

    /* Every validation gets the same draws, so that their losses can be compared. */
    const bool trains = batch->work.program == engine->setup->gradient_program;
    int64_t step = trains ? batch->work.step : -1;
    mt_random draws = mt_random_start((uint64_t)engine->setup->config.seed, "step", (uint64_t)step);
    bool applies = staged->ends_batch && staged->batch_counters[MT_COUNTER_SAMPLES] > 0;
    mt_control control = {(uint32_t)mt_random_next(&draws), applies};
    const mt_model_spec *model_spec = plan->model_spec;
    for (int g = 0; g < model_spec->group_count; g++) {
        control.learning_rate =
            (float)(batch->work.learning_rate * model_spec->groups[g].treatment.lr_multiplier);
        memcpy(staged->buffer + (size_t)g * sizeof control, &control, sizeof control);
    }
    MT_TRY(queue_batch(engine, staged, err));
    MT_TRY(backend->launch(engine->device, engine->executables[batch->work.program][staged->bucket], err));
    if (trains && applies && engine->setup->update_program >= 0)
        MT_TRY(queue_update(engine, staged->bucket, err));
    MT_TRY(backend->copy_out(engine->device, slot->report, engine->arena + plan->report, sizeof(mt_report),
                             err));
    if (batch->work.fetches)
        MT_TRY(queue_outputs(engine, slot, err));
    if (batch->snapshot) {
        double start = mt_seconds();
        MT_TRY(queue_snapshot(engine, err));
        slot->held += mt_seconds() - start;
    }
    MT_TRY(backend->signal(engine->device, slot->fence, err));
    engine->submitted++;
    while (engine->submitted - engine->completed > backend->queue_depth)
        MT_TRY(mt_engine_complete_oldest(engine, err));
    return MT_OK;
}

mt_status mt_engine_complete_oldest(mt_engine *engine, mt_error *err)
{
    const mt_in_flight_batch *batch = &engine->in_flight[engine->completed % ring_length(engine->setup)];
    MT_TRY(engine->backend->wait(engine->device, batch->fence, err));
    engine->completed++;
    mt_status status = batch->work.on_complete(batch->work.owner, batch, err);
    if (batch->loader)
        mt_loader_give_back(batch->loader);
    return status;
}

mt_status mt_engine_drain(mt_engine *engine, mt_error *err)
{
    while (engine->completed < engine->submitted)
        MT_TRY(mt_engine_complete_oldest(engine, err));
    return MT_OK;
}
