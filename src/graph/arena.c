#include "graph/arena.h"

#include <stdlib.h>

/* Extend the lifetime of a transient to `node`, and set its size. */
static void touch(const mt_graph *graph, const mt_counts *capacity, mt_placement *placements, mt_value value,
                  int node)
{
    const mt_tensor *tensor = &graph->tensors[value.id];
    mt_placement *p = &placements[value.id];
    if (tensor->storage != MT_TRANSIENT)
        return;
    if (p->last_node < 0)
        p->first_node = node;
    p->last_node = node;
    p->bytes =
        mt_round_up(mt_shape_values(tensor->shape, capacity) * mt_dtype_bytes(tensor->type), MT_ALIGNMENT);
}

static void find_lifetimes(const mt_graph *graph, const mt_counts *capacity, mt_placement *placements)
{
    for (int t = 0; t < graph->tensor_count; t++)
        placements[t] = (mt_placement){.last_node = -1};
    for (int n = 0; n < graph->node_count; n++) {
        const mt_node *node = &graph->nodes[n];
        for (int i = 0; i < node->in_count; i++)
            touch(graph, capacity, placements, node->in[i], n);
        for (int i = 0; i < node->out_count; i++)
            touch(graph, capacity, placements, node->out[i], n);
    }
    for (int i = 0; i < graph->output_count; i++)
        touch(graph, capacity, placements, graph->outputs[i].value, graph->node_count);
}

static int larger_first(const void *left, const void *right)
{
    const mt_placement *a = *(mt_placement *const *)left;
    const mt_placement *b = *(mt_placement *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

/* Give `next` the lowest offset that is free for its whole life, and insert it into placed[0 .. count),
 * which is sorted by offset. */
static void place(mt_placement **placed, int count, mt_placement *next)
{
    next->offset = 0;
    for (int i = 0; i < count && placed[i]->offset < next->offset + next->bytes; i++)
        if (placed[i]->first_node <= next->last_node && next->first_node <= placed[i]->last_node)
            next->offset = mt_max(next->offset, placed[i]->offset + placed[i]->bytes);
    for (; count > 0 && placed[count - 1]->offset > next->offset; count--)
        placed[count] = placed[count - 1];
    placed[count] = next;
}

mt_status mt_arena_place(const mt_graph *graph, const mt_counts *capacity, mt_placement *placements,
                         int64_t *total_bytes, mt_error *err)
{
    mt_heap heap = {0};
    mt_placement **order;
    MT_NEW(&heap, order, graph->tensor_count, err);
    find_lifetimes(graph, capacity, placements);
    int count = 0;
    for (int t = 0; t < graph->tensor_count; t++)
        if (placements[t].bytes > 0)
            order[count++] = &placements[t];
    qsort(order, (size_t)count, sizeof(mt_placement *), larger_first);
    *total_bytes = 0;
    for (int i = 0; i < count; i++) {
        mt_placement *next = order[i];
        place(order, i, next);
        *total_bytes = mt_max(*total_bytes, next->offset + next->bytes);
    }
    mt_heap_free(&heap);
    return MT_OK;
}
