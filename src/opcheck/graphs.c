/* graphs.c - put one op between seeded inputs and a loss. A builder declares its batch as it goes. */
#include "opcheck/graphs.h"

static mt_layout *layout_of(mt_scope s)
{
    return &s.graph->model_spec->layout;
}

static mt_dtype activation(mt_scope s)
{
    return s.graph->model_spec->activation;
}

static mt_value constant(mt_scope s, mt_dtype type, mt_shape shape)
{
    return mt_batch_input(s, mt_layout_data(layout_of(s), type, shape));
}

static void keep_gradient(mt_scope s, const mt_node *node, mt_value dy, mt_value dx[])
{
    (void)dx;
    mt_mark_output(s, node->name, mt_convert(s, dy, MT_F32), 0);
}

static const mt_op variable = {MT_OP_SCALE, "variable", keep_gradient, NULL};

mt_value mt_case_variable(mt_scope s, const char *name, mt_dtype type, mt_shape shape)
{
    int input = mt_layout_data(layout_of(s), type, shape);
    mt_value x = mt_add_tensor(s, (mt_tensor){MT_BATCH, type, shape, input, true});
    mt_node copy = {.op = &variable, .attributes.factor = 1, .in = {x}, .out = {mt_transient_like(s, x)}};
    return mt_emit(mt_sub(s, "%s", name), copy);
}

void mt_case_loss(mt_scope s, const char *name, mt_value y, double share)
{
    int weights = mt_layout_weights(layout_of(s), mt_shape_of(s, y), MT_COUNTER_SAMPLES);
    mt_measure(s, name, mt_convert(s, y, MT_F32), mt_batch_input(s, weights), share);
}

static mt_value subject(mt_scope s, const mt_case *c)
{
    mt_shape shape = {MT_CASE_ROWS, c->tokens, c->cols};
    return mt_case_variable(s, "x", activation(s), shape);
}

static void conclude(mt_scope s, mt_value y)
{
    y = mt_convert(s, y, MT_F32);
    mt_mark_output(s, "y", y, 0);
    mt_case_loss(s, "objective", y, 1);
}

static mt_value parameter(mt_scope s, const char *name, mt_dims dims)
{
    return mt_parameter_value(mt_sub(s, "%s", name), dims, 0, MT_INIT_NORMAL);
}

static mt_value affine(mt_scope s, mt_value x, int64_t first, int64_t outputs, mt_dtype type)
{
    int64_t cols = mt_shape_of(s, x).cols;
    int64_t stored = outputs + 2 * first;
    mt_value weight = parameter(s, "weight", (mt_dims){2, {stored, cols}});
    mt_value bias = parameter(s, "bias", (mt_dims){1, {stored}});
    weight = mt_parameter_part(s, weight, first * cols, outputs, cols);
    return mt_affine(s, x, weight, mt_parameter_part(s, bias, first, 1, outputs), type);
}

void mt_case_linear(mt_scope s, const mt_case *c)
{
    conclude(s, affine(s, subject(s, c), c->first, c->count, c->f32 ? MT_F32 : activation(s)));
}

void mt_case_lookup(mt_scope s, const mt_case *c)
{
    mt_value table = parameter(s, "table", (mt_dims){2, {c->count, c->cols}});
    conclude(s, mt_lookup(s, table, mt_batch_input(s, mt_layout_labels(layout_of(s), MT_CASE_ROWS))));
}

void mt_case_layer_norm(mt_scope s, const mt_case *c)
{
    conclude(s, mt_layer_norm(s, subject(s, c)));
}

void mt_case_add(mt_scope s, const mt_case *c)
{
    mt_value x = subject(s, c);
    conclude(s, mt_add(s, x, mt_case_variable(s, "other", activation(s), mt_shape_of(s, x))));
}

void mt_case_scale(mt_scope s, const mt_case *c)
{
    float *fill = NULL;
    mt_value table = mt_table_value(s, "factors", c->tokens, c->cols, &fill);
    for (int64_t i = 0; fill && i < c->tokens * c->cols; i++)
        fill[i] = 1 + sinf((float)i);
    mt_value x = mt_convert(s, subject(s, c), c->f32 ? MT_F32 : activation(s));
    conclude(s, mt_scale(s, mt_scale(s, x, -0.7F, table), 1.3F, MT_NONE));
}

