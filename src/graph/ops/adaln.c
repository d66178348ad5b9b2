/* adaln.c - a gated residual sum and an adaptive LayerNorm, as one op or as the plain ones. */
#include "graph/ops.h"

static void differentiate_spread(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    dx[0] = mt_emit_grad(s, node, (mt_node){MT_OP_CHUNK_SUM, .in = {dy, node->in[1]}});
}

/* One chunk of each row's condition, shaped like x. */
static mt_value spread(mt_scope s, const mt_adaln_spec *spec, int64_t chunk, mt_value x)
{
    return mt_emit(s,
                   (mt_node){MT_OP_CHUNK_SPREAD, mt_is_absent(s, spec->ranges) ? NULL : differentiate_spread,
                             .attributes.chunk = chunk, .in = {spec->modulation, spec->ranges},
                             .out = {mt_transient_like(s, x)}});
}

static mt_value plain_adaln(mt_scope s, mt_value *h, mt_value branch, const mt_adaln_spec *spec)
{
    mt_chunks chunks = spec->chunks;
    *h = chunks.gate == MT_NO_CHUNK ? mt_add(s, *h, branch)
                                    : mt_multiply(s, branch, spread(s, spec, chunks.gate, branch), 0, *h);
    mt_value y = mt_normalize(s, *h, spec->weight, spec->bias);
    if (chunks.shift == MT_NO_CHUNK)
        return y;
    mt_value shift = spread(s, spec, chunks.shift, y);
    return mt_multiply(s, y, spread(s, spec, chunks.scale, y), 1, shift);
}

static void differentiate(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    const mt_value *in = node->in;
    bool has_gate = node->attributes.chunks.gate != MT_NO_CHUNK;
    mt_value other = mt_gradient_so_far(s, node->out[MT_ADALN_SUM]);
    mt_node grad = *node;
    grad.op = MT_OP_ADALN_GRAD;
    grad.in[MT_ADALN_DY] = dy;
    grad.in[MT_ADALN_BRANCH] = has_gate ? in[MT_ADALN_BRANCH] : mt_absent(s);
    grad.in[MT_ADALN_SAVED_SUM] = node->out[MT_ADALN_SUM];
    grad.in[MT_ADALN_SAVED_STATISTICS] = node->out[MT_ADALN_STATISTICS];
    grad.in[MT_ADALN_OTHER] = other.id ? other : mt_absent(s);
    mt_value *out = grad.out;
    out[MT_ADALN_DSUM] = mt_transient_like(s, dy);
    out[MT_ADALN_DWEIGHT] = mt_gradient_of(s, in[MT_ADALN_WEIGHT]);
    out[MT_ADALN_DBIAS] = mt_gradient_of(s, in[MT_ADALN_BIAS]);
    out[MT_ADALN_DBRANCH_BIAS] = mt_absent(s);
    out[MT_ADALN_DBRANCH] = has_gate ? mt_transient_like(s, dy) : mt_absent(s);
    out[MT_ADALN_DMODULATION] = mt_transient_like(s, in[MT_ADALN_MODULATION]);
    out[MT_ADALN_PARTS] = mt_transient(s, MT_F32, (mt_shape){MT_SAMPLES, 1, 2 * mt_shape_of(s, dy).cols});
    mt_emit(s, grad);
    dx[MT_ADALN_SKIP] = out[MT_ADALN_DSUM];
    dx[MT_ADALN_BRANCH] = out[has_gate ? MT_ADALN_DBRANCH : MT_ADALN_DSUM];
    dx[MT_ADALN_MODULATION] = out[MT_ADALN_DMODULATION];
}

static mt_value fused_adaln(mt_scope s, mt_value *h, mt_value branch, const mt_adaln_spec *spec)
{
    mt_tensor sum = mt_tensor_of(s, *h);
    mt_node node = {MT_OP_ADALN, mt_is_absent(s, spec->ranges) ? NULL : differentiate,
                    .attributes = {.epsilon = s.graph->norm_epsilon, .chunks = spec->chunks},
                    .in = {*h, branch, spec->weight, spec->bias, spec->modulation, spec->ranges}};
    node.out[MT_ADALN_Y] = mt_transient_like(s, *h);
    bool needs_gradient = sum.needs_gradient || mt_needs_gradient(s, branch) ||
                          (spec->chunks.gate != MT_NO_CHUNK && mt_needs_gradient(s, spec->modulation));
    node.out[MT_ADALN_SUM] = *h =
        mt_add_tensor(s, (mt_tensor){MT_TRANSIENT, sum.type, sum.shape, .needs_gradient = needs_gradient});
    node.out[MT_ADALN_STATISTICS] = mt_transient(s, MT_F32, (mt_shape){sum.shape.axis, 1, 2});
    return mt_emit(s, node);
}

