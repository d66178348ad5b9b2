#include "opcheck/graphs.h"

mt_layout *mt_case_layout(mt_scope s)
{
    return &s.graph->model_spec->layout;
}

mt_dtype mt_case_activation(mt_scope s)
{
    return s.graph->model_spec->activation;
}

mt_value mt_case_constant(mt_scope s, mt_dtype type, mt_shape shape)
{
    return mt_batch_input(s, mt_layout_data(mt_case_layout(s), type, shape));
}

/* The gradient rule of a variable: make dy an output of the graph. */
static void keep_gradient(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    (void)dx;
    mt_mark_output(s, node->name, mt_convert(s, dy, MT_F32), 0);
}

mt_value mt_case_variable(mt_scope s, const char *name, mt_dtype type, mt_shape shape)
{
    int input = mt_layout_data(mt_case_layout(s), type, shape);
    mt_value x = mt_add_tensor(s, (mt_tensor){MT_BATCH, type, shape, input, true});
    mt_node copy = {MT_OP_SCALE, keep_gradient, .op_name = "variable", .attributes.factor = 1, .in = {x}};
    copy.out[0] = mt_transient_like(s, x);
    return mt_emit(mt_sub(s, "%s", name), copy);
}

void mt_case_loss(mt_scope s, const char *name, mt_value y, double share)
{
    int weights = mt_layout_weights(mt_case_layout(s), mt_shape_of(s, y), MT_COUNTER_SAMPLES);
    mt_measure(s, mt_sub(s, "%s", name).name, mt_convert(s, y, MT_F32), mt_batch_input(s, weights), share);
}

mt_value mt_case_input(mt_scope s, const mt_case *c)
{
    mt_shape shape = {MT_CASE_ROWS, c->tokens, c->cols};
    return mt_case_variable(s, "x", mt_case_activation(s), shape);
}

void mt_case_finish(mt_scope s, mt_value y)
{
    y = mt_convert(s, y, MT_F32);
    mt_mark_output(s, mt_sub(s, "y").name, y, 0);
    mt_case_loss(s, "objective", y, 1);
}

mt_value mt_case_parameter(mt_scope s, const char *name, mt_dims dims)
{
    return mt_parameter_value(mt_sub(s, "%s", name), dims, 0, MT_INIT_NORMAL);
}

static mt_value affine(mt_scope s, mt_value x, int64_t first, int64_t outputs, mt_dtype type)
{
    int64_t cols = mt_shape_of(s, x).cols;
    int64_t stored = outputs + 2 * first;
    mt_value weight = mt_case_parameter(s, "weight", (mt_dims){2, {stored, cols}});
    mt_value bias = mt_case_parameter(s, "bias", (mt_dims){1, {stored}});
    weight = mt_parameter_part(s, weight, first * cols, outputs, cols);
    return mt_affine(s, x, weight, mt_parameter_part(s, bias, first, 1, outputs), type);
}

void mt_case_linear(mt_scope s, const mt_case *c)
{
    mt_case_finish(
        s, affine(s, mt_case_input(s, c), c->first, c->count, c->f32 ? MT_F32 : mt_case_activation(s)));
}

void mt_case_add_parts(mt_scope s, const mt_case *c)
{
    mt_value rows = mt_transient(s, MT_F32, (mt_shape){MT_CASE_ROWS, 1, 0});
    float *fill = NULL;
    mt_value table = mt_table_value(s, "parts", c->tokens, c->first + c->cols, &fill);
    for (int64_t i = 0; fill && i < c->tokens * (c->first + c->cols); i++)
        fill[i] = sinf((float)i);
    for (int i = 0; i < c->count; i++) {
        mt_value parameter = mt_case_parameter(mt_sub(s, "%d", i), "bias", (mt_dims){1, {c->cols - i}});
        mt_emit(s, (mt_node){MT_OP_ADD_PARTS, .attributes.first_col = c->first, .in = {rows, table},
                             .out = {mt_gradient_of(s, parameter)}, .joins_previous = i > 0});
    }
}

void mt_case_multiply(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_input(s, c);
    mt_shape shape = mt_shape_of(s, x);
    mt_value b = mt_case_variable(s, "b", mt_case_activation(s), shape);
    x = mt_multiply(s, x, b, 1, mt_case_variable(s, "c", mt_case_activation(s), shape));
    float *fill = NULL;
    mt_value row = mt_table_value(s, "row", 1, c->cols, &fill);
    for (int64_t i = 0; fill && i < c->cols; i++)
        fill[i] = cosf((float)i);
    x = mt_multiply(s, x, row, -0.5F, b);
    mt_case_finish(s, mt_multiply(s, x, b, 0, mt_convert(s, row, mt_case_activation(s))));
}

