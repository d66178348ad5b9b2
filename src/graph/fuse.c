/* fuse.c - join chains of neighbouring nodes, after the gradients have been derived.
 *
 *   gelu, dropout                                                -> activate
 *   [dropout], gelu_grad or swish_grad, column_sum               -> activate_grad
 *   [dropout], [drop path], add, layer_norm                      -> residual
 *   layer_norm_grad, [add], [drop path], [dropout], [column_sum] -> residual_grad
 *   flash_attention_grad, and further on column_sum              -> flash_attention_grad
 *
 * A residual_grad also takes over an earlier add that makes its other gradient.
 * A chain is joined only if nothing else reads the values that it no longer stores. The column_sum of a
 * frozen bias joins a chain like any other, and is dropped if there is none. */
#include "graph/ops.h"

/* A chain that is being matched. `value` is the result of the nodes taken so far, or MT_NONE before the
 * first. */
typedef struct chain {
    mt_scope s;
    const int *readers; /* how many nodes and outputs read each tensor */
    const mt_node *next, *end;
    mt_value value;
} chain;

static bool has_one_reader(const chain *c, mt_value value)
{
    return c->readers[value.id] == 1;
}

/* Take the next node if it is `op` and reads the chain's value. If `alone`, it must also be that value's
 * only reader. Returns the node, or NULL. */
static const mt_node *take(chain *c, mt_op_id op, bool alone)
{
    const mt_node *node = c->next;
    if (node == c->end || node->op != op || (c->value.id && alone && !has_one_reader(c, c->value)))
        return NULL;
    bool reads =
        !c->value.id || node->in[0].id == c->value.id || (op == MT_OP_ADD && node->in[1].id == c->value.id);
    if (!reads)
        return NULL;
    c->next++;
    c->value = node->out[0];
    return node;
}

static const mt_node *take_dropout(chain *c, bool per_sample, bool alone)
{
    return c->next != c->end && c->next->attributes.per_sample == per_sample ? take(c, MT_OP_DROPOUT, alone)
                                                                             : NULL;
}

static const mt_node *take_bias_sum(chain *c)
{
    return c->next != c->end && c->next->in_count == 1 ? take(c, MT_OP_COLUMN_SUM, false) : NULL;
}

static mt_value other_term(const mt_node *add, mt_value one)
{
    return add->in[add->in[0].id == one.id ? 1 : 0];
}

/* Give the fused node the rates and salts of `dropout` and `path`, either of which may be NULL, and append
 * the control record and the identities to its inputs. Returns false if the back end cannot fuse this
 * shape. */
static bool finish(const chain *c, mt_node *fused, const mt_node *dropout, const mt_node *path)
{
    mt_shape shape = mt_shape_of(c->s, fused->out[0]);
    bool has_norm = fused->op == MT_OP_RESIDUAL || fused->op == MT_OP_RESIDUAL_GRAD;
    if (shape.axis == MT_NO_AXIS ||
        (has_norm && shape.cols > c->s.graph->model_spec->fusion->widest_residual))
        return false;
    fused->attributes.rate = dropout ? dropout->attributes.rate : 0;
    fused->attributes.salt = dropout ? dropout->attributes.salt : 0;
    fused->attributes.path_rate = path ? path->attributes.rate : 0;
    fused->attributes.path_salt = path ? path->attributes.salt : 0;
    int count = 0;
    while (fused->in[count].id)
        count++;
    fused->in[count] = mt_control_record(c->s);
    fused->in[count + 1] = mt_identity_of(c->s, shape.axis);
    return true;
}

static bool match_activate(chain *c, mt_node *fused)
{
    const mt_node *gelu = take(c, MT_OP_GELU, true);
    const mt_node *dropout = gelu ? take_dropout(c, false, true) : NULL;
    if (!dropout)
        return false;
    *fused = (mt_node){MT_OP_ACTIVATE, .in = {gelu->in[0]}, .out = {c->value}};
    return finish(c, fused, dropout, NULL);
}

static bool match_activate_grad(chain *c, mt_node *fused)
{
    const mt_node *dropout = take_dropout(c, false, true);
    const mt_node *activation = take(c, MT_OP_GELU_GRAD, true);
    if (!activation)
        activation = take(c, MT_OP_SWISH_GRAD, true);
    const mt_node *sum = activation ? take_bias_sum(c) : NULL;
    if (!sum)
        return false;
    mt_value dy = (dropout ? dropout : activation)->in[0];
    *fused = (mt_node){MT_OP_ACTIVATE_GRAD, .attributes = activation->attributes,
                       .in = {dy, activation->in[1]}, .out = {activation->out[0], sum->out[0], sum->out[1]}};
    return finish(c, fused, dropout, NULL);
}

