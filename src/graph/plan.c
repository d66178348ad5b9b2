#include "graph/plan.h"

#include "graph/shares.h"

enum { SHARD_MULTIPLE = MT_ALIGNMENT / sizeof(float) };

static int64_t offset_of(const mt_plan *plan, int program, const mt_counts *capacity, mt_value value)
{
    const mt_tensor *tensor = &plan->graphs[program]->tensors[value.id];
    int64_t within = tensor->at * mt_dtype_bytes(tensor->type);
    int64_t inputs[MT_MAX_INPUTS];
    /* A frozen parameter is its own average. */
    bool uses_ema = tensor->storage == MT_WEIGHTS && plan->graphs[program]->ema &&
                    tensor->at < plan->model_spec->trained_values;
    switch (uses_ema ? MT_EMA : tensor->storage) {
    case MT_TRANSIENT:
        return plan->transients + plan->placements[program][value.id].offset;
    case MT_BATCH:
        mt_layout_place(&plan->model_spec->layout, capacity, inputs);
        return plan->batch + inputs[tensor->at];
    case MT_CONTROL:
        return plan->batch + within;
    case MT_WEIGHTS:
        return (tensor->type == MT_F32 ? plan->weights : plan->half_weights) + within;
    case MT_GRADIENTS:
        return plan->gradients + within;
    case MT_FIRST_MOMENTS:
        return plan->first_moments + within;
    case MT_SECOND_MOMENTS:
        return plan->second_moments + within;
    case MT_EMA:
        return (tensor->type == MT_F32 ? plan->ema : plan->half_ema) + within;
    case MT_TABLES:
        return plan->tables + within;
    case MT_REPORT:
        break;
    }
    return plan->report + within;
}

mt_view mt_plan_view(const mt_plan *plan, int program, const mt_counts *capacity, char *arena, mt_value value)
{
    const mt_tensor *tensor = &plan->graphs[program]->tensors[value.id];
    return (mt_view){.data = arena ? arena + offset_of(plan, program, capacity, value) : NULL,
                     .elements = mt_shape_elements(tensor->shape, capacity),
                     .tokens = tensor->shape.tokens,
                     .cols = tensor->shape.cols,
                     .type = tensor->type};
}

/* Whether a node must run in this bucket: if a result other than scratch has any values. A parameter's
 * gradient counts only if the node's first input, whose rows it sums, has any rows. */
static bool has_work(const mt_graph *graph, const mt_node *node, const mt_counts *capacity)
{
    mt_shape input = graph->tensors[node->in[0].id].shape;
    for (int i = 0; i < node->out_count - mt_ops[node->op].ends_in_scratch; i++) {
        const mt_tensor *result = &graph->tensors[node->out[i].id];
        if (result->storage == MT_GRADIENTS ? mt_shape_elements(input, capacity) * input.tokens > 0
                                            : mt_shape_values(result->shape, capacity) > 0)
            return true;
    }
    return false;
}

/* What stays the same while the calls of one bucket are listed. */
typedef struct listing {
    const mt_plan *plan;
    int program;
    const mt_counts *capacity;
    char *arena;
    mt_view *spare_views;
    mt_call *spare_members; /* for the calls that follow the first of a group */
} listing;

/* `last` is the last node of this one's group. Returns the call's results. */
static mt_view *fill_call(listing *l, const mt_node *node, int last, mt_call *call)
{
    mt_view *views = l->spare_views;
    *call = (mt_call){node->op,       node->name,     node->attributes, views, views + node->in_count,
                      node->in_count, node->out_count};
    call->op_name = node->op_name ? node->op_name : mt_ops[node->op].name;
    for (int i = 0; i < node->in_count + node->out_count; i++) {
        mt_value value = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
        views[i] = mt_plan_view(l->plan, l->program, l->capacity, l->arena, value);
        views[i].last_use = l->plan->placements[l->program][value.id].last_node == last;
    }
    l->spare_views += node->in_count + node->out_count;
    return views + node->in_count;
}

/* A GPU's backward kernel has one thread block, and so one part, on each multiprocessor of its share. */
static void share_among_mixers(mt_call *const *members, mt_view *const *results, int count)
{
    int64_t shares[MT_MAX_GROUP];
    mt_share_multiprocessors(members[0], shares);
    for (int m = 0; m < count; m++) {
        members[m]->attributes.multiprocessors = shares[m];
        if (members[m]->op == MT_OP_MIXER_GRAD)
            results[m][MT_MIXER_PARTS].elements = mt_min(results[m][MT_MIXER_PARTS].elements, shares[m]);
    }
}

