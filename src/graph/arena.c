#include "graph/arena.h"

#include "graph/occupancy.h"

#include <stdlib.h>

/* Extend the lifetime of a transient over the nodes of one group, and set its size. */
static void touch(const mt_graph *graph, const mt_counts *capacity, mt_placement *placements, mt_value value,
                  int first, int last)
{
    const mt_tensor *tensor = &graph->tensors[value.id];
    mt_placement *p = &placements[value.id];
    if (tensor->storage != MT_TRANSIENT)
        return;
    if (p->last_node < 0)
        p->first_node = first;
    p->last_node = last;
    p->bytes =
        mt_round_up(mt_shape_values(tensor->shape, capacity) * mt_dtype_bytes(tensor->type), MT_ALIGNMENT);
}

static void find_lifetimes(const mt_graph *graph, const mt_counts *capacity, mt_placement *placements)
{
    for (int t = 0; t < graph->tensor_count; t++)
        placements[t] = (mt_placement){.last_node = -1};
    for (int n = 0, first = 0, last = -1; n < graph->node_count; n++) {
        const mt_node *node = &graph->nodes[n];
        if (n > last) {
            first = n;
            last = mt_last_of_group(graph, n);
        }
        for (int i = 0; i < node->in_count; i++)
            touch(graph, capacity, placements, node->in[i], first, last);
        for (int i = 0; i < node->out_count; i++)
            touch(graph, capacity, placements, node->out[i], first, last);
    }
    for (int i = 0; i < graph->output_count; i++)
        touch(graph, capacity, placements, graph->outputs[i].value, graph->node_count, graph->node_count);
}

static int larger_first(const void *left, const void *right)
{
    const mt_placement *a = *(mt_placement *const *)left;
    const mt_placement *b = *(mt_placement *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

static mt_status place_all(const mt_graph *graph, mt_placement *placements, mt_heap *heap,
                           int64_t *total_bytes, mt_error *err)
{
    mt_placement **order;
    mt_occupancy *occupancy = NULL;
    MT_NEW(heap, order, graph->tensor_count, err);
    MT_TRY(mt_occupancy_create(&occupancy, graph->node_count + 1, heap, err));
    int count = 0;
    for (int t = 0; t < graph->tensor_count; t++)
        if (placements[t].bytes > 0)
            order[count++] = &placements[t];
    qsort(order, (size_t)count, sizeof(mt_placement *), larger_first);
    *total_bytes = 0;
    for (int i = 0; i < count; i++) {
        mt_placement *p = order[i];
        MT_TRY(mt_occupancy_take(occupancy, p->first_node, p->last_node, p->bytes, &p->offset, err));
        *total_bytes = mt_max(*total_bytes, p->offset + p->bytes);
    }
    return MT_OK;
}

mt_status mt_arena_place(const mt_graph *graph, const mt_counts *capacity, mt_placement *placements,
                         int64_t *total_bytes, mt_error *err)
{
    mt_heap heap = {0};
    find_lifetimes(graph, capacity, placements);
    mt_status status = place_all(graph, placements, &heap, total_bytes, err);
    mt_heap_free(&heap);
    return status;
}

static mt_status find_peak(const mt_graph *graph, const mt_counts *capacity, mt_heap *heap, int64_t *peak,
                           mt_error *err)
{
    mt_placement *placements;
    int64_t *changes; /* of the bytes alive, at each node */
    MT_NEW(heap, placements, graph->tensor_count, err);
    MT_NEW(heap, changes, graph->node_count + 2, err);
    find_lifetimes(graph, capacity, placements);
    for (const mt_placement *p = placements; p < placements + graph->tensor_count; p++) {
        changes[p->first_node] += p->bytes;
        changes[p->last_node + 1] -= p->bytes;
    }
    *peak = 0;
    for (int64_t n = 0, alive = 0; n <= graph->node_count; n++) {
        alive += changes[n];
        *peak = mt_max(*peak, alive);
    }
    return MT_OK;
}

mt_status mt_arena_least_bytes(const mt_graph *graph, const mt_counts *capacity, int64_t *bytes,
                               mt_error *err)
{
    mt_heap heap = {0};
    mt_status status = find_peak(graph, capacity, &heap, bytes, err);
    mt_heap_free(&heap);
    return status;
}
