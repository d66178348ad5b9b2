#include "graph/graph.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_PARTS = 256, MOST_PART_VALUES = 1 << 20 };

static bool failed(const mt_graph *graph)
{
    return graph->error.status != MT_OK;
}

/* Returns `items`, or a larger copy if it is full; NULL once the graph has failed. */
static void *with_room(mt_graph *graph, void *items, int count, int *room, size_t item_bytes)
{
    if (failed(graph))
        return NULL;
    if (count < *room)
        return items;
    *room = 2 * count + 256;
    void *larger = mt_heap_alloc(&graph->heap, (size_t)*room, item_bytes, &graph->error);
    return larger && items ? memcpy(larger, items, (size_t)count * item_bytes) : larger;
}

mt_scope mt_graph_start(mt_graph *graph, mt_model_spec *model_spec, bool training)
{
    *graph = (mt_graph){.model_spec = model_spec, .training = training, .norm_epsilon = 1e-5F};
    mt_scope root = {graph, ""};
    mt_add_tensor(root, (mt_tensor){.shape = {MT_NO_AXIS, 0, 0}});
    mt_require(root, !model_spec->layout.overfull,
               "a batch may have %d ragged axes, %d inputs and %d counters", MT_MAX_AXES, MT_MAX_INPUTS,
               MT_MAX_COUNTERS);
    return root;
}

void mt_graph_free(mt_graph *graph)
{
    mt_heap_free(&graph->heap);
}

mt_status mt_graph_check(const mt_graph *graph, mt_error *err)
{
    if (failed(graph))
        *err = graph->error;
    return graph->error.status;
}

bool mt_require(mt_scope s, bool holds, const char *format, ...)
{
    if (!holds && !failed(s.graph)) {
        char text[256];
        va_list args;
        va_start(args, format);
        vsnprintf(text, sizeof text, format, args);
        va_end(args);
        mt_error_set(&s.graph->error, MT_INTERNAL, "model graph at '%s': %s", s.name, text);
    }
    return !failed(s.graph);
}

bool mt_require_alike(mt_scope s, mt_value a, mt_value b)
{
    mt_tensor x = mt_tensor_of(s, a);
    mt_tensor y = mt_tensor_of(s, b);
    bool alike = x.shape.axis == y.shape.axis && x.shape.tokens == y.shape.tokens &&
                 x.shape.cols == y.shape.cols && x.type == y.type;
    return mt_require(s, alike,
                      "operands differ: [axis %d, %lld, %lld] of type %d, [axis %d, %lld, %lld] of type %d",
                      x.shape.axis, (long long)x.shape.tokens, (long long)x.shape.cols, x.type, y.shape.axis,
                      (long long)y.shape.tokens, (long long)y.shape.cols, y.type);
}

bool mt_are_ranges_of(mt_scope s, mt_value ranges, int axis)
{
    mt_tensor t = mt_tensor_of(s, ranges);
    const mt_input *inputs = s.graph->model_spec->layout.inputs;
    return t.storage == MT_BATCH && inputs[t.at].role == MT_ROLE_RANGE && inputs[t.at].refers_to == axis;
}

mt_scope mt_sub(mt_scope s, const char *format, ...)
{
    if (failed(s.graph))
        return s;
    char part[128];
    va_list args;
    va_start(args, format);
    vsnprintf(part, sizeof part, format, args);
    va_end(args);
    const char *name =
        mt_heap_format(&s.graph->heap, &s.graph->error, "%s%s%s", s.name, *s.name ? "." : "", part);
    return (mt_scope){s.graph, name ? name : s.name};
}

mt_tensor mt_tensor_of(mt_scope s, mt_value value)
{
    return value.id ? s.graph->tensors[value.id] : (mt_tensor){.shape = {MT_NO_AXIS, 0, 0}};
}

mt_shape mt_shape_of(mt_scope s, mt_value value)
{
    return mt_tensor_of(s, value).shape;
}

mt_value mt_add_tensor(mt_scope s, mt_tensor tensor)
{
    mt_graph *g = s.graph;
    mt_tensor *tensors = with_room(g, g->tensors, g->tensor_count, &g->tensor_room, sizeof tensor);
    if (!tensors)
        return MT_NONE;
    g->tensors = tensors;
    tensors[g->tensor_count] = tensor;
    return (mt_value){g->tensor_count++};
}

mt_value mt_transient(mt_scope s, mt_dtype type, mt_shape shape)
{
    return mt_add_tensor(s, (mt_tensor){.storage = MT_TRANSIENT, .type = type, .shape = shape});
}

