/* group.c - run like nodes of independent strands as groups, each of which shares its launches.
 *
 * A model builds its element encoders one after another. This pass interleaves them, so that all their first
 * Mixers run together, then all their second ones, and so on. A strand's next node is its head. At each turn
 * one head leads, and the heads of its kind join it. The leader is the earliest head that can gain nothing
 * by waiting, or else the head of the longest strand. So where nothing can be grouped, the order stays. */
#include "graph/ops.h"
#include "graph/strands.h"

/* A node that is yet to be placed. */
typedef struct step {
    const mt_node *node;
    const mt_node *bias_sum; /* for a small weight's gradient, that of its bias, which goes with it */
    const struct step *kind; /* the first step that could share a launch with this one; NULL if none can */
    struct step *next_in_strand;
    int left_in_strand; /* counting this one */
} step;

typedef struct grouping {
    mt_scope s;
    step *steps; /* indexed as the nodes were */
    const step **kinds;
    int kind_count;
    step **heads; /* of the current region's unfinished strands, in no order */
    int head_count;
} grouping;

/* The op that takes the place of a Linear layer's GEMM in a group; the node's own op if there is none. */
static mt_op_id op_in_group(mt_scope s, const mt_node *node)
{
    bool is_weight_gradient = node->op == MT_OP_LINEAR_DW;
    if (node->op != MT_OP_LINEAR && node->op != MT_OP_LINEAR_DX && !is_weight_gradient)
        return node->op;
    mt_dtype type = mt_tensor_of(s, node->in[0]).type;
    mt_tensor weight = mt_tensor_of(s, is_weight_gradient ? node->out[0] : node->in[1]);
    if (!s.graph->model_spec->fusion->is_small_linear(type, weight.shape.cols, weight.shape.tokens))
        return node->op;
    if (is_weight_gradient)
        return MT_OP_SMALL_LINEAR_DW;
    if (mt_tensor_of(s, node->out[0]).type != type)
        return node->op;
    return node->op == MT_OP_LINEAR ? MT_OP_SMALL_LINEAR : MT_OP_SMALL_LINEAR_DX;
}

static bool have_like_types(mt_scope s, const mt_value *a, const mt_value *b, int count)
{
    for (int i = 0; i < count; i++)
        if (mt_tensor_of(s, a[i]).type != mt_tensor_of(s, b[i]).type)
            return false;
    return true;
}

static const step *kind_of(grouping *g, const step *own)
{
    const mt_node *a = own->node;
    if (!mt_ops[op_in_group(g->s, a)].takes_groups)
        return NULL;
    for (int k = 0; k < g->kind_count; k++) {
        const mt_node *b = g->kinds[k]->node;
        if (a->op == b->op && a->attributes.kernel == b->attributes.kernel && a->in_count == b->in_count &&
            a->out_count == b->out_count && have_like_types(g->s, a->in, b->in, a->in_count) &&
            have_like_types(g->s, a->out, b->out, a->out_count))
            return g->kinds[k];
    }
    return g->kinds[g->kind_count++] = own;
}

/* Whether `node` sums the rows of the same dy from which the node after it takes a small weight's gradient.
 */
static bool is_bias_sum(mt_scope s, const mt_node *node)
{
    return node->op == MT_OP_COLUMN_SUM && node->in_count == 1 && node[1].in[0].id == node->in[0].id &&
           op_in_group(s, &node[1]) == MT_OP_SMALL_LINEAR_DW;
}

/* Make the steps of the nodes in [begin, end), and list the heads. `by_strand` is scratch for each node. */
static void link_strands(grouping *g, const mt_node *nodes, const mt_strands *strands, int begin, int end,
                         step **by_strand)
{
    for (int n = end - 1; n >= begin; n--) {
        step *own = &g->steps[n];
        step **head = &by_strand[strands->first_of_strand[n]];
        *own = (step){&nodes[n], .next_in_strand = *head};
        own->left_in_strand = 1 + (*head ? (*head)->left_in_strand : 0);
        own->kind = kind_of(g, own);
        *head = own;
        if (n > begin && is_bias_sum(g->s, &nodes[n - 1]))
            own->bias_sum = &nodes[--n];
    }
    for (int n = begin; n < end; n++)
        if (by_strand[n])
            g->heads[g->head_count++] = by_strand[n];
}

