#include "trial/trial.h"

#include "cpu/backend.h"

/* Room for a write past the last tensor to be seen. */
enum { MARGIN_BYTES = 4096 };

/* Samples up to the last that has any element. */
static int64_t sample_count(const mt_case *c)
{
    int64_t count = MT_CASE_SAMPLES;
    while (count > 1 && c->rows.of_sample[count - 1] + c->others.of_sample[count - 1] == 0)
        count--;
    return count;
}

static void add_space(mt_trial *trial, const char *name, const mt_population *population)
{
    int64_t most = 1;
    int64_t capacity = population->padding;
    for (int sample = 0; sample < MT_CASE_SAMPLES; sample++) {
        most = mt_max(most, population->of_sample[sample]);
        capacity += population->of_sample[sample];
    }
    trial->capacity.of[mt_layout_space(&trial->blueprint.layout, name, most)] = capacity;
}

/* With few parts, a few elements are enough for each part to sum several. */
static void limit_parts(mt_graph *graph, int64_t most)
{
    for (mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->op->id == MT_OP_MIXER)
            node->attributes.most_blocks = most;
        if (node->op->id == MT_OP_MIXER_GRAD) {
            mt_shape *parts = &graph->tensors[node->out[MT_MIXER_PARTS].id].shape;
            parts->most_elements = mt_min(parts->most_elements, most);
        }
    }
}

mt_status mt_trial_open(mt_trial *trial, const mt_case *spec, mt_dtype activation, const mt_fusion *fusion,
                        mt_error *err)
{
    *trial = (mt_trial){.spec = spec};
    mt_blueprint_start(&trial->blueprint, activation);
    trial->blueprint.fusion = spec->fused ? fusion : NULL;
    trial->capacity.of[MT_SAMPLES] = sample_count(spec) + spec->padding_samples;
    add_space(trial, "rows", &spec->rows);
    add_space(trial, "others", &spec->others);
    mt_scope root = mt_graph_start(&trial->graph, &trial->blueprint, true);
    spec->build(root, spec);
    mt_differentiate(root);
    mt_fuse(root);
    if (spec->most_parts > 0)
        limit_parts(&trial->graph, spec->most_parts);
    /* The back end decides only the workspace, which is no part of the image. */
    MT_TRY(mt_plan_build(&trial->plan, &trial->graph, 1, &trial->capacity, &mt_cpu_backend, 1, err));
    trial->bytes = trial->plan.workspace + MARGIN_BYTES;
    MT_NEW(&trial->heap, trial->image, trial->bytes, err);
    return mt_plan_calls(&trial->plan, 0, &trial->capacity, trial->image, &trial->heap, &trial->list, err);
}

void mt_trial_free(mt_trial *trial)
{
    mt_plan_free(&trial->plan);
    mt_graph_free(&trial->graph);
    mt_blueprint_free(&trial->blueprint);
    mt_heap_free(&trial->heap);
}

bool mt_trial_is_about(const mt_trial *trial, const mt_call *call)
{
    return !trial->spec->fused || mt_is_fused(call->op);
}

bool mt_trial_is_moot(const mt_trial *trial)
{
    for (int n = 0; n < trial->graph.node_count; n++)
        if (mt_is_fused(trial->graph.nodes[n].op->id))
            return false;
    return trial->spec->fused;
}

static int64_t offset_of(const mt_trial *trial, const mt_view *view)
{
    return (const char *)view->data - trial->image;
}

mt_view mt_trial_view_in(const mt_trial *trial, const mt_view *view, char *after)
{
    mt_view moved = *view;
    moved.data = after + offset_of(trial, view);
    return moved;
}

/* The first result that starts at or after `from` and is not empty; or NULL. */
static const mt_view *next_result(const mt_trial *trial, const mt_call *call, int64_t from)
{
    const mt_view *next = NULL;
    for (const mt_view *out = call->out; out < call->out + call->out_count; out++)
        if (mt_values(out) > 0 && offset_of(trial, out) >= from && (!next || out->data < next->data))
            next = out;
    return next;
}

int64_t mt_trial_stray_write(const mt_trial *trial, const mt_call *call, const char *after)
{
    for (int64_t at = 0; at < trial->bytes;) {
        const mt_view *result = next_result(trial, call, at);
        int64_t end = result ? offset_of(trial, result) : trial->bytes;
        if (memcmp(trial->image + at, after + at, (size_t)(end - at)) != 0) {
            while (trial->image[at] == after[at])
                at++;
            return at;
        }
        at = end + (result ? mt_view_bytes(result) : 0);
    }
    return -1;
}

static void retire(mt_trial *trial, const mt_view *views, int count)
{
    for (const mt_view *view = views; view < views + count; view++)
        if (view->last_use)
            mt_poison(trial->image, offset_of(trial, view), mt_view_bytes(view));
}

void mt_trial_advance(mt_trial *trial, const mt_call *call, const char *after)
{
    for (const mt_view *out = call->out; out < call->out + call->out_count; out++)
        memcpy(out->data, after + offset_of(trial, out), (size_t)mt_view_bytes(out));
    retire(trial, call->in, call->in_count);
    retire(trial, call->out, call->out_count);
}
