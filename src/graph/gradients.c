/* gradients.c - derive the backward pass, as ordinary nodes.
 *
 * The forward nodes are visited last to first. A value with several readers gets the sum of their
 * gradients, added in that order. A value that depends on no trained parameter gets no gradient. */
#include "graph/ops.h"

mt_value mt_gradient_so_far(mt_scope s, mt_value value)
{
    return s.graph->gradients[value.id];
}

void mt_differentiate(mt_scope root)
{
    mt_graph *g = root.graph;
    if (g->error.status != MT_OK)
        return;
    mt_value *gradients = mt_heap_alloc(&g->heap, (size_t)g->tensor_count, sizeof *gradients, &g->error);
    g->gradients = gradients;
    for (int n = g->node_count - 1; gradients && n >= 0; n--) {
        mt_node node = g->nodes[n]; /* a copy, since appending may move the array */
        mt_scope s = {g, node.name};
        mt_tensor result = mt_tensor_of(s, node.out[0]);
        mt_value dy = gradients[node.out[0].id];
        mt_require(s, dy.id || !gradients[node.out[1].id].id,
                   "the loss reads the second result of %s, but not its first", mt_ops[node.op].name);
        if (!result.needs_gradient || (!dy.id && result.storage != MT_REPORT))
            continue;
        if (!mt_require(s, node.differentiate != NULL, "%s has no gradient", mt_ops[node.op].name) ||
            !node.differentiate)
            return;
        mt_value dx[MT_MAX_OPERANDS] = {{0}};
        node.differentiate(s, &node, dy, dx);
        for (int i = 0; i < node.in_count; i++) {
            mt_tensor input = mt_tensor_of(s, node.in[i]);
            if (!dx[i].id || !input.needs_gradient)
                continue;
            mt_require(s, input.storage != MT_WEIGHTS, "%s cannot take a parameter as input %d",
                       mt_ops[node.op].name, i);
            mt_value *sum = &gradients[node.in[i].id];
            *sum = sum->id ? mt_add(s, *sum, dx[i]) : dx[i];
        }
    }
}