void mt_case_gelu(mt_scope s, const mt_case *c)
{
    conclude(s, mt_gelu(s, subject(s, c)));
}

void mt_case_tanh_gelu(mt_scope s, const mt_case *c)
{
    conclude(s, mt_tanh_gelu(s, subject(s, c)));
}

void mt_case_silu(mt_scope s, const mt_case *c)
{
    conclude(s, mt_silu(s, subject(s, c)));
}

void mt_case_multiply(mt_scope s, const mt_case *c)
{
    mt_value x = subject(s, c);
    mt_shape shape = mt_shape_of(s, x);
    mt_value b = mt_case_variable(s, "b", activation(s), shape);
    x = mt_multiply(s, x, b, 1, mt_case_variable(s, "c", activation(s), shape));
    float *fill = NULL;
    mt_value row = mt_table_value(s, "row", 1, c->cols, &fill);
    for (int64_t i = 0; fill && i < c->cols; i++)
        fill[i] = cosf((float)i);
    x = mt_multiply(s, x, row, -0.5F, b);
    conclude(s, mt_multiply(s, x, b, 0, mt_convert(s, row, activation(s))));
}

void mt_case_pick(mt_scope s, const mt_case *c)
{
    mt_picking picking = {
        c->outputs, c->count, c->first, (c->cols - c->first) / c->count, 1, (c->to_cols - 1) / c->count};
    conclude(s, mt_pick(s, subject(s, c), picking, c->to_cols, c->f32 ? MT_F32 : activation(s)));
}

static mt_value ranges_of(mt_scope s, int axis)
{
    return mt_batch_input(s, mt_layout_ranges(layout_of(s), axis));
}

void mt_case_sample_sum(mt_scope s, const mt_case *c)
{
    mt_value x = subject(s, c);
    mt_value ranges = ranges_of(s, MT_CASE_ROWS);
    conclude(s, c->count == 1 ? mt_sample_mean(s, x, ranges) : mt_sample_sum(s, x, ranges, 0.3F));
}

/* The subject only scales the result, so that the case has a gradient. */
void mt_case_diffuse(mt_scope s, const mt_case *c)
{
    mt_shape one = {MT_CASE_ROWS, 1, 1};
    mt_shape noise = {MT_CASE_ROWS, 1, MT_POSE * (c->count - 1)};
    mt_diffusion from = {.first_beta = 0.1, .last_beta = 20};
    from.clean = constant(s, MT_F32, (mt_shape){MT_CASE_ROWS, 1, MT_POSE * c->count});
    from.noise = mt_random_values(mt_sub(s, "noise"), noise, MT_DRAW_NORMAL, 0, 1);
    from.time = mt_random_values(mt_sub(s, "time"), one, MT_DRAW_PER_SAMPLE, MT_LEAST_TIME, c->rate);
    from.prefix_end = mt_random_values(mt_sub(s, "delay"), one, MT_DRAW_PER_SAMPLE, 0, 6);
    from.time_share = mt_random_values(mt_sub(s, "share"), one, MT_DRAW_PER_STEP, 0, 1);
    from.has_prefix = constant(s, MT_F32, one);
    mt_value times;
    mt_value x = mt_diffuse(s, &from, c->cols, c->to_cols, &times);
    conclude(s, mt_multiply(s, subject(s, c), x, 0, MT_NONE));
}

void mt_case_pose_error(mt_scope s, const mt_case *c)
{
    mt_value poses = mt_convert(s, subject(s, c), MT_F32);
    conclude(s, mt_pose_error(s, poses, constant(s, MT_F32, mt_shape_of(s, poses))));
}