/* Whether a strand that could not join `head` now has a step of its kind later. */
static bool gains_by_waiting(const grouping *g, const step *head)
{
    for (int h = 0; head->kind && h < g->head_count; h++)
        for (const step *later = g->heads[h]; later && g->heads[h]->kind != head->kind;
             later = later->next_in_strand)
            if (later->kind == head->kind)
                return true;
    return false;
}

static const step *choose_leader(const grouping *g)
{
    const step *earliest = NULL;
    const step *longest = g->heads[0];
    for (int h = 0; h < g->head_count; h++) {
        const step *head = g->heads[h];
        if ((!earliest || head < earliest) && !gains_by_waiting(g, head))
            earliest = head;
        if (head->left_in_strand > longest->left_in_strand)
            longest = head;
    }
    return earliest ? earliest : longest;
}

/* Whether two steps write the same memory, as those of a layer that two strands share do. */
static bool clash(mt_scope s, const step *a, const step *b)
{
    return mt_results_overlap(s, a->node, b->node) ||
           (a->bias_sum && b->bias_sum && mt_results_overlap(s, a->bias_sum, b->bias_sum));
}

static bool can_join(mt_scope s, const step *candidate, const step *const *members, int count)
{
    bool can = candidate->kind && candidate->kind == members[0]->kind && count < MT_MAX_GROUP;
    for (int m = 0; can && m < count; m++)
        can = !clash(s, candidate, members[m]);
    return can;
}

static void emit(mt_graph *graph, const mt_node *node)
{
    mt_emit((mt_scope){graph, node->name}, *node);
}

static void emit_member(mt_scope s, const step *member, bool joins_previous)
{
    mt_node node = *member->node;
    node.op = op_in_group(s, &node);
    node.joins_previous = joins_previous;
    if (node.op == MT_OP_SMALL_LINEAR_DW) {
        mt_shape weight = mt_shape_of(s, node.out[0]);
        node.out[1] = member->bias_sum ? member->bias_sum->out[0] : mt_absent(s);
        node.out[2] = mt_parts(s, weight.tokens * weight.cols + mt_shape_of(s, node.out[1]).cols);
    }
    emit(s.graph, &node);
}

static void take_turn(grouping *g)
{
    const step *members[MT_MAX_GROUP] = {choose_leader(g)};
    int count = 1;
    int kept = 0;
    for (int h = 0; h < g->head_count; h++) {
        step *head = g->heads[h];
        bool joins = head != members[0] && can_join(g->s, head, members, count);
        if (joins)
            members[count++] = head;
        head = joins || head == members[0] ? head->next_in_strand : head;
        if (head)
            g->heads[kept++] = head;
    }
    g->head_count = kept;
    if (count > 1) {
        for (int m = 0; m < count; m++)
            emit_member(g->s, members[m], m > 0);
        return;
    }
    if (members[0]->bias_sum)
        emit(g->s.graph, members[0]->bias_sum);
    emit(g->s.graph, members[0]->node);
}

static mt_status regroup(mt_scope root, mt_heap *heap, mt_error *err)
{
    mt_graph *graph = root.graph;
    int count = graph->node_count;
    grouping g = {root};
    mt_strands strands;
    mt_node *nodes;
    step **by_strand;
    MT_TRY(mt_find_strands(graph, heap, &strands, err));
    MT_NEW(heap, nodes, count, err);
    MT_NEW(heap, by_strand, count, err);
    MT_NEW(heap, g.steps, count, err);
    MT_NEW(heap, g.kinds, count, err);
    MT_NEW(heap, g.heads, count, err);
    memcpy(nodes, graph->nodes, (size_t)count * sizeof *nodes);
    graph->node_count = 0;
    for (int begin = 0; begin < count; begin = strands.region_end[begin]) {
        link_strands(&g, nodes, &strands, begin, strands.region_end[begin], by_strand);
        while (g.head_count > 0)
            take_turn(&g);
    }
    return MT_OK;
}

void mt_group(mt_scope root)
{
    mt_graph *graph = root.graph;
    const mt_fusion *fusion = graph->model_spec->fusion;
    mt_heap heap = {0};
    if (fusion && fusion->shares_launches && graph->error.status == MT_OK && graph->node_count > 0)
        regroup(root, &heap, &graph->error);
    mt_heap_free(&heap);
}