mt_value mt_case_ranges(mt_scope s, int axis)
{
    return mt_batch_input(s, mt_layout_ranges(mt_case_layout(s), axis));
}

void mt_case_dropout(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_dropout(mt_sub(s, "drop"), mt_case_input(s, c), c->rate));
}

/* There are three drop paths, since each makes only one decision per sample. */
void mt_case_drop_path(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_input(s, c);
    mt_value sum = x;
    for (int path = 0; path < 3; path++)
        sum = mt_add(s, sum, mt_drop_path(mt_sub(s, "path%d", path), x, c->rate));
    mt_case_finish(s, sum);
}

/* Attention's input `name`: a variable, or if `is_projected` a Linear layer of a narrow one. */
static mt_value attended(mt_scope s, const char *name, mt_shape shape, bool is_projected)
{
    if (!is_projected)
        return mt_case_variable(s, name, mt_case_activation(s), shape);
    mt_value narrow = mt_case_variable(s, name, mt_case_activation(s), (mt_shape){shape.axis, 1, 8});
    return affine(mt_sub(s, "%s_projection", name), narrow, 0, shape.cols, mt_case_activation(s));
}

static void attend(mt_scope s, const mt_case *c, int key_axis)
{
    mt_value q = attended(s, "x", (mt_shape){MT_CASE_ROWS, 1, c->cols}, c->projects_q);
    mt_value kv = attended(s, "kv", (mt_shape){key_axis, 1, 2 * c->cols}, c->projects_kv);
    mt_attention_spec spec = {.heads = c->count, .drop_rate = c->rate, .causal = c->causal};
    spec.query_ranges = mt_case_ranges(s, MT_CASE_ROWS);
    spec.key_ranges = mt_case_ranges(s, key_axis);
    mt_case_finish(s, mt_attend(mt_sub(s, "attention"), q, kv, spec));
}

void mt_case_self_attention(mt_scope s, const mt_case *c)
{
    attend(s, c, MT_CASE_ROWS);
}

void mt_case_cross_attention(mt_scope s, const mt_case *c)
{
    attend(s, c, MT_CASE_OTHERS);
}

void mt_case_residual(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_input(s, c);
    for (int round = 0; round < 2; round++) {
        mt_value hidden = affine(s, mt_layer_norm(mt_sub(s, "norm"), x), 0, c->cols, mt_case_activation(s));
        x = mt_add(s, x, mt_dropout(mt_sub(s, "drop%d", round), mt_gelu(s, hidden), c->rate));
        mt_case_loss(s, round ? "late" : "early", x, round ? 1 : 0.25);
    }
    mt_case_loss(s, "only reported", mt_gelu(s, x), 0);
}

static void mix(mt_scope s, const mt_case *c, int64_t outputs, mt_mixer_spec spec)
{
    int64_t inputs = c->over_tokens ? c->tokens : c->cols;
    int64_t stride = c->over_tokens ? mt_round_up(inputs, 8) : inputs;
    mt_shape shape = {MT_CASE_ROWS, c->tokens, c->cols};
    mt_value x = c->without_dx ? mt_case_constant(s, mt_case_activation(s), shape) : mt_case_input(s, c);
    spec.w1 = mt_parameter_value(mt_sub(s, "w1"), (mt_dims){2, {c->count, inputs}}, stride, MT_INIT_NORMAL);
    spec.b1 = mt_case_parameter(s, "b1", (mt_dims){1, {c->count}});
    spec.w2 = mt_case_parameter(s, "w2", (mt_dims){2, {outputs, c->count}});
    spec.b2 = mt_case_parameter(s, "b2", (mt_dims){1, {outputs}});
    spec.over_tokens = c->over_tokens;
    spec.drop_rate = c->rate;
    mt_case_finish(s, mt_mixer(mt_sub(s, "mlp"), x, &spec));
}

void mt_case_half_block(mt_scope s, const mt_case *c)
{
    mt_mixer_spec spec = {.path_rate = c->path_rate};
    mt_norm_parameters(mt_sub(s, "norm"), c->cols, &spec.norm_weight, &spec.norm_bias);
    mix(s, c, c->over_tokens ? c->tokens : c->cols, spec);
}