mt_value mt_transient_like(mt_scope s, mt_value value)
{
    mt_tensor like = mt_tensor_of(s, value);
    return mt_transient(s, like.type, like.shape);
}

mt_value mt_absent(mt_scope s)
{
    return mt_transient(s, MT_F32, (mt_shape){MT_NO_AXIS, 0, 0});
}

bool mt_is_absent(mt_scope s, mt_value value)
{
    return mt_shape_of(s, value).cols == 0;
}

mt_value mt_parts(mt_scope s, int64_t width)
{
    int64_t parts = mt_max(1, mt_min(MOST_PARTS, MOST_PART_VALUES / mt_max(width, 1)));
    return mt_transient(s, MT_F32, (mt_shape){MT_NO_AXIS, parts, width});
}

static bool overlap(mt_scope s, mt_value a, mt_value b)
{
    mt_tensor x = mt_tensor_of(s, a);
    mt_tensor y = mt_tensor_of(s, b);
    if (x.storage == MT_TRANSIENT || x.storage != y.storage)
        return a.id == b.id;
    return x.at < y.at + y.shape.tokens * y.shape.cols && y.at < x.at + x.shape.tokens * x.shape.cols;
}

bool mt_results_overlap(mt_scope s, const mt_node *a, const mt_node *b)
{
    for (int i = 0; i < a->out_count; i++)
        for (int j = 0; j < b->out_count; j++)
            if (overlap(s, a->out[i], b->out[j]))
                return true;
    return false;
}

int mt_last_of_group(const mt_graph *graph, int node)
{
    while (node + 1 < graph->node_count && graph->nodes[node + 1].joins_previous)
        node++;
    return node;
}

mt_value mt_emit(mt_scope s, mt_node node)
{
    mt_graph *g = s.graph;
    mt_node *nodes = with_room(g, g->nodes, g->node_count, &g->node_room, sizeof node);
    if (!nodes)
        return MT_NONE;
    bool needs_gradient = mt_any_input_needs_gradient(s, &node);
    for (node.in_count = 0; node.in_count < MT_MAX_OPERANDS && node.in[node.in_count].id;)
        node.in_count++;
    for (node.out_count = 0; node.out_count < MT_MAX_RESULTS && node.out[node.out_count].id;)
        node.out_count++;
    node.name = s.name;
    g->tensors[node.out[0].id].needs_gradient = needs_gradient && g->tensors[node.out[0].id].type != MT_I32;
    g->nodes = nodes;
    nodes[g->node_count++] = node;
    return node.out[0];
}

mt_value mt_emit_grad(mt_scope s, const mt_node *forward, mt_node grad)
{
    grad.attributes = forward->attributes;
    grad.out[0] = mt_transient_like(s, forward->in[0]);
    return mt_emit(s, grad);
}

mt_value mt_batch_input(mt_scope s, int input)
{
    const mt_input *declared = &s.graph->model_spec->layout.inputs[input];
    return mt_add_tensor(s, (mt_tensor){MT_BATCH, declared->type, declared->shape, input, false});
}

mt_value mt_identity_of(mt_scope s, int axis)
{
    if (!mt_require(s, axis != MT_NO_AXIS, "only a batch's elements have an identity"))
        return MT_NONE;
    return mt_batch_input(s, s.graph->model_spec->layout.axes[axis].identity);
}

mt_value mt_control_record(mt_scope s)
{
    mt_shape words = {MT_NO_AXIS, 1, sizeof(mt_control) / sizeof(int32_t)};
    return mt_add_tensor(s, (mt_tensor){MT_CONTROL, MT_I32, words, 0, false});
}

mt_value mt_parameter_value(mt_scope s, mt_dims dims, int64_t stride, mt_init init)
{
    int64_t cols = dims.size[dims.rank - 1];
    stride = stride ? stride : cols;
    if (!mt_require(s, cols > 0 && stride >= cols, "a row of %lld cannot be stored in %lld", (long long)cols,
                    (long long)stride))
        return MT_NONE;
    mt_parameter wanted = {.name = s.name,
                           .dims = dims,
                           .rows = mt_dims_count(&dims) / cols,
                           .cols = cols,
                           .stride = stride,
                           .init = init};
    const mt_parameter *p = NULL;
    if (mt_model_spec_parameter(s.graph->model_spec, &wanted, &p, &s.graph->error) != MT_OK)
        return MT_NONE;
    mt_shape shape = {MT_NO_AXIS, p->rows, stride};
    return mt_add_tensor(s, (mt_tensor){MT_WEIGHTS, MT_F32, shape, p->offset, !mt_is_frozen(p)});
}

