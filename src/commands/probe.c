#include "commands/probe.h"

#include "runtime/algorithm_cache.h"
#include "runtime/weights.h"

typedef struct probe {
    mt_heap heap;
    mt_setup setup;
    mt_engine engine;
    const mt_graph *graph;
    float *probe_inputs[MT_MAX_PORTS], *outputs[MT_MAX_PORTS]; /* [samples, slots, ...], as in files */
    mt_totals totals;
    int64_t micro_batches;
} probe;

static mt_shape port_shape(const probe *p, const mt_port *port)
{
    return p->graph->tensors[port->value.id].shape;
}

static mt_dims file_dims(const probe *p, const mt_port *port)
{
    mt_dims dims = {0};
    if (port->slots != MT_ONE_PER_BATCH)
        dims.size[dims.rank++] = p->setup.train_set.count;
    if (port->slots > 0)
        dims.size[dims.rank++] = port->slots;
    for (int i = 0; i < port->item.rank; i++)
        dims.size[dims.rank++] = port->item.size[i];
    return dims;
}

static int64_t item_of(const mt_port *port, const int32_t *identity)
{
    if (port->slots > 0)
        return identity[0] * port->slots + identity[1];
    return port->slots == MT_ONE_PER_SAMPLE ? identity[0] : 0;
}

/* Copies each valid element between its packed row and its place in the file's array. */
static void exchange(const probe *p, const mt_staged *staged, const mt_port *port, float *packed,
                     float *slotted, bool to_slots)
{
    mt_shape shape = port_shape(p, port);
    int64_t size = shape.tokens * shape.cols;
    const int32_t *identity =
        mt_staged_input(&p->setup, staged, p->setup.model_spec.layout.axes[shape.axis].identity);
    for (int64_t e = 0; e < staged->counts.of[shape.axis]; e++) {
        float *slot = slotted + item_of(port, identity + 2 * e) * size;
        memcpy(to_slots ? slot : packed + e * size, to_slots ? packed + e * size : slot,
               (size_t)size * sizeof(float));
    }
}

static mt_status copy_probe_inputs(probe *p, const mt_tensor_file *file, const char *path, mt_error *err)
{
    for (int i = 0; i < p->graph->probe_input_count; i++) {
        const mt_port *port = &p->graph->probe_inputs[i];
        const mt_array *array = mt_tensor_file_find(file, port->name);
        mt_dims dims = file_dims(p, port);
        char found[MT_SHAPE_TEXT];
        char wanted[MT_SHAPE_TEXT];
        if (!array || !mt_dims_equal(&array->dims, &dims))
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: %s is %s; expected %s, for the first batch of train_set_list", path,
                           port->name, array ? mt_dims_text(&array->dims, found) : "missing",
                           mt_dims_text(&dims, wanted));
        MT_NEW(&p->heap, p->probe_inputs[i], mt_dims_count(&dims), err);
        mt_array_to_floats(array, p->probe_inputs[i]);
    }
    return MT_OK;
}

static mt_status read_probe_inputs(probe *p, const char *path, mt_error *err)
{
    mt_tensor_file *file = NULL;
    MT_TRY(mt_tensor_file_open(&file, path, err));
    mt_status status = copy_probe_inputs(p, file, path, err);
    mt_tensor_file_close(file);
    return status;
}

static mt_status allocate_outputs(probe *p, mt_error *err)
{
    for (int i = 0; i < p->graph->output_count; i++) {
        mt_dims dims = file_dims(p, &p->graph->outputs[i]);
        MT_NEW(&p->heap, p->outputs[i], mt_dims_count(&dims), err);
    }
    return MT_OK;
}

static mt_status collect(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    (void)err;
    probe *p = owner;
    mt_totals_add(&p->totals, &p->setup.model_spec, batch->staged, batch->report);
    for (int i = 0; i < p->graph->output_count; i++)
        exchange(p, batch->staged, &p->graph->outputs[i], batch->outputs[i], p->outputs[i], true);
    return MT_OK;
}

