/* mixer.c - an MLP within each element, along either axis, as one op or as the plain ones. */
#include "base/random.h"
#include "graph/ops.h"

/* The arithmetic of multiplying each of the MLP's rows by that many weights. */
static double gemm_flops(const mt_call *call, int64_t weights)
{
    const mt_view *x = &call->in[MT_MIXER_X];
    int64_t rows = x->elements * (call->attributes.over_tokens ? x->cols : x->tokens);
    return 2.0 * (double)rows * (double)weights;
}

static double forward_flops(const mt_call *call)
{
    return gemm_flops(call, mt_values(&call->in[MT_MIXER_W1]) + mt_values(&call->in[MT_MIXER_W2]));
}

/* Only the needed arithmetic is counted, not a hidden layer that is computed again. */
static double backward_flops(const mt_call *call)
{
    const mt_view *out = call->out;
    int64_t for_dx = mt_values(&out[MT_MIXER_DX]) > 0 ? mt_values(&call->in[MT_MIXER_W1]) : 0;
    return gemm_flops(call, mt_values(&call->in[MT_MIXER_W2]) + for_dx + mt_values(&out[MT_MIXER_W1]) +
                                mt_values(&out[MT_MIXER_W2]));
}

static mt_mixer_form form_of(mt_scope s, const mt_node *node)
{
    mt_tensor x = mt_tensor_of(s, node->in[MT_MIXER_X]);
    mt_shape w2 = mt_shape_of(s, node->in[MT_MIXER_W2]);
    return (mt_mixer_form){x.type,
                           x.shape.tokens,
                           x.shape.cols,
                           w2.cols,
                           w2.tokens,
                           node->attributes.over_tokens,
                           !mt_is_absent(s, node->in[MT_MIXER_NORM_WEIGHT])};
}

/* Whether the gradient's result for a parameter is absent. The CPU's kernel can leave out fc1 or fc2, weight
 * and bias together, if both are frozen. A GPU's kernel, which has a tiling, always computes them. */
static bool is_left_out(mt_scope s, const mt_node *node, int parameter)
{
    if (parameter >= MT_MIXER_NORM_WEIGHT)
        return mt_is_absent(s, node->in[parameter]);
    const mt_value *layer = &node->in[parameter < MT_MIXER_W2 ? MT_MIXER_W1 : MT_MIXER_W2];
    return !s.graph->model_spec->fusion->mixer_tiling && !mt_needs_gradient(s, layer[0]) &&
           !mt_needs_gradient(s, layer[1]);
}

static void differentiate(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    mt_value x = node->in[MT_MIXER_X];
    mt_mixer_form form = form_of(s, node);
    mt_node grad = *node;
    grad.op = MT_OP_MIXER_GRAD;
    grad.flops = backward_flops;
    grad.in[MT_MIXER_DY] = dy;
    grad.in[MT_MIXER_HIDDEN] = node->out[1];
    bool needs_dx = form.is_residual || mt_needs_gradient(s, x);
    grad.out[MT_MIXER_DX] = needs_dx ? mt_transient_like(s, x) : mt_absent(s);
    int64_t values = 0;
    for (int i = MT_MIXER_W1; i <= MT_MIXER_NORM_BIAS; i++) {
        grad.out[i] = is_left_out(s, node, i) ? mt_absent(s) : mt_gradient_of(s, node->in[i]);
        mt_shape shape = mt_shape_of(s, grad.out[i]);
        values += shape.tokens * shape.cols;
    }
    const mt_fusion *fusion = s.graph->model_spec->fusion;
    mt_shape parts = {mt_shape_of(s, x).axis, 1, mt_round_up(values, 4), fusion->mixer_parts(fusion, &form)};
    grad.out[MT_MIXER_PARTS] = mt_transient(s, MT_F32, parts);
    mt_emit(s, grad);
    dx[MT_MIXER_X] = needs_dx ? grad.out[MT_MIXER_DX] : MT_NONE;
}

static mt_value plain_mixer(mt_scope s, mt_value x, const mt_mixer_spec *spec)
{
    mt_tensor in = mt_tensor_of(s, x);
    mt_value y = spec->norm_weight.id ? mt_normalize(s, x, spec->norm_weight, spec->norm_bias) : x;
    if (spec->over_tokens)
        y = mt_transpose(s, y, in.shape.cols, mt_shape_of(s, spec->w1).cols);
    y = mt_gelu(s, mt_affine(mt_sub(s, "fc1"), y, spec->w1, spec->b1, in.type));
    y = mt_dropout(mt_sub(s, "drop1"), y, spec->drop_rate);
    y = mt_affine(mt_sub(s, "fc2"), y, spec->w2, spec->b2, in.type);
    if (spec->over_tokens)
        y = mt_transpose(s, y, mt_shape_of(s, y).cols, in.shape.cols);
    y = mt_dropout(mt_sub(s, "drop2"), y, spec->drop_rate);
    return spec->norm_weight.id ? mt_add(s, x, mt_drop_path(mt_sub(s, "drop_path"), y, spec->path_rate)) : y;
}

