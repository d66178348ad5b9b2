/* defer_sums.c - finish all of a step's partial sums together, just before the optimiser.
 *
 * On a GPU a sum over rows takes two launches: one writes a partial sum for each part of the rows, and the
 * other adds those to a parameter's gradient. Only the optimiser reads gradients, so the second launches can
 * wait, and become one group of MT_OP_ADD_PARTS. The parts of each sum are added in the same order as before.
 */
#include "graph/ops.h"

static bool can_defer(const mt_node *node)
{
    const mt_op_info *op = &mt_ops[node->op];
    return op->row_sums != 0 && op->ends_in_scratch && !op->adds_own_parts;
}

/* Whether `sum` can join the group that the graph ends in, which starts at node `leader`. */
static bool can_join(mt_scope s, const mt_node *sum, int leader)
{
    int count = s.graph->node_count - leader;
    bool can = count > 0 && count < MT_MAX_GROUPED_SUMS;
    for (int n = leader; can && n < s.graph->node_count; n++)
        can = !mt_results_overlap(s, sum, &s.graph->nodes[n]);
    return can;
}

/* Append an MT_OP_ADD_PARTS for each gradient of `producer` that is not discarded. */
static void emit_sums(mt_graph *graph, mt_node producer, int *leader)
{
    mt_scope s = {graph, producer.name};
    mt_shape rows = mt_shape_of(s, producer.in[0]);
    rows.cols = 0;
    mt_node sum = {MT_OP_ADD_PARTS, .out_count = 1,
                   .in = {mt_transient(s, MT_F32, rows), producer.out[producer.out_count - 1]}};
    for (int i = 0; i < producer.out_count; i++) {
        if ((mt_ops[producer.op].row_sums >> i & 1) == 0 || mt_is_absent(s, producer.out[i]))
            continue;
        sum.out[0] = producer.out[i];
        if (!mt_is_discarded(s, sum.out[0])) {
            sum.joins_previous = can_join(s, &sum, *leader);
            *leader = sum.joins_previous ? *leader : graph->node_count;
            mt_emit(s, sum);
        }
        mt_shape gradient = mt_shape_of(s, sum.out[0]);
        sum.attributes.first_col += gradient.tokens * gradient.cols;
    }
}

void mt_defer_sums(mt_scope root)
{
    mt_graph *g = root.graph;
    const mt_fusion *fusion = g->model_spec->fusion;
    if (!fusion || !fusion->shares_launches || g->error.status != MT_OK)
        return;
    int count = g->node_count;
    int leader = count;
    for (int n = 0; n < count; n++) {
        if (can_defer(&g->nodes[n])) {
            g->nodes[n].attributes.leaves_parts = true;
            emit_sums(g, g->nodes[n], &leader);
        }
    }
    /* Move the optimiser's nodes, which are the last of the earlier ones, behind the sums. */
    int optimizer = count;
    while (optimizer > 0 && mt_ops[g->nodes[optimizer - 1].op].awaits_apply)
        optimizer--;
    for (int n = optimizer; n < count; n++) {
        mt_node first = g->nodes[optimizer];
        memmove(&g->nodes[optimizer], &g->nodes[optimizer + 1],
                (size_t)(g->node_count - optimizer - 1) * sizeof first);
        g->nodes[g->node_count - 1] = first;
    }
}