static mt_status run_batch(probe *p, mt_error *err)
{
    mt_in_flight_batch batch = {
        .program = p->setup.gradient_program, .loader = p->engine.train_loader, .fetches = true};
    for (bool done = false; !done; p->micro_batches++) {
        MT_TRY(mt_engine_take(&batch, err));
        done = batch.staged->ends_batch;
        for (int i = 0; i < p->graph->probe_input_count; i++) {
            const mt_port *port = &p->graph->probe_inputs[i];
            float *packed = mt_staged_input(&p->setup, batch.staged, p->graph->tensors[port->value.id].at);
            exchange(p, batch.staged, port, packed, p->probe_inputs[i], false);
        }
        MT_TRY(mt_engine_submit(&p->engine, &batch, err));
    }
    return mt_engine_drain(&p->engine, err);
}

static mt_status write_results(probe *p, const char *path, mt_error *err)
{
    const mt_model_spec *model_spec = &p->setup.model_spec;
    mt_named_tensor *tensors;
    MT_NEW(&p->heap, tensors, model_spec->parameter_count + MT_MAX_PORTS + MT_MAX_FIGURES, err);
    float *gradients = (void *)p->engine.host_copy; /* the weights there have been uploaded */
    MT_TRY(mt_engine_download(&p->engine, gradients, p->engine.arena + p->setup.plan.gradients,
                              model_spec->parameter_values * (int64_t)sizeof(float), err));
    MT_TRY(mt_weights_describe(model_spec, "grad.", gradients, &p->heap, tensors, err));
    int64_t count = model_spec->parameter_count;
    for (int i = 0; i < p->graph->output_count; i++)
        tensors[count++] = (mt_named_tensor){p->graph->outputs[i].name, file_dims(p, &p->graph->outputs[i]),
                                             p->outputs[i], 0};
    mt_figure_list metrics = {.count = 0};
    float values[MT_MAX_FIGURES];
    mt_totals_list(&p->totals, model_spec, MT_LIST_TRAINING, &metrics);
    for (size_t i = 0; i < metrics.count; i++) {
        values[i] = (float)metrics.items[i].value;
        tensors[count++] = (mt_named_tensor){metrics.items[i].name, {1, {1}}, &values[i], 0};
    }
    return mt_tensor_file_write(path, tensors, count, NULL, 0, err);
}

static mt_status run_probe(probe *p, const mt_settings *settings, const mt_probe_options *options,
                           mt_figure_list *figures, mt_error *err)
{
    mt_job_options job = {MT_JOB_PROBE, options->given != NULL, options->training, options->logger};
    MT_TRY(mt_setup_open(&p->setup, settings, job, err));
    MT_TRY(mt_engine_open(&p->engine, &p->setup, err));
    MT_TRY(mt_setup_plan(&p->setup, p->engine.backend, err));
    p->graph = &p->setup.graphs[p->setup.gradient_program];
    if (options->given)
        MT_TRY(read_probe_inputs(p, options->given, err));
    mt_reuse_algorithms(&p->engine, settings);
    MT_TRY(mt_engine_start(&p->engine, collect, p, err));
    MT_TRY(allocate_outputs(p, err));
    MT_TRY(mt_weights_start(&p->setup, (void *)p->engine.host_copy, err));
    MT_TRY(mt_engine_upload(&p->engine, err));
    MT_TRY(run_batch(p, err));
    mt_figure_add(figures, "samples", p->totals.counters[MT_COUNTER_SAMPLES]);
    mt_figure_add(figures, "micro_batches", (double)p->micro_batches);
    mt_totals_list(&p->totals, &p->setup.model_spec, MT_LIST_TRAINING, figures);
    return write_results(p, options->out, err);
}

mt_status mt_probe(const mt_settings *settings, const mt_probe_options *options, mt_figure_list *figures,
                   mt_error *err)
{
    mt_heap heap = {0};
    probe *p;
    MT_NEW(&heap, p, 1, err);
    p->heap = heap;
    mt_status status = run_probe(p, settings, options, figures, err);
    mt_engine_close(&p->engine);
    mt_setup_free(&p->setup);
    mt_heap_free(&p->heap);
    return status;
}
