#include "graph/strands.h"

/* Nodes that are earlier than the current one, as their index plus 1; 0 if there is none. */
typedef struct tensor_history {
    int last_writer, last_reader;
} tensor_history;

typedef struct search {
    const mt_graph *graph;
    tensor_history *tensors;
    int *parents; /* a union-find forest of nodes, in which a root is its strand's first node */
    int region;   /* the current region's first node */
} search;

static int root_of(int *parents, int node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

/* The axis of the node's first result or, if it sums over its rows, of its first input. */
static int axis_of(const mt_graph *graph, const mt_node *node)
{
    int axis = graph->tensors[node->out[0].id].shape.axis;
    return axis != MT_NO_AXIS ? axis : graph->tensors[node->in[0].id].shape.axis;
}

static mt_value operand(const mt_node *node, int index)
{
    return index < node->in_count ? node->in[index] : node->out[index - node->in_count];
}

/* The node of this region that last wrote `value`, or -1. */
static int writer_of(const search *s, mt_value value)
{
    int writer = s->tensors[value.id].last_writer - 1;
    return writer >= s->region ? writer : -1;
}

/* Whether no node may move past this one: it reads all strands' gradients, or writes weights that they read.
 */
static bool is_barrier(const mt_graph *graph, const mt_node *node)
{
    mt_storage storage = graph->tensors[node->out[0].id].storage;
    return mt_ops[node->op].awaits_apply ||
           (storage != MT_TRANSIENT && storage != MT_GRADIENTS && storage != MT_REPORT);
}

static bool starts_region(const search *s, const mt_node *node)
{
    const mt_graph *graph = s->graph;
    if (node == graph->nodes || is_barrier(graph, node) || is_barrier(graph, node - 1))
        return true;
    for (int i = 0; i < node->in_count + node->out_count; i++) {
        mt_value value = operand(node, i);
        int writer = writer_of(s, value);
        if (writer >= 0 && axis_of(graph, &graph->nodes[writer]) != axis_of(graph, node))
            return true;
        /* Readers of a tensor from an earlier region may be in any strands, so none may overwrite it. */
        if (writer < 0 && i >= node->in_count && s->tensors[value.id].last_reader > s->region)
            return true;
    }
    return false;
}

static void connect(search *s, int n)
{
    const mt_node *node = &s->graph->nodes[n];
    s->parents[n] = n;
    for (int i = 0; i < node->in_count + node->out_count; i++) {
        mt_value value = operand(node, i);
        if (s->graph->tensors[value.id].storage != MT_TRANSIENT)
            continue;
        int writer = writer_of(s, value);
        int mine = root_of(s->parents, n);
        int theirs = writer >= 0 ? root_of(s->parents, writer) : mine;
        s->parents[mine > theirs ? mine : theirs] = mine > theirs ? theirs : mine;
        tensor_history *history = &s->tensors[value.id];
        *(i < node->in_count ? &history->last_reader : &history->last_writer) = n + 1;
    }
}

mt_status mt_find_strands(const mt_graph *graph, mt_heap *heap, mt_strands *strands, mt_error *err)
{
    search s = {graph};
    MT_NEW(heap, s.tensors, graph->tensor_count, err);
    MT_NEW(heap, s.parents, graph->node_count, err);
    MT_NEW(heap, strands->region_end, graph->node_count, err);
    for (int n = 0; n < graph->node_count; n++) {
        if (starts_region(&s, &graph->nodes[n]))
            s.region = n;
        connect(&s, n);
        strands->region_end[s.region] = n + 1;
    }
    for (int n = 0; n < graph->node_count; n++)
        s.parents[n] = root_of(s.parents, n);
    strands->first_of_strand = s.parents;
    return MT_OK;
}