void mt_case_intrusion(mt_scope s, const mt_case *c)
{
    mt_value poses = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_SAMPLES, 1, c->cols});
    mt_intrusion_spec spec = {.margin = c->rate, .edge_points = (int)c->count};
    spec.box = mt_scale(s, constant(s, MT_F32, (mt_shape){MT_SAMPLES, 1, MT_BOX_SIZES}), 0.3F, MT_NONE);
    /* To one side, since the direction of a tiny distance is mostly rounding. */
    float *fill = NULL;
    mt_value aside = mt_table_value(s, "aside", 1, MT_SEGMENT, &fill);
    if (fill)
        fill[1] = fill[3] = 3;
    spec.segments = constant(s, MT_F32, (mt_shape){MT_CASE_ROWS, c->tokens, MT_SEGMENT});
    spec.segments = mt_multiply(s, spec.segments, aside, -2.7F, aside);
    spec.ranges = ranges_of(s, MT_CASE_ROWS);
    conclude(s, mt_box_intrusion(s, poses, &spec));
}

void mt_case_cross_entropy(mt_scope s, const mt_case *c)
{
    mt_value logits = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_CASE_ROWS, 1, c->count});
    mt_value labels = mt_batch_input(s, mt_layout_labels(layout_of(s), MT_CASE_ROWS));
    mt_argmax(s, logits);
    conclude(s, mt_cross_entropy(s, logits, labels, NULL));
}

void mt_case_dropout(mt_scope s, const mt_case *c)
{
    conclude(s, mt_dropout(mt_sub(s, "drop"), subject(s, c), c->rate));
}

/* Several, since one makes only a decision per sample. */
void mt_case_drop_path(mt_scope s, const mt_case *c)
{
    mt_value x = subject(s, c);
    mt_value sum = x;
    for (int path = 0; path < 3; path++)
        sum = mt_add(s, sum, mt_drop_path(mt_sub(s, "path%d", path), x, c->rate));
    conclude(s, sum);
}

void mt_case_rope(mt_scope s, const mt_case *c)
{
    conclude(s, mt_rope(s, subject(s, c), 100));
}

void mt_case_grid_rope(mt_scope s, const mt_case *c)
{
    mt_input places = {MT_ROLE_LABEL, MT_I32, {MT_CASE_ROWS, 1, c->first}};
    mt_grid_rope_spec spec = {c->first == 2 ? mt_identity_of(s, MT_CASE_ROWS)
                                            : mt_batch_input(s, mt_layout_input(layout_of(s), places)),
                              {7, 5, 6},
                              c->outputs,
                              c->to_cols,
                              100,
                              c->is_doubled};
    conclude(s, mt_grid_rope(s, subject(s, c), &spec));
}

void mt_case_transpose(mt_scope s, const mt_case *c)
{
    conclude(s, mt_transpose(s, subject(s, c), c->to_tokens, c->to_cols));
}

void mt_case_mean(mt_scope s, const mt_case *c)
{
    conclude(s, mt_mean_of_tokens(s, subject(s, c)));
}

static mt_value indices_of_others(mt_scope s, int axis)
{
    return mt_batch_input(s, mt_layout_indices(layout_of(s), axis, MT_CASE_OTHERS));
}

void mt_case_gather(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_variable(s, "x", activation(s), (mt_shape){MT_CASE_OTHERS, c->tokens, c->cols});
    conclude(s, mt_gather(s, x, indices_of_others(s, MT_CASE_ROWS)));
}

/* The sources differ in length, and not all have a gradient. */
void mt_case_scatter(mt_scope s, const mt_case *c)
{
    mt_value sources[MT_MAX_SOURCES];
    mt_value indices[MT_MAX_SOURCES];
    for (int i = 0; i < c->count && i < MT_MAX_SOURCES; i++) {
        mt_shape shape = {i % 3 == 1 ? MT_SAMPLES : MT_CASE_ROWS, 1, c->cols};
        sources[i] = i % 2 ? constant(s, activation(s), shape)
                           : mt_case_variable(mt_sub(s, "source%d", i), "x", activation(s), shape);
        indices[i] = indices_of_others(s, shape.axis);
    }
    conclude(s, mt_scatter(s, sources, indices, (int)c->count, MT_CASE_OTHERS));
}

