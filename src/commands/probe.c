/* probe.c - `trainer probe`: one forward and backward pass on the first batch, written out for comparison.
 *
 * --out gets the outputs, the metrics and grad.NAME, as fp32 safetensors. Files hold every slot of every
 * sample, as other frameworks do, whereas the device holds only the valid elements. */
#include "commands/command.h"
#include "runtime/metrics.h"
#include "runtime/pass.h"
#include "runtime/weights.h"

typedef struct probe {
    mt_setup *setup;
    mt_engine *engine;
    const mt_graph *graph;
    float *probe_inputs[MT_MAX_PORTS], *outputs[MT_MAX_PORTS]; /* [samples, slots, ...], as in files */
    mt_totals totals;
    int64_t micro_batches;
} probe;

static mt_dims file_dims(const probe *p, const mt_port *port)
{
    mt_dims dims = {0};
    if (port->slots != MT_ONE_PER_BATCH)
        dims.size[dims.rank++] = p->setup->train_set.count;
    if (port->slots > 0)
        dims.size[dims.rank++] = port->slots;
    for (int i = 0; i < port->item.rank; i++)
        dims.size[dims.rank++] = port->item.size[i];
    return dims;
}

/* The index in the file's array of the element with this (sample, slot) pair. */
static int64_t item_of(const mt_port *port, const int32_t *identity)
{
    if (port->slots > 0)
        return identity[0] * port->slots + identity[1];
    return port->slots == MT_ONE_PER_SAMPLE ? identity[0] : 0;
}

/* Copies each valid element between its row of the micro-batch and its slot in the file's array. */
static void exchange(const probe *p, const mt_staged *staged, const mt_port *port, float *rows,
                     float *slotted, bool to_slots)
{
    mt_shape shape = p->graph->tensors[port->value.id].shape;
    int64_t size = shape.tokens * shape.cols;
    const int32_t *identity =
        mt_staged_input(p->setup, staged, p->setup->model_spec.layout.axes[shape.axis].identity);
    for (int64_t e = 0; e < staged->counts.of[shape.axis]; e++) {
        float *slot = slotted + item_of(port, identity + 2 * e) * size;
        memcpy(to_slots ? slot : rows + e * size, to_slots ? rows + e * size : slot,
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
        MT_NEW(&p->setup->heap, p->probe_inputs[i], mt_dims_count(&dims), err);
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

static mt_status collect(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    (void)err;
    probe *p = owner;
    mt_totals_add(&p->totals, &p->setup->model_spec, batch->staged, batch->report);
    for (int i = 0; i < p->graph->output_count; i++)
        exchange(p, batch->staged, &p->graph->outputs[i], batch->outputs[i], p->outputs[i], true);
    return MT_OK;
}

static mt_status fill_probe_inputs(void *owner, mt_in_flight_batch *batch, mt_error *err)
{
    (void)err;
    probe *p = owner;
    p->micro_batches++;
    for (int i = 0; i < p->graph->probe_input_count; i++) {
        const mt_port *port = &p->graph->probe_inputs[i];
        float *rows = mt_staged_input(p->setup, batch->staged, p->graph->tensors[port->value.id].at);
        exchange(p, batch->staged, port, rows, p->probe_inputs[i], false);
    }
    return MT_OK;
}

static mt_status write_results(probe *p, const char *path, mt_error *err)
{
    const mt_model_spec *model_spec = &p->setup->model_spec;
    mt_named_tensor *tensors;
    MT_NEW(&p->setup->heap, tensors, model_spec->parameter_count + MT_MAX_PORTS + MT_MAX_FIGURES, err);
    float *gradients = (void *)p->engine->host_copy; /* free, since the device has the weights */
    MT_TRY(mt_engine_download(p->engine, gradients, p->engine->arena + p->setup->plan.gradients,
                              model_spec->parameter_values * (int64_t)sizeof(float), err));
    MT_TRY(mt_weights_describe(model_spec, "grad.", gradients, &p->setup->heap, tensors, err));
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

static mt_status check_out(mt_invocation *call, mt_error *err)
{
    static const mt_file_kind results = {"file that probe wrote", .mark = "{\"grad."};
    MT_TRY(mt_input_files_add(&call->inputs, mt_option(call, "given"), err));
    MT_TRY(mt_invocation_check_output(call, mt_option(call, "out"), &results, "--out", err));
    return mt_new_file_check(mt_option(call, "out"), err);
}

static mt_status run_probe(mt_invocation *call, mt_error *err)
{
    const char *given = mt_option(call, "given");
    if (!mt_option(call, "out"))
        return mt_fail(err, MT_BAD_INPUT, "probe needs --out FILE, for the outputs and gradients");
    mt_job_options needs = {.train_set = MT_REQUIRED,
                            .differentiates = true,
                            .dropout = mt_option(call, "dropout") != NULL,
                            .with_probe_inputs = given != NULL,
                            .job = mt_option(call, "dropout") ? MT_JOB_PROBE_DROPOUT : MT_JOB_PROBE};
    MT_TRY(mt_invocation_start(call, needs, MT_STAGE_DATA, err));
    MT_TRY(check_out(call, err));
    mt_setup *setup = &call->runtime.setup;
    setup->train_set.count = mt_min(setup->train_set.count, setup->config.batch_size);
    MT_TRY(mt_runtime_advance(&call->runtime, MT_STAGE_PLAN, err));
    probe p = {setup, &call->runtime.engine, &setup->graphs[setup->gradient_program]};
    if (given)
        MT_TRY(read_probe_inputs(&p, given, err));
    for (int i = 0; i < p.graph->output_count; i++) {
        mt_dims dims = file_dims(&p, &p.graph->outputs[i]);
        MT_NEW(&setup->heap, p.outputs[i], mt_dims_count(&dims), err);
    }
    MT_TRY(mt_runtime_advance(&call->runtime, MT_STAGE_READY, err));
    mt_pass pass = {{setup->gradient_program, collect, &p, .fetches = true}, fill_probe_inputs};
    MT_TRY(mt_submit_pass(p.engine, &pass, err));
    MT_TRY(mt_engine_drain(p.engine, err));
    mt_figure_add(&call->figures, "samples", p.totals.counters[MT_COUNTER_SAMPLES]);
    mt_figure_add(&call->figures, "micro_batches", (double)p.micro_batches);
    mt_totals_list(&p.totals, &setup->model_spec, MT_LIST_TRAINING, &call->figures);
    return write_results(&p, mt_option(call, "out"), err);
}

static const mt_flag flags[] = {
    {"out", "FILE", "Write the outputs and grad.NAME here, as safetensors."},
    {"given", "FILE",
     "Read a model's random draws from this file, or its outputs' gradients in place of the loss."},
    {"dropout", NULL, "Use the first step's dropout instead of none."},
    {NULL},
};

const mt_command mt_probe_command = {
    "probe",
    run_probe,
    "Write one batch's outputs and gradients.",
    flags,
    .jobs = MT_JOBS_THAT_PROBE,
    .usage = "--config FILE --out FILE",
    .details =
        "It runs one forward and backward pass on the first batch, for comparing with another framework.",
};