static void list_mixer_layer(mt_scope s, mt_mixer_form form, bool is_fused)
{
    mt_mixer_layer **end = &s.graph->mixer_layers;
    while (*end)
        end = &(*end)->next;
    *end = mt_heap_alloc(&s.graph->heap, 1, sizeof **end, &s.graph->error);
    if (*end)
        **end = (mt_mixer_layer){NULL, s.name, form, is_fused};
}

mt_value mt_mixer(mt_scope s, mt_value x, const mt_mixer_spec *spec)
{
    const mt_fusion *fusion = s.graph->model_spec->fusion;
    mt_tensor in = mt_tensor_of(s, x);
    mt_shape w1 = mt_shape_of(s, spec->w1);
    mt_shape w2 = mt_shape_of(s, spec->w2);
    mt_mixer_form form = {in.type,           in.shape.tokens,          in.shape.cols, w2.cols, w2.tokens,
                          spec->over_tokens, spec->norm_weight.id != 0};
    int64_t axis = form.over_tokens ? form.tokens : form.cols;
    mt_require(s,
               (form.over_tokens ? w1.cols >= axis && w1.cols <= mt_round_up(axis, 32) : w1.cols == axis) &&
                   w1.tokens == form.hidden && (!form.is_residual || form.out == axis),
               "weights of [%lld, %lld] and [%lld, %lld] do not suit an axis of %lld", (long long)w1.tokens,
               (long long)w1.cols, (long long)w2.tokens, (long long)w2.cols, (long long)axis);
    mt_require(s, form.is_residual || spec->path_rate == 0, "drop path needs a residual MLP");
    bool is_fused = fusion && in.shape.axis != MT_NO_AXIS && !fusion->mixer_obstacle(&form);
    if (spec->is_mixer_layer)
        list_mixer_layer(s, form, is_fused);
    if (!is_fused)
        return plain_mixer(s, x, spec);

    mt_node node = {MT_OP_MIXER, differentiate, forward_flops, .in = {x}};
    mt_mixer_tiling tiling = fusion->mixer_tiling ? fusion->mixer_tiling(&form) : (mt_mixer_tiling){0};
    node.attributes = (mt_attributes){.epsilon = s.graph->norm_epsilon,
                                      .rate = s.graph->training ? (float)spec->drop_rate : 0,
                                      .path_rate = s.graph->training ? (float)spec->path_rate : 0,
                                      .salt = (uint32_t)mt_hash_text(mt_sub(s, "drop1").name),
                                      .second_salt = (uint32_t)mt_hash_text(mt_sub(s, "drop2").name),
                                      .path_salt = (uint32_t)mt_hash_text(mt_sub(s, "drop_path").name),
                                      .kernel = tiling.kernel,
                                      .has_chunks = tiling.has_chunks,
                                      .tile_items = tiling.tile_items,
                                      .over_tokens = form.over_tokens,
                                      .multiprocessors = fusion->multiprocessors};
    node.in[MT_MIXER_W1] = mt_parameter_as(s, spec->w1, in.type);
    node.in[MT_MIXER_B1] = spec->b1;
    node.in[MT_MIXER_W2] = mt_parameter_as(s, spec->w2, in.type);
    node.in[MT_MIXER_B2] = spec->b2;
    node.in[MT_MIXER_NORM_WEIGHT] = form.is_residual ? spec->norm_weight : mt_absent(s);
    node.in[MT_MIXER_NORM_BIAS] = form.is_residual ? spec->norm_bias : mt_absent(s);
    node.in[MT_MIXER_CONTROL] = mt_control_record(s);
    node.in[MT_MIXER_IDENTITY] = mt_identity_of(s, in.shape.axis);
    mt_shape y = in.shape;
    *(form.over_tokens ? &y.tokens : &y.cols) = form.out;
    mt_shape hidden = {in.shape.axis, form.over_tokens ? form.cols : form.tokens, form.hidden};
    node.out[0] = mt_transient(s, in.type, y);
    bool stores_hidden = fusion->stores_hidden && !s.graph->predicts && mt_any_input_needs_gradient(s, &node);
    node.out[1] = stores_hidden ? mt_transient(s, in.type, hidden) : mt_absent(s);
    return mt_emit(s, node);
}