static void attend(mt_scope s, const mt_case *c, int key_axis)
{
    mt_value q = subject(s, c);
    mt_value kv = mt_case_variable(s, "kv", activation(s), (mt_shape){key_axis, 1, 2 * c->cols});
    mt_attention_spec spec = {.heads = c->count, .drop_rate = c->rate, .causal = c->causal};
    spec.query_ranges = ranges_of(s, MT_CASE_ROWS);
    spec.key_ranges = ranges_of(s, key_axis);
    conclude(s, mt_attend(mt_sub(s, "attention"), q, kv, spec));
}

void mt_case_self_attention(mt_scope s, const mt_case *c)
{
    attend(s, c, MT_CASE_ROWS);
}

void mt_case_cross_attention(mt_scope s, const mt_case *c)
{
    attend(s, c, MT_CASE_OTHERS);
}

void mt_case_distance(mt_scope s, const mt_case *c)
{
    mt_value a = mt_convert(s, subject(s, c), MT_F32);
    conclude(s, mt_distance(s, a, constant(s, MT_F32, mt_shape_of(s, a)), (float)c->rate));
}

void mt_case_residual(mt_scope s, const mt_case *c)
{
    mt_value x = subject(s, c);
    for (int round = 0; round < 2; round++) {
        mt_value hidden = affine(s, mt_layer_norm(mt_sub(s, "norm"), x), 0, c->cols, activation(s));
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
    mt_value x = c->without_dx ? constant(s, activation(s), shape) : subject(s, c);
    spec.w1 = mt_parameter_value(mt_sub(s, "w1"), (mt_dims){2, {c->count, inputs}}, stride, MT_INIT_NORMAL);
    spec.b1 = parameter(s, "b1", (mt_dims){1, {c->count}});
    spec.w2 = parameter(s, "w2", (mt_dims){2, {outputs, c->count}});
    spec.b2 = parameter(s, "b2", (mt_dims){1, {outputs}});
    spec.over_tokens = c->over_tokens;
    spec.drop_rate = c->rate;
    conclude(s, mt_mixer(mt_sub(s, "mlp"), x, &spec));
}

void mt_case_half_block(mt_scope s, const mt_case *c)
{
    mt_mixer_spec spec = {.w1 = MT_NONE};
    mt_norm_parameters(mt_sub(s, "norm"), c->cols, &spec.norm_weight, &spec.norm_bias);
    mix(s, c, c->over_tokens ? c->tokens : c->cols, spec);
}

void mt_case_mlp(mt_scope s, const mt_case *c)
{
    mix(s, c, c->outputs, (mt_mixer_spec){.norm_weight = MT_NONE});
}

/* A chain's gradient ends in a product's bias. A narrow input keeps that product cheap. */
static mt_value widened(mt_scope s, const mt_case *c)
{
    mt_value narrow = constant(s, activation(s), (mt_shape){MT_CASE_ROWS, c->tokens, 8});
    return affine(s, narrow, 0, c->cols, activation(s));
}

void mt_case_activate(mt_scope s, const mt_case *c)
{
    conclude(s, mt_dropout(mt_sub(s, "drop"), mt_gelu(s, widened(s, c)), c->rate));
}

void mt_case_add_and_norm(mt_scope s, const mt_case *c)
{
    mt_value skip = subject(s, c);
    mt_value branch = mt_dropout(mt_sub(s, "drop"), widened(s, c), c->rate);
    mt_value sum = mt_add(s, skip, mt_drop_path(mt_sub(s, "path"), branch, c->path_rate));
    conclude(s, mt_layer_norm(mt_sub(s, "norm"), sum));
    if (c->reads_sum)
        mt_case_loss(s, "of the sum", sum, 1);
}

/* Far from the usual values, so that each shows in a single update. */
void mt_case_optimizer(mt_scope s, const mt_case *c)
{
    parameter(s, "weight", (mt_dims){1, {c->cols}});
    mt_adamw adamw = {.beta1 = 0.8, .beta2 = 0.9, .epsilon = 0.05, .weight_decay = 0.3};
    adamw.max_norm = c->max_norm;
    adamw.ema_rate = c->ema_rate;
    mt_optimize(s, adamw);
}