/* Append the group of nodes `first` to `last`, unless none of them has work. */
static void list_group(listing *l, int first, int last, mt_call_list *out)
{
    const mt_graph *graph = l->plan->graphs[l->program];
    mt_call *members[MT_MAX_GROUPED_SUMS];
    mt_view *results[MT_MAX_GROUPED_SUMS];
    int count = 0;
    for (const mt_node *node = &graph->nodes[first]; node <= &graph->nodes[last]; node++) {
        if (!has_work(graph, node, l->capacity))
            continue;
        mt_call *call = count == 0 ? &out->calls[out->count++] : l->spare_members++;
        results[count] = fill_call(l, node, last, call);
        if (count > 0)
            members[count - 1]->next = call;
        members[count++] = call;
        out->flops += node->flops ? node->flops(call) : 0;
    }
    if (count == 0)
        return;
    if (members[0]->attributes.tile_items > 0)
        share_among_mixers(members, results, count);
    const mt_node *leader = &graph->nodes[first];
    mt_traffic_add(&out->traffic, members[0],
                   leader->op == MT_OP_LINEAR ? offset_of(l->plan, l->program, l->capacity, leader->in[2])
                                              : 0);
}

void mt_plan_relist(const mt_plan *plan, int program, const mt_counts *capacity, char *arena,
                    mt_call_list *list)
{
    const mt_graph *graph = plan->graphs[program];
    listing l = {plan, program, capacity, .spare_views = list->views, .spare_members = list->members};
    l.arena = arena;
    *list = (mt_call_list){list->calls, .members = list->members, .views = list->views};
    for (int first = 0, last = 0; first < graph->node_count; first = last + 1) {
        last = mt_last_of_group(graph, first);
        list_group(&l, first, last, list);
    }
}

mt_status mt_plan_calls(const mt_plan *plan, int program, const mt_counts *capacity, char *arena,
                        mt_heap *heap, mt_call_list *out, mt_error *err)
{
    const mt_graph *graph = plan->graphs[program];
    int64_t views = 0;
    int members = 0;
    for (const mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        views += node->in_count + node->out_count;
        members += node->joins_previous;
    }
    *out = (mt_call_list){0};
    MT_NEW(heap, out->calls, graph->node_count - members, err);
    MT_NEW(heap, out->members, members, err);
    MT_NEW(heap, out->views, views, err);
    mt_plan_relist(plan, program, capacity, arena, out);
    return MT_OK;
}

static bool any_program_uses(const mt_plan *plan, mt_storage storage)
{
    for (int p = 0; p < plan->program_count; p++)
        for (int t = 1; t < plan->graphs[p]->tensor_count; t++)
            if (plan->graphs[p]->tensors[t].storage == storage)
                return true;
    return false;
}

static int64_t append_region(mt_plan *plan, int64_t bytes)
{
    int64_t start = plan->bytes;
    plan->bytes += mt_round_up(bytes, MT_ALIGNMENT);
    return start;
}

static mt_status largest_workspace(const mt_plan *plan, const mt_counts *largest, const mt_backend *backend,
                                   int threads, int64_t *bytes, mt_error *err)
{
    mt_heap heap = {0};
    mt_status status = MT_OK;
    for (int p = 0; p < plan->program_count && status == MT_OK; p++) {
        mt_call_list list;
        status = mt_plan_calls(plan, p, largest, NULL, &heap, &list, err);
        for (int i = 0; status == MT_OK && i < list.count; i++)
            *bytes = mt_max(*bytes, backend->workspace_bytes(&list.calls[i], threads));
    }
    mt_heap_free(&heap);
    return status;
}

/* Whether `node`, a Linear layer, is the first of its graph to read its weight. */
static bool is_first_reader(const mt_graph *graph, const mt_node *node)
{
    const mt_tensor *weight = &graph->tensors[node->in[1].id];
    for (const mt_node *earlier = graph->nodes; earlier < node; earlier++) {
        const mt_tensor *other = &graph->tensors[earlier->in[1].id];
        if (earlier->op == MT_OP_LINEAR && other->at == weight->at &&
            other->shape.tokens == weight->shape.tokens)
            return false;
    }
    return true;
}