static bool are_chunks_within(mt_chunks c, int64_t count)
{
    bool is_in_range = mt_min(c.gate, mt_min(c.shift, c.scale)) >= MT_NO_CHUNK &&
                       mt_max(c.gate, mt_max(c.shift, c.scale)) < count;
    if (c.shift == MT_NO_CHUNK || c.scale == MT_NO_CHUNK)
        return is_in_range && c.shift == c.scale && c.gate != MT_NO_CHUNK;
    return is_in_range && c.shift != c.scale && c.gate != c.shift && c.gate != c.scale;
}

static bool check_adaln(mt_scope s, mt_value h, const mt_adaln_spec *spec)
{
    mt_tensor x = mt_tensor_of(s, h);
    mt_tensor m = mt_tensor_of(s, spec->modulation);
    bool has_conditions = spec->ranges.id
                              ? m.shape.axis == MT_SAMPLES && mt_are_ranges_of(s, spec->ranges, x.shape.axis)
                              : m.shape.axis == MT_NO_AXIS;
    return mt_require(s, x.shape.tokens == 1 && x.shape.cols > 0, "elements of one token were expected") &&
           mt_require(
               s, has_conditions && spec->row >= 0 && spec->row < (spec->ranges.id ? 1 : m.shape.tokens),
               "a modulation is either each sample's, with ranges, or one row of a tensor with no axis") &&
           mt_require(s,
                      m.type == x.type && m.shape.cols % x.shape.cols == 0 &&
                          are_chunks_within(spec->chunks, m.shape.cols / x.shape.cols),
                      "a modulation needs the type of h, and a chunk of %lld columns for each use",
                      (long long)x.shape.cols);
}

static int64_t moved(int64_t chunk, int64_t by)
{
    return chunk == MT_NO_CHUNK ? chunk : chunk + by;
}

mt_value mt_adaln(mt_scope s, mt_value *h, mt_value branch, const mt_adaln_spec *spec)
{
    if (!mt_require_alike(s, *h, branch) || !check_adaln(s, *h, spec))
        return MT_NONE;
    int64_t cols = mt_shape_of(s, *h).cols;
    /* To the kernels, a modulation with no axis is one long row. */
    int64_t before = spec->row * mt_shape_of(s, spec->modulation).cols / cols;
    mt_adaln_spec placed = *spec;
    placed.chunks = (mt_chunks){moved(spec->chunks.gate, before), moved(spec->chunks.shift, before),
                                moved(spec->chunks.scale, before)};
    placed.ranges = spec->ranges.id ? spec->ranges : mt_absent(s);
    const mt_fusion *fusion = s.graph->model_spec->fusion;
    bool is_fused = fusion && fusion->takes_adaln && fusion->takes_adaln(cols);
    return (is_fused ? fused_adaln : plain_adaln)(s, h, branch, &placed);
}

static bool sums_branch_of(mt_scope s, const mt_node *node, const mt_node *grad)
{
    bool has_gate = grad->attributes.chunks.gate != MT_NO_CHUNK;
    return node->op == MT_OP_COLUMN_SUM && node->in_count == 1 &&
           node->in[0].id == grad->out[has_gate ? MT_ADALN_DBRANCH : MT_ADALN_DSUM].id &&
           mt_is_absent(s, grad->out[MT_ADALN_DBRANCH_BIAS]);
}

void mt_fuse_adaln_biases(mt_scope root)
{
    mt_graph *g = root.graph;
    mt_node *grad = NULL; /* the latest adaLN gradient */
    int kept = 0;
    for (const mt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        if (grad && sums_branch_of(root, node, grad)) {
            grad->out[MT_ADALN_DBRANCH_BIAS] = node->out[0];
            g->tensors[grad->out[MT_ADALN_PARTS].id].shape.cols += mt_shape_of(root, node->in[0]).cols;
            continue;
        }
        grad = node->op == MT_OP_ADALN_GRAD ? &g->nodes[kept] : grad;
        g->nodes[kept++] = *node;
    }
    g->node_count = kept;
}
