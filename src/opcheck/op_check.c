#include "opcheck/op_check.h"

#include "cpu/backend.h"

/* Room for a write past the last tensor to be seen. */
enum { MARGIN_BYTES = 4096 };

/* The number of samples, counted up to the last that has any element. */
static int64_t sample_count(const mt_case *c)
{
    int64_t count = MT_CASE_SAMPLES;
    while (count > 1 && c->rows.of_sample[count - 1] + c->others.of_sample[count - 1] == 0)
        count--;
    return count;
}

static void add_axis(mt_op_check *check, const char *name, const mt_case_elements *elements)
{
    int64_t most = 1;
    int64_t capacity = elements->padding;
    for (int sample = 0; sample < MT_CASE_SAMPLES; sample++) {
        most = mt_max(most, elements->of_sample[sample]);
        capacity += elements->of_sample[sample];
    }
    check->capacity.of[mt_layout_axis(&check->model_spec.layout, name, most)] = capacity;
}

/* With few parts, a few elements are enough for each part to sum several. A GPU's forward kernel has two
 * thread blocks on each multiprocessor, and its backward kernel has one. */
static void limit_parts(mt_graph *graph, int64_t most)
{
    for (mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->op == MT_OP_MIXER)
            node->attributes.multiprocessors = mt_ceil_div(most, 2);
        if (node->op == MT_OP_FLASH_ATTENTION_GRAD) {
            node->attributes.least_parts = most;
            graph->tensors[node->out[MT_FLASH_PARTS].id].shape.least_elements = most;
        }
        if (node->op == MT_OP_MIXER_GRAD) {
            node->attributes.multiprocessors = most;
            mt_shape *parts = &graph->tensors[node->out[MT_MIXER_PARTS].id].shape;
            parts->most_elements = mt_min(parts->most_elements, most);
        }
    }
}

mt_status mt_op_check_open(mt_op_check *check, const mt_case *spec, mt_dtype activation,
                           const mt_fusion *fusion, mt_error *err)
{
    *check = (mt_op_check){.spec = spec};
    mt_model_spec_start(&check->model_spec, activation);
    check->model_spec.fusion = spec->fused ? fusion : NULL;
    check->capacity.of[MT_SAMPLES] = sample_count(spec) + spec->padding_samples;
    add_axis(check, "rows", &spec->rows);
    add_axis(check, "others", &spec->others);
    mt_scope root = mt_graph_start(&check->graph, &check->model_spec, true);
    spec->build(root, spec);
    int number = 2;
    for (const mt_case *other = spec->beside; other; other = other->beside)
        other->build(mt_sub(root, "case%d", number++), other);
    mt_differentiate(root);
    mt_fuse(root);
    if (spec->beside)
        mt_group(root);
    if (spec->defers_sums)
        mt_defer_sums(root);
    if (spec->most_parts > 0)
        limit_parts(&check->graph, spec->most_parts);
    /* The back end decides only the workspace, which is no part of the host copy. */
    MT_TRY(mt_plan_build(&check->plan, &check->graph, 1, &check->capacity, &mt_cpu_backend, 1, err));
    check->bytes = check->plan.workspace + MARGIN_BYTES;
    MT_NEW(&check->heap, check->host_copy, check->bytes, err);
    return mt_plan_calls(&check->plan, 0, &check->capacity, check->host_copy, &check->heap, &check->list,
                         err);
}

void mt_op_check_free(mt_op_check *check)
{
    mt_plan_free(&check->plan);
    mt_graph_free(&check->graph);
    mt_model_spec_free(&check->model_spec);
    mt_heap_free(&check->heap);
}

bool mt_op_check_covers(const mt_op_check *check, const mt_call *call)
{
    return !check->spec->fused || mt_ops[call->op].is_fused || call->next;
}

bool mt_op_check_is_empty(const mt_op_check *check)
{
    for (int n = 0; n < check->graph.node_count; n++)
        if (mt_ops[check->graph.nodes[n].op].is_fused || check->graph.nodes[n].joins_previous)
            return false;
    return check->spec->fused;
}

static int64_t offset_of(const mt_op_check *check, const mt_view *view)
{
    return (const char *)view->data - check->host_copy;
}

mt_view mt_op_check_view_in(const mt_op_check *check, const mt_view *view, char *after)
{
    mt_view moved = *view;
    moved.data = after + offset_of(check, view);
    return moved;
}

/* The first result of a group that starts at or after `from` and is not empty; or NULL. */
static const mt_view *next_result(const mt_op_check *check, const mt_call *call, int64_t from)
{
    const mt_view *next = NULL;
    for (; call; call = call->next)
        for (const mt_view *out = call->out; out < call->out + call->out_count; out++)
            if (mt_values(out) > 0 && offset_of(check, out) >= from && (!next || out->data < next->data))
                next = out;
    return next;
}

int64_t mt_op_check_stray_write(const mt_op_check *check, const mt_call *call, const char *after)
{
    for (int64_t at = 0; at < check->bytes;) {
        const mt_view *result = next_result(check, call, at);
        int64_t end = result ? offset_of(check, result) : check->bytes;
        if (memcmp(check->host_copy + at, after + at, (size_t)(end - at)) != 0) {
            while (check->host_copy[at] == after[at])
                at++;
            return at;
        }
        at = end + (result ? mt_view_bytes(result) : 0);
    }
    return -1;
}

static void retire(mt_op_check *check, const mt_view *views, int count)
{
    for (const mt_view *view = views; view < views + count; view++)
        if (view->last_use)
            mt_poison(check->host_copy, offset_of(check, view), mt_view_bytes(view));
}

void mt_op_check_advance(mt_op_check *check, const mt_call *call, const char *after)
{
    for (; call; call = call->next) {
        for (const mt_view *out = call->out; out < call->out + call->out_count; out++)
            memcpy(out->data, after + offset_of(check, out), (size_t)mt_view_bytes(out));
        retire(check, call->in, call->in_count);
        retire(check, call->out, call->out_count);
    }
}