/* Training uses a layout once before the next update outdates it, so only other jobs keep any. */
static int64_t kept_bytes(const mt_plan *plan, const mt_backend *backend)
{
    int64_t bytes = 0;
    if (!backend->kept_bytes || any_program_uses(plan, MT_GRADIENTS))
        return 0;
    for (int p = 0; p < plan->program_count; p++) {
        const mt_graph *graph = plan->graphs[p];
        for (const mt_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
            mt_shape weight = graph->tensors[node->in[1].id].shape;
            if (node->op == MT_OP_LINEAR && is_first_reader(graph, node))
                bytes += backend->kept_bytes(weight.tokens, weight.cols);
        }
    }
    return mt_round_up(bytes, MT_ALIGNMENT);
}

mt_status mt_plan_build(mt_plan *plan, const mt_graph *graphs, int count, const mt_counts *largest,
                        const mt_backend *backend, int threads, mt_error *err)
{
    const mt_model_spec *model_spec = graphs[0].model_spec;
    *plan = (mt_plan){.model_spec = model_spec, .program_count = count};
    int64_t transient_bytes = 0;
    int64_t discarded_values = 0;
    int64_t ranks = 0;
    for (int p = 0; p < count; p++) {
        int64_t bytes = 0;
        plan->graphs[p] = &graphs[p];
        MT_TRY(mt_graph_check(&graphs[p], err));
        MT_NEW(&plan->heap, plan->placements[p], graphs[p].tensor_count, err);
        MT_TRY(mt_arena_place(&graphs[p], largest, plan->placements[p], &bytes, err));
        transient_bytes = mt_max(transient_bytes, bytes);
        discarded_values = mt_max(discarded_values, graphs[p].discarded_values);
        ranks = mt_max(ranks, graphs[p].exchanging_ranks);
    }
    /* The exchange pads the gradients to equal shards, and receives as many among the transients. */
    if (ranks > 0)
        plan->shard_values = mt_round_up(mt_ceil_div(model_spec->trained_values, ranks), SHARD_MULTIPLE);
    discarded_values = mt_max(discarded_values, ranks * plan->shard_values - model_spec->trained_values);
    transient_bytes = mt_max(transient_bytes, ranks * plan->shard_values * mt_dtype_bytes(MT_F32));
    int64_t workspace_bytes = 0;
    MT_TRY(largest_workspace(plan, largest, backend, threads, &workspace_bytes, err));

    int64_t flat = model_spec->parameter_values * mt_dtype_bytes(MT_F32);
    int64_t trained = model_spec->trained_values * mt_dtype_bytes(MT_F32);
    int64_t discarded = discarded_values * mt_dtype_bytes(MT_F32);
    int64_t inputs[MT_MAX_INPUTS];
    plan->weights = append_region(plan, flat);
    plan->half_weights = append_region(plan, model_spec->activation == MT_BF16 ? flat / 2 : 0);
    plan->tables = append_region(plan, model_spec->table_values * mt_dtype_bytes(MT_F32));
    plan->gradients = append_region(plan, any_program_uses(plan, MT_GRADIENTS) ? trained + discarded : 0);
    plan->first_moments = append_region(plan, any_program_uses(plan, MT_FIRST_MOMENTS) ? trained : 0);
    plan->second_moments = append_region(plan, any_program_uses(plan, MT_SECOND_MOMENTS) ? trained : 0);
    int64_t ema = any_program_uses(plan, MT_EMA) ? trained : 0;
    plan->ema = append_region(plan, ema);
    plan->report = append_region(plan, sizeof(mt_report));
    plan->batch = append_region(plan, mt_layout_place(&model_spec->layout, largest, inputs));
    plan->incoming = append_region(plan, backend->overlaps_copies ? plan->bytes - plan->batch : 0);
    plan->half_ema = append_region(plan, model_spec->activation == MT_BF16 ? ema / 2 : 0);
    plan->transients = append_region(plan, transient_bytes);
    plan->kept_bytes = kept_bytes(plan, backend);
    plan->workspace = append_region(plan, plan->kept_bytes + workspace_bytes);
    return MT_OK;
}

void mt_plan_free(mt_plan *plan)
{
    mt_heap_free(&plan->heap);
}

bool mt_plan_has_ema(const mt_plan *plan)
{
    return plan->report > plan->ema;
}

int64_t mt_plan_most_rows(const mt_plan *plan, const mt_counts *capacity)
{
    int64_t most = 0;
    for (int p = 0; p < plan->program_count; p++) {
        for (int t = 1; t < plan->graphs[p]->tensor_count; t++) {
            mt_shape shape = plan->graphs[p]->tensors[t].shape;
            most = mt_max(most, mt_shape_elements(shape, capacity) * shape.tokens);
        }
    }
    return most;
}