void mt_case_mlp(mt_scope s, const mt_case *c)
{
    mix(s, c, c->outputs, (mt_mixer_spec){.norm_weight = MT_NONE});
}

/* A Linear layer for a chain to follow, since a chain's fused gradient includes that of the layer's bias.
 * A narrow input keeps the GEMM cheap. */
static mt_value widened(mt_scope s, const mt_case *c)
{
    mt_value narrow = mt_case_constant(s, mt_case_activation(s), (mt_shape){MT_CASE_ROWS, c->tokens, 8});
    return affine(s, narrow, 0, c->cols, mt_case_activation(s));
}

void mt_case_activate(mt_scope s, const mt_case *c)
{
    mt_value active = (c->is_swish ? mt_tanh_gelu : mt_gelu)(s, widened(s, c));
    mt_case_finish(s, mt_dropout(mt_sub(s, "drop"), active, c->rate));
}

void mt_case_add_and_norm(mt_scope s, const mt_case *c)
{
    mt_value skip = mt_case_input(s, c);
    mt_value branch = c->without_bias
                          ? mt_case_variable(s, "branch", mt_case_activation(s), mt_shape_of(s, skip))
                          : widened(s, c);
    branch = mt_dropout(mt_sub(s, "drop"), branch, c->rate);
    mt_value sum = mt_add(s, skip, mt_drop_path(mt_sub(s, "path"), branch, c->path_rate));
    mt_case_finish(s, mt_layer_norm(mt_sub(s, "norm"), sum));
    if (c->reads_sum)
        mt_case_loss(s, "of the sum", sum, 1);
    if (c->rereads_sum)
        mt_case_loss(s, "of the sum again", sum, 1);
}

/* Of the modulation's four chunks, one is never used. One condition for all rows has no gradient, so the loss
 * then reads a plain norm of the same inputs. */
void mt_case_adaln(mt_scope s, const mt_case *c)
{
    enum { CHUNKS = 4, SHARED_ROWS = 3 };
    mt_dtype type = mt_case_activation(s);
    mt_value x = mt_case_input(s, c);
    mt_adaln_spec spec = {.chunks = {c->without_gate ? MT_NO_CHUNK : 2, c->without_shift ? MT_NO_CHUNK : 3,
                                     c->without_shift ? MT_NO_CHUNK : 0}};
    if (c->count > 0) {
        spec.modulation =
            mt_case_variable(s, "modulation", type, (mt_shape){MT_SAMPLES, c->count, CHUNKS * c->cols});
        spec.ranges = mt_case_ranges(s, MT_CASE_ROWS);
    } else {
        float *fill = NULL;
        mt_value table = mt_table_value(s, "modulation", SHARED_ROWS, CHUNKS * c->cols, &fill);
        for (int64_t i = 0; fill && i < c->cols * CHUNKS * SHARED_ROWS; i++)
            fill[i] = sinf((float)i);
        spec.modulation = mt_convert(s, table, type);
        spec.row = 1;
    }
    mt_norm_parameters(mt_sub(s, "norm"), c->cols, &spec.weight, &spec.bias);
    mt_value branch =
        c->without_bias ? mt_case_variable(s, "branch", type, mt_shape_of(s, x)) : widened(s, c);
    mt_value sum = x;
    mt_value y = mt_adaln(mt_sub(s, "norm"), &sum, branch, &spec);
    if (c->count == 0) {
        mt_mark_output(s, "modulated", mt_convert(s, y, MT_F32), 0);
        y = mt_normalize(s, mt_add(s, x, branch), spec.weight, spec.bias);
    }
    mt_case_finish(s, y);
    if (c->reads_sum)
        mt_case_loss(s, "of the sum", sum, 1);
}

/* The settings are far from the usual ones, so that each has a visible effect in a single update. */
void mt_case_optimizer(mt_scope s, const mt_case *c)
{
    mt_case_parameter(s, "weight", (mt_dims){1, {c->cols}});
    mt_adamw adamw = {.beta1 = 0.8, .beta2 = 0.9, .epsilon = 0.05, .weight_decay = 0.3};
    adamw.max_norm = c->max_norm;
    adamw.ema_rate = c->ema_rate;
    mt_optimize(s, adamw);
}