mt_value mt_parameter_part(mt_scope s, mt_value parameter, int64_t first, int64_t tokens, int64_t cols)
{
    mt_tensor part = mt_tensor_of(s, parameter);
    mt_require(s, first >= 0 && first + tokens * cols <= part.shape.tokens * part.shape.cols,
               "a part exceeds its parameter");
    part.at += first;
    part.shape = (mt_shape){MT_NO_AXIS, tokens, cols};
    return mt_add_tensor(s, part);
}

static mt_value view_of_parameter(mt_scope s, mt_value parameter, mt_storage storage, mt_dtype type)
{
    mt_tensor view = mt_tensor_of(s, parameter);
    mt_require(s, view.storage == MT_WEIGHTS, "a parameter was expected");
    view.storage = storage;
    view.type = type;
    return mt_add_tensor(s, view);
}

mt_value mt_parameter_as(mt_scope s, mt_value parameter, mt_dtype type)
{
    return view_of_parameter(s, parameter, MT_WEIGHTS, type);
}

mt_value mt_gradient_of(mt_scope s, mt_value parameter)
{
    if (mt_needs_gradient(s, parameter))
        return view_of_parameter(s, parameter, MT_GRADIENTS, MT_F32);
    mt_shape shape = mt_shape_of(s, parameter);
    int64_t at = s.graph->model_spec->trained_values + s.graph->discarded_values;
    s.graph->discarded_values += mt_round_up(shape.tokens * shape.cols, MT_ALIGNMENT / sizeof(float));
    return mt_add_tensor(s, (mt_tensor){MT_GRADIENTS, MT_F32, shape, at, false});
}

bool mt_is_discarded(mt_scope s, mt_value value)
{
    mt_tensor t = mt_tensor_of(s, value);
    return t.storage == MT_GRADIENTS && t.at >= s.graph->model_spec->trained_values;
}

bool mt_needs_gradient(mt_scope s, mt_value value)
{
    return mt_tensor_of(s, value).needs_gradient;
}

bool mt_any_input_needs_gradient(mt_scope s, const mt_node *node)
{
    for (int i = 0; i < MT_MAX_OPERANDS && node->in[i].id; i++)
        if (mt_needs_gradient(s, node->in[i]))
            return true;
    return false;
}

mt_value mt_table_value(mt_scope s, const char *name, int64_t tokens, int64_t cols, float **fill)
{
    mt_graph *g = s.graph;
    mt_table *table = NULL;
    bool is_new = false;
    *fill = NULL;
    if (failed(g) ||
        mt_model_spec_table(g->model_spec, name, tokens * cols, &table, &is_new, &g->error) != MT_OK)
        return MT_NONE;
    *fill = is_new ? table->values : NULL;
    return mt_add_tensor(s, (mt_tensor){MT_TABLES, MT_F32, {MT_NO_AXIS, tokens, cols}, table->offset, false});
}

static void add_port(mt_scope s, mt_port *ports, int *count, mt_port port)
{
    mt_tensor t = mt_tensor_of(s, port.value);
    if (mt_require(s, *count < MT_MAX_PORTS, "more than %d outputs or probe inputs", MT_MAX_PORTS) &&
        mt_require(s, t.type == MT_F32, "%s must be fp32", port.name) &&
        mt_require(s, mt_dims_count(&port.item) == t.shape.tokens * t.shape.cols,
                   "%s has another size in files", port.name))
        ports[(*count)++] = port;
}

void mt_mark_output_as(mt_scope s, const char *name, mt_value value, int64_t slots, mt_dims item)
{
    add_port(s, s.graph->outputs, &s.graph->output_count, (mt_port){name, value, slots, item});
}

void mt_mark_output(mt_scope s, const char *name, mt_value value, int64_t slots)
{
    mt_shape shape = mt_shape_of(s, value);
    mt_mark_output_as(s, name, value, slots,
                      shape.tokens == 1 ? (mt_dims){1, {shape.cols}}
                                        : (mt_dims){2, {shape.tokens, shape.cols}});
}

mt_value mt_probe_input(mt_scope s, const char *name, int input, int64_t slots, mt_dims item)
{
    mt_value value = mt_batch_input(s, input);
    add_port(s, s.graph->probe_inputs, &s.graph->probe_input_count, (mt_port){name, value, slots, item});
    return value;
}