static bool match_residual(chain *c, mt_node *fused)
{
    const mt_node *first = c->next;
    const mt_node *dropout = take_dropout(c, false, true);
    const mt_node *path = take_dropout(c, true, true);
    mt_value dropped = c->value;
    const mt_node *add = take(c, MT_OP_ADD, true);
    const mt_node *norm = add ? take(c, MT_OP_LAYER_NORM, false) : NULL;
    if (!norm)
        return false;
    mt_value skip = other_term(add, first == add ? add->in[0] : dropped);
    *fused = (mt_node){MT_OP_RESIDUAL, .attributes = norm->attributes,
                       .in = {skip, first->in[0], norm->in[1], norm->in[2]},
                       .out = {add->out[0], norm->out[0], norm->out[1]}};
    return finish(c, fused, dropout, path);
}

static bool match_residual_grad(chain *c, mt_node *fused)
{
    const mt_node *norm = take(c, MT_OP_LAYER_NORM_GRAD, true);
    if (!norm)
        return false;
    const mt_node *add = take(c, MT_OP_ADD, true);
    mt_value dsum = c->value;
    const mt_node *path = take_dropout(c, true, false);
    const mt_node *dropout = take_dropout(c, false, path != NULL);
    mt_value dbranch = c->value;
    const mt_node *sum = take_bias_sum(c);
    if (c->next == norm + 1)
        return false;
    *fused = (mt_node){MT_OP_RESIDUAL_GRAD, .in = {norm->in[0], norm->in[1], norm->in[2], norm->in[3]},
                       .out = {dsum, norm->out[1], norm->out[2], sum ? sum->out[0] : mt_absent(c->s)}};
    fused->in[4] = add ? other_term(add, norm->out[0]) : mt_absent(c->s);
    fused->in[5] = mt_absent(c->s);
    fused->out[4] = dbranch.id != dsum.id ? dbranch : mt_absent(c->s);
    fused->out[5] = mt_parts(c->s, (sum ? 3 : 2) * mt_shape_of(c->s, dsum).cols);
    return finish(c, fused, dropout, path);
}

/* If the other gradient of `fused` is the sum of two, and only `fused` reads it, give it both and remove the
 * add from the nodes emitted so far. */
static void take_earlier_add(const chain *c, mt_node *fused)
{
    mt_graph *g = c->s.graph;
    mt_value other = fused->in[4];
    if (fused->op != MT_OP_RESIDUAL_GRAD || mt_is_absent(c->s, other) || !has_one_reader(c, other))
        return;
    for (int n = g->node_count - 1; n >= 0; n--) {
        mt_node *add = &g->nodes[n];
        if (add->op == MT_OP_ADD && add->out[0].id == other.id) {
            fused->in[4] = add->in[0];
            fused->in[5] = add->in[1];
            g->node_count--;
            memmove(add, add + 1, (size_t)(g->node_count - n) * sizeof *add);
            return;
        }
    }
}

static int *count_readers(mt_graph *g)
{
    int *readers = mt_heap_alloc(&g->heap, (size_t)g->tensor_count, sizeof *readers, &g->error);
    for (int n = 0; readers && n < g->node_count; n++)
        for (int i = 0; i < g->nodes[n].in_count; i++)
            readers[g->nodes[n].in[i].id]++;
    for (int i = 0; readers && i < g->output_count; i++)
        readers[g->outputs[i].value.id]++;
    return readers;
}

static void join_chains(mt_scope root)
{
    static bool (*const matchers[])(chain *, mt_node *) = {match_activate, match_activate_grad,
                                                           match_residual, match_residual_grad};
    mt_graph *g = root.graph;
    const int *readers = g->model_spec->fusion && g->error.status == MT_OK ? count_readers(g) : NULL;
    if (!readers)
        return;
    /* The nodes are emitted again into the same array. Fusing only shortens it, so no unread node is
     * overwritten. */
    const mt_node *end = g->nodes + g->node_count;
    const mt_node *next = g->nodes;
    for (g->node_count = 0; next < end;) {
        mt_scope s = {g, next->name};
        mt_node node = *next;
        const mt_node *after = next + 1;
        for (int m = 0; m < MT_COUNT(matchers) && after == next + 1; m++) {
            chain c = {s, readers, next, end, MT_NONE};
            mt_node fused;
            if (matchers[m](&c, &fused)) {
                take_earlier_add(&c, &fused);
                node = fused;
                after = c.next;
            }
        }
        mt_emit(s, node);
        next = after;
    }
}

static void drop_discarded_sums(mt_scope root)
{
    mt_graph *g = root.graph;
    int kept = 0;
    for (int n = 0; n < g->node_count; n++)
        if (g->nodes[n].op != MT_OP_COLUMN_SUM || !mt_is_discarded(root, g->nodes[n].out[0]))
            g->nodes[kept++] = g->nodes[n];
    g->node_count = kept;
}

void mt_fuse(mt_scope root)
{
    mt_fuse_adaln_biases(root);
    mt_fold_attention_biases(root.graph);
    join_chains(root);
    drop_discarded_sums(root);
}
