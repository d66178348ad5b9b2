/* prune.c - drop the nodes that no output depends on.
 *
 * One walk from the last node to the first marks the inputs of each node that writes a marked tensor. A mark
 * is never cleared, so a tensor that several nodes write, such as a cache, keeps all its earlier writers. */
#include "graph/ops.h"

/* Other results than transients and metrics are read under other names, so their writers always stay. */
static bool is_needed(const mt_graph *g, const mt_node *node, const bool *is_read)
{
    for (int i = 0; i < node->out_count; i++) {
        mt_storage storage = g->tensors[node->out[i].id].storage;
        if (is_read[node->out[i].id] || (storage != MT_TRANSIENT && storage != MT_REPORT))
            return true;
    }
    return false;
}

void mt_prune(mt_scope root)
{
    mt_graph *g = root.graph;
    if (g->error.status != MT_OK)
        return;
    bool *is_read = mt_heap_alloc(&g->heap, (size_t)g->tensor_count, sizeof *is_read, &g->error);
    if (!is_read)
        return;
    for (int i = 0; i < g->output_count; i++)
        is_read[g->outputs[i].value.id] = true;
    int first_kept = g->node_count; /* the nodes that stay gather at the array's end */
    for (int n = g->node_count - 1; n >= 0; n--) {
        const mt_node node = g->nodes[n];
        if (!is_needed(g, &node, is_read))
            continue;
        for (int i = 0; i < node.in_count; i++)
            is_read[node.in[i].id] = true;
        g->nodes[--first_kept] = node;
    }
    g->node_count -= first_kept;
    memmove(g->nodes, g->nodes + first_kept, (size_t)g->node_count * sizeof *g->nodes);
}
