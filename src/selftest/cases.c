/* cases.c - the self-test's cases: a builder for each op's graph, and the table of sizes at which it runs.
 * The tests of both back ends and of the gradients run the same table, and fail until it reaches every op.
 *
 * Sizes lie below, at and above those at which kernels cut their work:
 *
 *   CPU   vectors of 4, 8 and 16; panels of 32 and 64; blocks of 48 queries and of 96 and 128 rows;
 *         gradient tiles of 256; tasks of 16,384 values
 *   GPU   loads of 8; warps and tiles of 32; blocks of 256; split-K for long sums;
 *         tensor-core tiles of 16, in blocks of 64 and 128 rows; Mixers padded to 32, 64 and 128 */
#include "selftest/cases.h"

#include "opcheck/graphs.h"
#include "selftest/decoding_cases.h"

/* An embedding table of `count` rows. */
static void build_lookup(mt_scope s, const mt_case *c)
{
    mt_value table = mt_case_parameter(s, "table", (mt_dims){2, {c->count, c->cols}});
    mt_case_finish(s,
                   mt_lookup(s, table, mt_batch_input(s, mt_layout_labels(mt_case_layout(s), MT_CASE_ROWS))));
}

static void build_layer_norm(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_layer_norm(s, mt_case_input(s, c)));
}

static void build_add(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_input(s, c);
    mt_case_finish(s, mt_add(s, x, mt_case_variable(s, "other", mt_case_activation(s), mt_shape_of(s, x))));
}

/* By a factor and a table, and then by a factor alone; in fp32 if `f32`. */
static void build_scale(mt_scope s, const mt_case *c)
{
    float *fill = NULL;
    mt_value table = mt_table_value(s, "factors", c->tokens, c->cols, &fill);
    for (int64_t i = 0; fill && i < c->tokens * c->cols; i++)
        fill[i] = 1 + sinf((float)i);
    mt_value x = mt_convert(s, mt_case_input(s, c), c->f32 ? MT_F32 : mt_case_activation(s));
    mt_case_finish(s, mt_scale(s, mt_scale(s, x, -0.7F, table), 1.3F, MT_NONE));
}

static void build_gelu(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_gelu(s, mt_case_input(s, c)));
}

static void build_tanh_gelu(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_tanh_gelu(s, mt_case_input(s, c)));
}

static void build_silu(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_silu(s, mt_case_input(s, c)));
}

/* `count` runs of `outputs` columns, from column `first` on, into rows of `to_cols`; in fp32 if `f32`. */
static void build_pick(mt_scope s, const mt_case *c)
{
    mt_picking picking = {
        c->outputs, c->count, c->first, (c->cols - c->first) / c->count, 1, (c->to_cols - 1) / c->count};
    mt_case_finish(
        s, mt_pick(s, mt_case_input(s, c), picking, c->to_cols, c->f32 ? MT_F32 : mt_case_activation(s)));
}

/* The sum over each sample, or the mean if `count` is 1. */
static void build_sample_sum(mt_scope s, const mt_case *c)
{
    mt_value x = mt_case_input(s, c);
    mt_value ranges = mt_case_ranges(s, MT_CASE_ROWS);
    mt_case_finish(s, c->count == 1 ? mt_sample_mean(s, x, ranges) : mt_sample_sum(s, x, ranges, 0.3F));
}

/* Paths of `count` poses at times up to `rate`, with every kind of draw. x only scales the result, so that
 * the case has a gradient. */
static void build_diffuse(mt_scope s, const mt_case *c)
{
    mt_shape one = {MT_CASE_ROWS, 1, 1};
    mt_shape noise = {MT_CASE_ROWS, 1, MT_POSE * (c->count - 1)};
    mt_diffusion from = {.first_beta = 0.1, .last_beta = 20};
    from.clean = mt_case_constant(s, MT_F32, (mt_shape){MT_CASE_ROWS, 1, MT_POSE * c->count});
    from.noise = mt_random_values(mt_sub(s, "noise"), noise, MT_DRAW_NORMAL, 0, 1);
    from.time = mt_random_values(mt_sub(s, "time"), one, MT_DRAW_PER_SAMPLE, MT_LEAST_TIME, c->rate);
    from.prefix_end = mt_random_values(mt_sub(s, "delay"), one, MT_DRAW_PER_SAMPLE, 0, 6);
    from.time_share = mt_random_values(mt_sub(s, "share"), one, MT_DRAW_PER_STEP, 0, 1);
    from.has_prefix = mt_case_constant(s, MT_F32, one);
    from.ranges = mt_case_ranges(s, MT_CASE_ROWS);
    mt_value times;
    mt_value x = mt_diffuse(s, &from, c->cols, (mt_shape){MT_SAMPLES, 3, c->to_cols}, &times);
    mt_case_finish(s, mt_multiply(s, mt_case_input(s, c), x, 0, MT_NONE));
}

static void build_pose_error(mt_scope s, const mt_case *c)
{
    mt_value poses = mt_convert(s, mt_case_input(s, c), MT_F32);
    mt_case_finish(s, mt_pose_error(s, poses, mt_case_constant(s, MT_F32, mt_shape_of(s, poses))));
}

/* `cols` / 4 poses per sample and `tokens` segments per row, with the margin `rate` and `count` points per
 * edge. */
static void build_intrusion(mt_scope s, const mt_case *c)
{
    mt_value poses = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_SAMPLES, 1, c->cols});
    mt_intrusion_spec spec = {.margin = c->rate, .edge_points = (int)c->count};
    spec.box =
        mt_scale(s, mt_case_constant(s, MT_F32, (mt_shape){MT_SAMPLES, 1, MT_BOX_SIZES}), 0.3F, MT_NONE);
    /* The segments lie to one side of the poses, since the direction of a tiny distance is mostly
     * rounding. */
    float *fill = NULL;
    mt_value aside = mt_table_value(s, "aside", 1, MT_SEGMENT, &fill);
    if (fill)
        fill[1] = fill[3] = 3;
    spec.segments = mt_case_constant(s, MT_F32, (mt_shape){MT_CASE_ROWS, c->tokens, MT_SEGMENT});
    spec.segments = mt_multiply(s, spec.segments, aside, -2.7F, aside);
    spec.ranges = mt_case_ranges(s, MT_CASE_ROWS);
    mt_case_finish(s, mt_box_intrusion(s, poses, &spec));
}

/* Cross-entropy and argmax over `count` classes. */
static void build_cross_entropy(mt_scope s, const mt_case *c)
{
    mt_value logits = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_CASE_ROWS, 1, c->count});
    mt_value labels = mt_batch_input(s, mt_layout_labels(mt_case_layout(s), MT_CASE_ROWS));
    mt_argmax(s, logits);
    mt_case_finish(s, mt_cross_entropy(s, logits, labels, NULL));
}

static void build_rope(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_rope(s, mt_case_input(s, c), 100));
}

/* `outputs` heads of `to_cols` channels. A place is `first` integers below `count`, or if `first` is 2 the
 * row's identity. */
static void build_grid_rope(mt_scope s, const mt_case *c)
{
    mt_input places = {MT_ROLE_LABEL, MT_I32, {MT_CASE_ROWS, 1, c->first}};
    mt_grid_rope_spec spec = {c->first == 2 ? mt_identity_of(s, MT_CASE_ROWS)
                                            : mt_batch_input(s, mt_layout_input(mt_case_layout(s), places)),
                              {7, 5, 6},
                              c->outputs,
                              c->to_cols,
                              100,
                              c->is_doubled};
    mt_case_finish(s, mt_grid_rope(s, mt_case_input(s, c), &spec));
}

static void build_transpose(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_transpose(s, mt_case_input(s, c), c->to_tokens, c->to_cols));
}

static void build_mean(mt_scope s, const mt_case *c)
{
    mt_case_finish(s, mt_mean_of_tokens(s, mt_case_input(s, c)));
}

static mt_value indices_of_others(mt_scope s, int axis)
{
    return mt_batch_input(s, mt_layout_indices(mt_case_layout(s), axis, MT_CASE_OTHERS));
}

/* The rows are gathered from `others`. */
static void build_gather(mt_scope s, const mt_case *c)
{
    mt_value x =
        mt_case_variable(s, "x", mt_case_activation(s), (mt_shape){MT_CASE_OTHERS, c->tokens, c->cols});
    mt_case_finish(s, mt_gather(s, x, indices_of_others(s, MT_CASE_ROWS)));
}

/* `count` sources are scattered into `others`. They differ in length, and not all have a gradient. */
static void build_scatter(mt_scope s, const mt_case *c)
{
    mt_value sources[MT_MAX_SOURCES];
    mt_value indices[MT_MAX_SOURCES];
    for (int i = 0; i < c->count && i < MT_MAX_SOURCES; i++) {
        mt_shape shape = {i % 3 == 1 ? MT_SAMPLES : MT_CASE_ROWS, 1, c->cols};
        sources[i] = i % 2 ? mt_case_constant(s, mt_case_activation(s), shape)
                           : mt_case_variable(mt_sub(s, "source%d", i), "x", mt_case_activation(s), shape);
        indices[i] = indices_of_others(s, shape.axis);
    }
    mt_case_finish(s, mt_scatter(s, sources, indices, (int)c->count, MT_CASE_OTHERS));
}

/* `rate` serves as epsilon. */
static void build_distance(mt_scope s, const mt_case *c)
{
    mt_value a = mt_convert(s, mt_case_input(s, c), MT_F32);
    mt_case_finish(s, mt_distance(s, a, mt_case_constant(s, MT_F32, mt_shape_of(s, a)), (float)c->rate));
}

#define FUSED .fused = true
/* A case's `beside`, from its builder and its members from `tokens` on. */
#define BESIDE(builder, ...)               \
    .beside = &(const mt_case)             \
    {                                      \
        "", builder, .tokens = __VA_ARGS__ \
    }

/* clang-format off */
const mt_case mt_cases[] = {
    /* name                                builder           rows         tokens cols count */
    {"linear, one value",                  mt_case_linear,   {{1}},           1,   1,   1},
    {"linear, 3 to 5",                     mt_case_linear,   {{2, 3}},        1,   3,   5},
    {"linear, 4 to 7",                     mt_case_linear,   {{6}},           1,   4,   7},
    {"linear, 8 to 8",                     mt_case_linear,   {{4}},           2,   8,   8},
    {"linear, 9 to 15",                    mt_case_linear,   {{7}},           1,   9,  15},
    {"linear, 16 to 17",                   mt_case_linear,   {{13}},          1,  16,  17},
    {"linear, 31 to 33, 95 rows",          mt_case_linear,   {{19}},          5,  31,  33},
    {"linear, 32 to 32, 96 rows",          mt_case_linear,   {{12}},          8,  32,  32},
    {"linear, 33 to 31, 97 rows",          mt_case_linear,   {{97}},          1,  33,  31},
    {"linear, 17 to 16, 127 rows",         mt_case_linear,   {{127}},         1,  17,  16},
    {"linear, 24 to 64, 128 rows",         mt_case_linear,   {{16}},          8,  24,  64},
    {"linear, 15 to 65, 129 rows",         mt_case_linear,   {{43}},          3,  15,  65},
    {"linear, 255 to 257",                 mt_case_linear,   {{5}},           1, 255, 257},
    {"linear, 256 to 256",                 mt_case_linear,   {{8}},           1, 256, 256},
    {"linear, 257 to 255",                 mt_case_linear,   {{3}},           1, 257, 255},
    {"linear, tiles and parts",            mt_case_linear,   {{131}},         1, 264,  40},
    {"linear, 520 to 257",                 mt_case_linear,   {{2}},           1, 520, 257},
    {"linear, long input",                 mt_case_linear,   {{8}},           1, 4104,  8},
    {"linear, long output",                mt_case_linear,   {{3}},           1,   8, 4104},
    {"linear, many rows",                  mt_case_linear,   {{400, 113}},    8,   8,  16},
    {"linear, many ragged rows",           mt_case_linear,   {{1367}},        3,   5,   7},
    {"linear, fp32 output",                mt_case_linear,   {{20}, 3},       1,  32,  24, .f32 = true},
    {"linear, ragged fp32 output",         mt_case_linear,   {{11}},          3,  13,   3, .f32 = true},
    {"linear, aligned part",               mt_case_linear,   {{9}},           1,  16,  32, .first = 16},
    {"linear, part at an odd offset",      mt_case_linear,   {{9}},           1,  15,  30, .first = 15},
    {"linear, only the bias unaligned",    mt_case_linear,   {{16}},          1,  16,  16, .first = 3},
    {"linear, part at an offset of 36",    mt_case_linear,   {{10}},          1,   6,  12, .first = 6, .f32 = true},
    {"linear, no rows",                    mt_case_linear,   {{0}},           4,   8,   8},

    {"lookup, one value",                  build_lookup,     {{9}},           1,   1,   1},
    {"lookup, 7 columns",                  build_lookup,     {{5, 9}, 3},     1,   7,   4},
    {"lookup, 32 columns",                 build_lookup,     {{33}},          1,  32,  10},
    {"lookup, 257 columns",                build_lookup,     {{12}},          1, 257,   3},
    {"lookup, summed in parts",            build_lookup,     {{1100}, 1},     1,  33,   5},
    {"lookup, no rows",                    build_lookup,     {{0}},           1,   8,   2},

    {"layer norm, 1 column",               build_layer_norm,   {{3}},         1,   1},
    {"layer norm, 7 columns",              build_layer_norm,   {{3}, 2},      3,   7},
    {"layer norm, 16 columns",             build_layer_norm,   {{8}},         1,  16},
    {"layer norm, 31 columns",             build_layer_norm,   {{7}},         1,  31},
    {"layer norm, 32 columns",             build_layer_norm,   {{4}},         8,  32},
    {"layer norm, 33 columns",             build_layer_norm,   {{9}},         1,  33},
    {"layer norm, 257 columns",            build_layer_norm,   {{5}},         1, 257},
    {"layer norm, 520 columns",            build_layer_norm,   {{9}},         1, 520},
    {"layer norm, 2100 columns",           build_layer_norm,   {{9}},         1, 2100},
    {"layer norm, wide, summed in parts",  build_layer_norm,   {{49}},        1, 2056},
    {"layer norm, summed in parts",        build_layer_norm,   {{345}},       3,  17},
    {"layer norm, summed in many parts",   build_layer_norm,   {{580}},       1, 130},
    {"layer norm, far from 0",             build_layer_norm,   {{6}},         1,  40, .mean = 30},
    {"layer norm, near epsilon",           build_layer_norm,   {{6}},         1,  12, .deviation = 0.004},
    {"layer norm, all zeros",              build_layer_norm,   {{2}},         1,   9, .zeros = true},
    {"layer norm, no rows",                build_layer_norm,   {{0}},         2,   8},

    {"add, one value",                     build_add,        {{1}},           1,   1},
    {"add, 255 values",                    build_add,        {{5}},           3,  17},
    {"add, 2048 values",                   build_add,        {{8}},           8,  32},
    {"add, 8224 values",                   build_add,        {{257}},         1,  32},
    {"add, 16,385 values",                 build_add,        {{29}},          5, 113},
    {"scale, 15 per element",              build_scale,      {{17}, 1},       3,   5},
    {"scale, 64 per element",              build_scale,      {{33}},          2,  32},
    {"scale, in fp32",                     build_scale,      {{7}},          20,   2, .f32 = true},
    {"scale, several tasks",               build_scale,      {{130}},         1, 129},
    {"gelu, 3 values",                     build_gelu,       {{3}},           1,   1},
    {"gelu, 256 values",                   build_gelu,       {{8}},           1,  32},
    {"gelu, 16,385 values",                build_gelu,       {{29}},          5, 113, .deviation = 3},
    {"gelu, far tails",                    build_gelu,       {{257}},         1,   1, .deviation = 20},
    {"tanh gelu, 255 values",              build_tanh_gelu,   {{5}},          3,  17},
    {"tanh gelu, 16,385 values",           build_tanh_gelu,   {{29}},         5, 113, .deviation = 3},
    {"tanh gelu, far tails",               build_tanh_gelu,   {{257}},        1,   1, .deviation = 20},
    {"silu, 256 values",                   build_silu,       {{8}},           1,  32, .deviation = 3},
    {"silu, far tails",                    build_silu,       {{37}},          1,   7, .deviation = 80},
    {"multiply, one row",                  mt_case_multiply, {{1}},           1,   9},
    {"multiply, 32 columns",               mt_case_multiply, {{4, 3}, 2},     2,  32},
    {"multiply, several tasks",            mt_case_multiply, {{67}},          1, 257},

    {"dropout, 1 per element",             mt_case_dropout,  {{9, 0, 8}, 2},  1,   1, .rate = 0.5},
    {"dropout, 21 per element",            mt_case_dropout,  {{5, 7}, 1},     3,   7, .rate = 0.1},
    {"dropout, 256 per element",           mt_case_dropout,  {{2, 3}},        8,  32, .rate = 0.9},
    {"dropout, several tasks",             mt_case_dropout,  {{40, 25}},      1, 257, .rate = 0.25},
    {"drop path, 9 per element",           mt_case_drop_path, {{2, 3, 1, 4}, 2}, 1, 9, .rate = 0.5},
    {"drop path, 64 per element",          mt_case_drop_path, {{1, 2, 2, 1}}, 4,  16, .rate = 0.3},

    {"rope, one pair",                     build_rope,       {{3}},           5,   2},
    {"rope, 3 pairs",                      build_rope,       {{4}, 1},        7,   6},
    {"rope, 16 pairs",                     build_rope,       {{3}},           8,  32},
    {"rope, 17 pairs, several tasks",      build_rope,       {{25}},         20,  34},
    {"grid turn, by slot",                 build_grid_rope,   {{40, 0, 9}, 2}, 1, 32,   0, .first = 2, .outputs = 1, .to_cols = 32},
    {"grid turn, by number, with values",  build_grid_rope,   {{7, 12}, 1},   1, 256, 210, .first = 1, .outputs = 2, .to_cols = 64},
    {"grid turn, by position",             build_grid_rope,   {{5, 6}, 3},    1, 192,   5, .first = 3, .outputs = 2, .to_cols = 96},
    {"grid turn, doubled, by slot",        build_grid_rope,   {{33}},         1,  99,   0, .first = 2, .outputs = 3, .to_cols = 32, .is_doubled = true},
    {"grid turn, doubled, several tasks",  build_grid_rope,   {{50, 41}, 1},  1, 192,   5, .first = 3, .outputs = 1, .to_cols = 96, .is_doubled = true},
    {"grid turn, no rows",                 build_grid_rope,   {{0}},          1,  32,   5, .first = 3, .outputs = 1, .to_cols = 32},

    {"transpose, 1 x 1",                   build_transpose,   {{3}},          1,   1, .to_tokens = 1, .to_cols = 1},
    {"transpose, 7 x 9",                   build_transpose,   {{3}, 1},       7,   9, .to_tokens = 9, .to_cols = 7},
    {"transpose, 16 x 32",                 build_transpose,   {{2}},         16,  32, .to_tokens = 32, .to_cols = 16},
    {"transpose, 31 x 33, several tasks",  build_transpose,   {{18}},        31,  33, .to_tokens = 33, .to_cols = 31},
    {"transpose, padded",                  build_transpose,   {{3}},         20,  17, .to_tokens = 17, .to_cols = 24},
    {"transpose, cropped",                 build_transpose,   {{2}},         65,  40, .to_tokens = 15, .to_cols = 65},
    {"transpose, padded by whole tiles",   build_transpose,   {{2}},          3,   5, .to_tokens = 37, .to_cols = 66},
    {"mean, 1 token",                      build_mean,       {{4}},           1,   5},
    {"mean, 8 tokens",                     build_mean,       {{3}, 2},        8,  32},
    {"mean, 19 tokens, 72 columns",        build_mean,       {{9}},          19,  72},
    {"mean, 33 tokens, several tasks",     build_mean,       {{31}},         33,  17},
    {"mean, 257 columns",                  build_mean,       {{2}},           3, 257},

    {"gather, 1 column",                   build_gather,     {{3, 9}, 2},     1,   1, .others = {{6, 4}, 1}},
    {"gather, 32 columns",                 build_gather,     {{5, 0, 4}},     1,  32, .others = {{9, 2, 7}, 3}},
    {"gather, 257 columns, several tasks", build_gather,     {{40, 30}},      1, 257, .others = {{45, 25}}},
    {"gather, from rows of 3 tokens",      build_gather,     {{6, 5}, 1},     3,   9, .others = {{7, 8}, 1}},
    {"gather, from nothing",               build_gather,     {{2}, 1},        1,   8},
    {"gather, nothing",                    build_gather,     {{0}},           1,   8, .others = {{3}}},
    {"scatter, 3 sources",                 build_scatter,    {{4, 2}, 1},     1,  17,  3, {{9, 7}, 2}, 1},
    {"scatter, 12 sources",                build_scatter,    {{3, 1}},        1,   8, 12, {{30, 14}}},
    {"scatter, several tasks",             build_scatter,    {{50}},          1, 257,  3, {{260}}},
    {"scatter, empty sources",             build_scatter,    {{0}},           1,  16,  3, {{2, 3}, 1}},
    {"pick, one run, padded",              build_pick,       {{5}, 1},        1,  20,  1, .outputs = 20, .to_cols = 24},
    {"pick, pairs into fp32",              build_pick,       {{3}},           2,  44,  4, .outputs = 2, .first = 4, .to_cols = 9, .f32 = true},
    {"pick, long runs, several tasks",     build_pick,       {{130}},         1, 100,  3, .outputs = 17, .first = 3, .to_cols = 130},
    {"sample sum, 1 column",               build_sample_sum,   {{3}},         1,   1},
    {"sample sum, 33 columns",             build_sample_sum,   {{0, 9, 0, 0, 1, 30}, 3}, 1, 33, .padding_samples = 2},
    {"sample average, 32 columns",         build_sample_sum,   {{7, 0, 2}, 1}, 1, 32,  1},
    {"sample average, 136 columns",        build_sample_sum,   {{65, 1, 64}, 2}, 1, 136, 1},
    {"sample average, several tasks",      build_sample_sum,   {{70, 65, 3, 64, 1}}, 1, 257, 1},
    {"sample sum, no rows",                build_sample_sum,   {{0}},         1,   8},

    {"diffuse, 2 poses",                   build_diffuse,    {{3, 2}, 1},     1,   8,  2, .to_cols = 9, .rate = 0.999},
    {"diffuse, 81 poses, several tasks",   build_diffuse,    {{21, 0, 9, 30}}, 1, 328, 81, .to_cols = 88, .rate = 0.999},
    {"diffuse, earliest times",            build_diffuse,    {{2, 3, 2, 2}},  1,  44, 11, .to_cols = 11, .rate = 0.002},

    /* name                                builder                  queries       tokens cols heads keys */
    {"attention, heads of 1",              mt_case_self_attention,  {{3, 1, 5}},      1,   3,  3},
    {"attention, heads of 5",              mt_case_self_attention,  {{7, 0, 9}, 3},   1,  15,  3, .padding_samples = 2},
    {"attention, heads of 16",             mt_case_self_attention,  {{15, 16, 17}},   1,  32,  2},
    {"attention, heads of 32",             mt_case_self_attention,  {{31, 32, 33}, 1}, 1, 32,  1},
    {"attention, heads of 48",             mt_case_self_attention,  {{6, 11}},        1,  96,  2},
    {"attention, heads of 64",             mt_case_self_attention,  {{64, 18}},       1,  64,  1},
    {"attention, heads of 72",             mt_case_self_attention,  {{9, 4}, 2},      1, 144,  2},
    {"attention, heads of 130",            mt_case_self_attention,  {{5, 10}},        1, 130,  1},
    {"attention, 47 to 49 queries",        mt_case_cross_attention, {{47, 48, 49}},   1,   8,  1, {{3, 8, 5}}},
    {"attention, 257 queries",             mt_case_cross_attention, {{257}, 2},       1,   4,  1, {{6}}},
    {"attention, 257 keys",                mt_case_cross_attention, {{3, 2}},         1,   8,  2, {{257, 64}, 3}},
    {"attention, no query or no key",      mt_case_cross_attention, {{0, 4, 3, 2}, 2}, 1, 12,  2, {{5, 0, 1, 0}, 1}, 1},
    {"attention, 7 samples",               mt_case_self_attention,  {{2, 33, 0, 0, 29, 1, 31}}, 1, 4, 1},
    {"attention, no room for queries",     mt_case_cross_attention, {{0}},            1,   8,  2, {{3, 4}}},
    {"attention, no room for keys",        mt_case_cross_attention, {{3, 4}},         1,   8,  2},
    {"attention, sharp scores",            mt_case_self_attention,  {{12, 35}},       1,   8,  1, .deviation = 6},
    {"attention, causal",                  mt_case_self_attention,  {{1, 17, 50}, 2}, 1,  16,  2, .causal = true},
    {"attention, causal, other keys",      mt_case_cross_attention, {{9, 3}},         1,  10,  2, {{4, 34}}, .causal = true},
    {"attention, dropout",                 mt_case_cross_attention, {{5, 49}, 1},     1,  16,  2, {{35, 9}, 2}, .rate = 0.3},
    {"attention, causal with dropout",     mt_case_self_attention,  {{20, 7}},        1,  21,  3, .causal = true, .rate = 0.5},

    /* name                                builder                  samples       tokens cols heads keys */
    {"cache, one value",                   mt_case_cached_attention, {{1}},           1,   1,  1},
    {"cache, heads of 5",                  mt_case_cached_attention, {{1, 1, 1}},     4,  15,  3, .padding_samples = 1},
    {"cache, heads of 32",                 mt_case_cached_attention, {{1, 1}},        3,  64,  2, .outputs = 2},
    {"cache, heads of 128, 9 tokens",      mt_case_cached_attention, {{1, 1}},        9, 128,  1},
    {"cache, several tasks",               mt_case_cached_attention, {{1}},           2, 136, 17, .padding_samples = 60},
    {"one query, heads of 8",              mt_case_range_attention, {{0}},            1,  16,  2, {{127, 128, 129}, 2}},
    {"one query, heads of 9",              mt_case_range_attention, {{0}},            1,  27,  3, {{63, 0, 65, 1}, 1}, 1},
    {"one query, heads of 32",             mt_case_range_attention, {{0}},            1,  64,  2, {{31, 32, 33, 100}}},
    {"one query, heads of 72",             mt_case_range_attention, {{0}},            1,  72,  1, {{15, 16, 17}}},
    {"one query, heads of 256",            mt_case_range_attention, {{0}},            1, 256,  1, {{3, 4, 5}}},
    {"one query, heads of 264",            mt_case_range_attention, {{0}},            1, 528,  2, {{9, 2}}},
    {"one query, heads of 515",            mt_case_range_attention, {{0}},            1, 515,  1, {{6}, 1}},
    {"one query, sharp scores",            mt_case_range_attention, {{0}},            1,  16,  1, {{150, 12}}, .deviation = 6},
    {"one query, no room for keys",        mt_case_range_attention, {{3, 4}},         1,   8,  2},

    {"distance, one pair",                 build_distance,   {{1}},           1,   2, .rate = 0.1},
    {"distance, 257 pairs",                build_distance,   {{256}, 1},      1,   2},
    {"distance, several tasks",            build_distance,   {{103}},        80,   4, .rate = 0.5},
    {"distance, of 0",                     build_distance,   {{3}},           2,   2, .zeros = true},
    {"pose error, one pose",               build_pose_error,   {{1}},         1,   4},
    {"pose error, several tasks",          build_pose_error,   {{51}, 1},     1, 324},
    {"pose error, of 0",                   build_pose_error,   {{3}},         2,   8, .zeros = true},
    {"intrusion, corners only",            build_intrusion,   {{1, 0, 2}, 1}, 1,  20,  1, .rate = 4, .padding_samples = 1},
    {"intrusion, 33 poses",                build_intrusion,   {{1, 1}},       2, 132,  3, .rate = 2.5},
    {"intrusion, 31 to 66 segments",       build_intrusion,   {{31, 32, 66}}, 1,   8,  1, .rate = 2.2},
    {"intrusion, no segments",             build_intrusion,   {{0}},          3,   8,  3, .rate = 1},
    {"cross-entropy, 1 class",             build_cross_entropy,   {{4}},      1,   1,  1},
    {"cross-entropy, 5 classes",           build_cross_entropy,   {{200, 57}, 2}, 1, 1, 5},
    {"cross-entropy, 17 classes, sharp",   build_cross_entropy,   {{70}},     1,   1, 17, .deviation = 20},
    {"cross-entropy, ties",                build_cross_entropy,   {{90}},     1,   1, 20, .zeros = true},
    {"cross-entropy, 1025 classes",        build_cross_entropy,   {{17}, 1},  1,   1, 1025, .mean = 9},
    {"residual blocks",                    mt_case_residual, {{3, 2}, 1},     3,  12, .rate = 0.2},

    /* name                                builder             elements     tokens cols hidden */
    {"mixer 32/32, tokens",                mt_case_half_block, {{2, 1}},       32,  32,  32, FUSED, .over_tokens = true},
    {"mixer 32/32, tokens, dropout",       mt_case_half_block, {{4, 0, 5}, 2}, 32,  32,  32, FUSED, .over_tokens = true, .rate = 0.3, .most_parts = 2},
    {"mixer 32/32, cols",                  mt_case_half_block, {{1}},          32,  32,  32, FUSED},
    {"mixer 32/32, cols, dropout",         mt_case_half_block, {{4, 0, 5}, 2}, 32,  32,  32, FUSED, .rate = 0.3, .most_parts = 2},
    {"mixer 32/32, far from 0",            mt_case_half_block, {{2}},          32,  32,  32, FUSED, .mean = 8},
    {"mixer 32/32, all zeros",             mt_case_half_block, {{0}, 1},       32,  32,  32, FUSED, .over_tokens = true, .zeros = true},
    {"mixer 32/32, no elements",           mt_case_half_block, {{0}},          32,  32,  32, FUSED},
    {"mixer 128/64, tokens",               mt_case_half_block, {{1}},          64, 128,  64, FUSED, .over_tokens = true},
    {"mixer 128/64, tokens, dropout",      mt_case_half_block, {{1, 1}, 1},    64, 128,  64, FUSED, .over_tokens = true, .rate = 0.1, .most_parts = 2},
    {"mixer 128/64, cols",                 mt_case_half_block, {{1}},          64, 128, 128, FUSED},
    {"mixer 128/64, cols, dropout",        mt_case_half_block, {{1, 1}, 1},    64, 128, 128, FUSED, .rate = 0.1, .most_parts = 2},
    {"mixer 32/16, tokens, dropout",       mt_case_half_block, {{9, 8}, 2},    16,  32,  16, FUSED, .over_tokens = true, .rate = 0.2, .most_parts = 2},
    {"mixer 32/16, cols, dropout",         mt_case_half_block, {{9, 8}, 2},    16,  32,  32, FUSED, .rate = 0.2, .most_parts = 1},
    {"mixer 64/32, tokens, dropout",       mt_case_half_block, {{2, 3}},       32,  64,  32, FUSED, .over_tokens = true, .rate = 0.2, .most_parts = 2},
    {"mixer 64/64, tokens, dropout",       mt_case_half_block, {{1, 2}},       64,  64,  64, FUSED, .over_tokens = true, .rate = 0.2, .most_parts = 2},
    {"mixer 64/21, cols, dropout",         mt_case_half_block, {{3, 3}, 1},    21,  64,  64, FUSED, .rate = 0.2, .most_parts = 2},
    {"mixer 10/7, tokens",                 mt_case_half_block, {{9, 14}, 1},    7,  10,   7, FUSED, .over_tokens = true, .rate = 0.5},
    {"mixer 33/17, cols",                  mt_case_half_block, {{3, 4}},       17,  33,  31, FUSED, .rate = 0.2},
    {"mixer 17/33, tokens",                mt_case_half_block, {{3}},          33,  17,  15, FUSED, .over_tokens = true},
    {"mixer 6/2, many elements",           mt_case_half_block, {{400, 301}},    2,   6,   5, FUSED, .rate = 0.2},
    {"mixer 8/16, tokens, drop path",      mt_case_half_block, {{5, 4, 6, 3, 7}, 2}, 16, 8, 4, FUSED, .over_tokens = true, .path_rate = 0.4, .most_parts = 2},
    {"mixer 29/13, tokens, 4 chunks",      mt_case_half_block, {{3, 2, 4, 1}, 1}, 13, 29, 115, FUSED, .over_tokens = true, .rate = 0.2, .path_rate = 0.4, .most_parts = 1},
    {"mixer 29/13, cols, 4 chunks",        mt_case_half_block, {{6, 5, 7, 4}, 1}, 13, 29, 115, FUSED, .rate = 0.2, .path_rate = 0.4, .most_parts = 1},
    {"mixer 23/49, tokens, 2 chunks",      mt_case_half_block, {{2, 1, 2, 1}},  49,  23,  67, FUSED, .over_tokens = true, .rate = 0.2, .path_rate = 0.4, .most_parts = 1},
    {"mixer 43/9, cols, 2 chunks",         mt_case_half_block, {{6, 5, 4}, 1},   9,  43,  86, FUSED, .rate = 0.2, .most_parts = 1},
    {"mixer 44/24, tokens, 3 chunks",      mt_case_half_block, {{2, 1, 1, 1}, 1}, 24, 44,  72, FUSED, .over_tokens = true, .rate = 0.1, .most_parts = 1},
    {"mixer 64/16, cols, 4 whole chunks",  mt_case_half_block, {{3, 2, 3, 2}},  16,  64, 256, FUSED, .path_rate = 0.4, .most_parts = 1},
    {"mixer 50/35, tokens, 3 chunks",      mt_case_half_block, {{1, 1, 1}},     35,  50, 129, FUSED, .over_tokens = true, .path_rate = 0.4, .most_parts = 1},
    {"mixer 120/24, tokens, dropout",      mt_case_half_block, {{1, 1, 1}, 1},  24, 120,  24, FUSED, .over_tokens = true, .rate = 0.2, .path_rate = 0.4, .most_parts = 1},
    {"mixer 65/31, tokens, 2 chunks",      mt_case_half_block, {{2, 1}},        31,  65,  33, FUSED, .over_tokens = true, .rate = 0.2},
    {"mixer 127/63, tokens, 2 chunks",     mt_case_half_block, {{1, 1}},        63, 127,  65, FUSED, .over_tokens = true, .rate = 0.1, .most_parts = 1},
    {"mixer 97/11, cols, 4 chunks",        mt_case_half_block, {{2, 2, 1, 2}},  11,  97, 387, FUSED, .rate = 0.1, .path_rate = 0.4, .most_parts = 1},
    {"mixer 1/1, tokens",                  mt_case_half_block, {{2, 3}},         1,   1,   1, FUSED, .over_tokens = true},
    {"mlp, 3 x 7 to 70 to 19, no dx",      mt_case_mlp,        {{50, 41}},       3,   7,  70, FUSED, .outputs = 19, .without_dx = true, .rate = 0.2, .most_parts = 1},
    {"mlp, 7 x 100 to 130 to 66",          mt_case_mlp,        {{6, 5}, 1},      7, 100, 130, FUSED, .outputs = 66, .rate = 0.2, .most_parts = 2},
    {"mlp, 21 tokens to 70 to 5",          mt_case_mlp,        {{2, 1}},        21,  99,  70, FUSED, .outputs = 5, .over_tokens = true, .rate = 0.2, .most_parts = 1},
    {"mlp, 64 tokens to 75 to 3, no dx",   mt_case_mlp,        {{2, 1}},        64,  36,  75, FUSED, .outputs = 3, .over_tokens = true, .without_dx = true},
    {"mlp, 20 x 8 to 32, no dx",           mt_case_mlp,        {{5, 4}, 2},    20,   8,  32, FUSED, .outputs = 32, .without_dx = true, .most_parts = 2},
    {"mlp, 31 x 16 to 32, dropout",        mt_case_mlp,        {{2, 1}},       31,  16,  32, FUSED, .outputs = 32, .rate = 0.3},
    {"mlp, 40 x 8 to 128, no dx",          mt_case_mlp,        {{2}, 1},       40,   8, 128, FUSED, .outputs = 128, .without_dx = true, .most_parts = 2},
    {"mlp, 21 x 16 to 128",                mt_case_mlp,        {{2}},          21,  16, 128, FUSED, .outputs = 128},
    {"mlp, 1 x 8 to 64, dropout",          mt_case_mlp,        {{90, 70}, 3},   1,   8,  64, FUSED, .outputs = 64, .rate = 0.2, .most_parts = 1},
    {"mlp, 5 x 9 to 33 to 7",              mt_case_mlp,        {{12, 9}},       5,   9,  33, FUSED, .outputs = 7, .rate = 0.2},
    {"mlp, 31 tokens to 16, no dx",        mt_case_mlp,        {{5, 4}},       31,  32,  16, FUSED, .outputs = 16, .over_tokens = true, .without_dx = true, .most_parts = 1},
    {"mlp, 40 tokens to 16, dropout",      mt_case_mlp,        {{5, 4}},       40,  32,  16, FUSED, .outputs = 16, .over_tokens = true, .rate = 0.2, .most_parts = 1},
    {"mlp, 20 tokens to 32",               mt_case_mlp,        {{5, 4}, 2},    20,  32,  32, FUSED, .outputs = 32, .over_tokens = true, .most_parts = 2},
    {"mlp, 40 tokens to 32, dropout",      mt_case_mlp,        {{1, 2}},       40,  32,  32, FUSED, .outputs = 32, .over_tokens = true, .rate = 0.3},
    {"mlp, 6 tokens to 32, no dx",         mt_case_mlp,        {{3}},           6,  32,  32, FUSED, .outputs = 32, .over_tokens = true, .without_dx = true},
    {"mlp, 31 tokens to 64",               mt_case_mlp,        {{2}, 1},       31, 128,  64, FUSED, .outputs = 64, .over_tokens = true, .most_parts = 2},
    {"mlp, 40 tokens to 64, dropout",      mt_case_mlp,        {{1}},          40, 128,  64, FUSED, .outputs = 64, .over_tokens = true, .rate = 0.1},
    {"mlp, 9 tokens to 5 to 17",           mt_case_mlp,        {{4, 7}},        9,  11,   5, FUSED, .outputs = 17, .over_tokens = true, .rate = 0.2},

    /* name                                builder                  queries       tokens cols heads keys */
    {"flash, heads of 16",                 mt_case_self_attention,  {{15, 16, 17, 1}, 3}, 1, 48, 3, FUSED, .padding_samples = 1},
    {"flash, heads of 32",                 mt_case_self_attention,  {{63, 0, 65}},    1,  64,  2, FUSED},
    {"flash, heads of 64",                 mt_case_self_attention,  {{64, 33}, 1},    1,  64,  1, FUSED},
    {"flash, 127 to 129 queries",          mt_case_cross_attention, {{127, 128, 129}}, 1, 16,  1, {{9, 17, 2}}, FUSED, .most_parts = 6},
    {"flash, 127 to 129 keys",             mt_case_cross_attention, {{3, 17, 8}, 70}, 1,  32,  1, {{127, 128, 129}, 70}, FUSED, .most_parts = 1},
    {"flash, no query or no key",          mt_case_cross_attention, {{0, 4, 3, 2}, 2}, 1, 32,  2, {{5, 0, 1, 0}, 1}, 1, FUSED},
    {"flash, no room for queries",         mt_case_cross_attention, {{0}},            1,  32,  1, {{3, 4}}, FUSED},
    {"flash, no room for keys",            mt_case_cross_attention, {{3, 4}},         1,  64,  1, FUSED},
    {"flash, sharp scores",                mt_case_self_attention,  {{12, 70}},       1,  16,  1, FUSED, .deviation = 4},
    {"flash, scores far above the first",  mt_case_cross_attention, {{40}},           1,  16,  1, {{200}}, FUSED, .deviation = 7, .rate = 0.2, .most_parts = 1},
    {"flash, causal",                      mt_case_self_attention,  {{1, 17, 130}, 2}, 1, 16,  1, FUSED, .causal = true, .most_parts = 1},
    {"flash, causal, other keys",          mt_case_cross_attention, {{70, 3, 65}},    1,  64,  1, {{20, 67, 66}}, FUSED, .causal = true},
    {"flash, dropout",                     mt_case_cross_attention, {{5, 66}, 1},     1,  64,  2, {{131, 9}, 2}, FUSED, .rate = 0.3, .most_parts = 1},
    {"flash, heads of 64, dropout",        mt_case_self_attention,  {{18, 7}},        1, 128,  2, FUSED, .rate = 0.1},
    {"flash, causal, fewer queries",       mt_case_cross_attention, {{66, 20}},       1,  32,  1, {{150, 140}}, FUSED, .causal = true, .rate = 0.2, .most_parts = 1},
    {"flash, 200 queries, dropout",        mt_case_cross_attention, {{200}},          1,  32,  1, {{19}}, FUSED, .rate = 0.2},
    {"flash, causal with dropout",         mt_case_self_attention,  {{67, 7}},        1,  32,  2, FUSED, .causal = true, .rate = 0.5},
    {"flash, 1,024 keys in masks",         mt_case_cross_attention, {{3}},            1,  16,  1, {{1024}}, FUSED, .deviation = 2, .rate = 0.4, .most_parts = 1},
    {"flash, too many keys for masks",     mt_case_cross_attention, {{5, 2}},         1,  16,  1, {{1025, 70}}, FUSED, .deviation = 2, .rate = 0.4, .most_parts = 4},
    {"flash, heads of 64, three passes",   mt_case_cross_attention, {{19, 3}, 2},     1,  64,  1, {{129, 65}}, FUSED, .rate = 0.3, .most_parts = 1, .projects_kv = true},
    {"flash, both biases",                 mt_case_cross_attention, {{70, 0, 9}, 3},  1,  64,  2, {{20, 5, 0}, 2}, 1, FUSED, .rate = 0.2, .projects_q = true, .projects_kv = true},
    {"flash, biases, no room for queries", mt_case_cross_attention, {{0}},            1,  32,  1, {{3, 4}}, FUSED, .projects_q = true, .projects_kv = true},
    {"flash, shares and a spare part",     mt_case_cross_attention, {{130, 4}, 1},    1,  32,  2, {{260, 9}}, FUSED, .rate = 0.2, .most_parts = 5, .projects_q = true, .projects_kv = true},
    {"flash, causal shares",               mt_case_self_attention,  {{200}},          1,  16,  1, FUSED, .causal = true, .most_parts = 2, .projects_q = true},
    {"flash, 33 samples",                  mt_case_self_attention,  {{2, 0, 65, 1, 0, 3, 9}, 70}, 1, 16, 1, FUSED, .padding_samples = 26},

    /* name                                builder               rows         tokens cols */
    {"activate, 7 columns",                mt_case_activate,     {{5, 7}, 1},     3,    7, FUSED, .rate = 0.3},
    {"activate, 8 columns",                mt_case_activate,     {{2, 3}},        5,    8, FUSED, .rate = 0.5, .deviation = 3},
    {"activate, 256 columns, no dropout",  mt_case_activate,     {{9}},           1,  256, FUSED},
    {"activate, 257 columns",              mt_case_activate,     {{3, 2}},        2,  257, FUSED, .rate = 0.1},
    {"activate, 1024 columns",             mt_case_activate,     {{11, 8}, 2},    1, 1024, FUSED, .rate = 0.1},
    {"activate, 1032 columns",             mt_case_activate,     {{3}},           1, 1032, FUSED, .rate = 0.2},
    {"activate, summed in parts",          mt_case_activate,     {{400, 301}},    1,   24, FUSED, .rate = 0.2},
    {"activate, masks made twice",         mt_case_activate,     {{2, 1}},       91,    8, FUSED, .rate = 0.2},
    {"activate, swish",                    mt_case_activate,     {{9, 8}, 1},     2,  264, FUSED, .is_swish = true},
    {"activate, swish, dropout",           mt_case_activate,     {{5, 7}},        1,   13, FUSED, .is_swish = true, .rate = 0.3},
    {"activate, no rows",                  mt_case_activate,     {{0}},           2,    8, FUSED, .rate = 0.2},
    {"add and norm, 7 columns",            mt_case_add_and_norm, {{2, 3, 1, 4}, 2}, 3,  7, FUSED, .rate = 0.3, .path_rate = 0.5, .reads_sum = true},
    {"add and norm, 8 columns",            mt_case_add_and_norm, {{2, 1, 3, 1, 2}}, 5,  8, FUSED, .rate = 0.3, .path_rate = 0.5},
    {"add and norm, 9 columns, bare",      mt_case_add_and_norm, {{6}},           1,    9, FUSED},
    {"add and norm, 255 columns",          mt_case_add_and_norm, {{1, 2, 1, 1, 2}}, 1, 255, FUSED, .path_rate = 0.5},
    {"add and norm, 256 columns",          mt_case_add_and_norm, {{3, 2, 4, 1}, 1}, 1, 256, FUSED, .rate = 0.1, .path_rate = 0.4, .reads_sum = true},
    {"add and norm, 256 columns, bare",    mt_case_add_and_norm, {{9}},           1,  256, FUSED, .reads_sum = true},
    {"add and norm, 264 columns",          mt_case_add_and_norm, {{3}},           2,  264, FUSED, .rate = 0.2},
    {"add and norm, two other gradients",  mt_case_add_and_norm, {{9, 14, 10}, 2}, 1, 256, FUSED, .rate = 0.1, .path_rate = 0.4, .reads_sum = true, .rereads_sum = true},
    {"add and norm, two others, ragged",   mt_case_add_and_norm, {{3, 2}},        2,   11, FUSED, .reads_sum = true, .rereads_sum = true},
    {"add and norm, 1023 columns",         mt_case_add_and_norm, {{3}},           1, 1023, FUSED, .rate = 0.2, .reads_sum = true},
    {"add and norm, 1024 columns",         mt_case_add_and_norm, {{1, 2, 1, 1, 1}}, 1, 1024, FUSED, .path_rate = 0.5, .reads_sum = true},
    {"add and norm, 1025 columns",         mt_case_add_and_norm, {{2}},           1, 1025, FUSED},
    {"add and norm, 2048 columns",         mt_case_add_and_norm, {{2, 1}},        1, 2048, FUSED, .rate = 0.2, .reads_sum = true},
    {"add and norm, long parts",           mt_case_add_and_norm, {{300, 215}},    1,  520, FUSED, .rate = 0.1, .path_rate = 0.3},
    {"add and norm, far from 0",           mt_case_add_and_norm, {{6}},           1,   40, FUSED, .mean = 30},
    {"add and norm, summed in parts",      mt_case_add_and_norm, {{300, 200, 201}}, 1, 24, FUSED, .rate = 0.2, .path_rate = 0.3, .reads_sum = true},
    {"add and norm, no bias",              mt_case_add_and_norm, {{2, 3, 1, 4}, 2}, 3, 10, FUSED, .rate = 0.3, .path_rate = 0.5, .without_bias = true},
    {"add and norm, no bias, bare",        mt_case_add_and_norm, {{300, 201}},    1,   24, FUSED, .reads_sum = true, .without_bias = true},
    {"add and norm, no rows",              mt_case_add_and_norm, {{0}},           2,    8, FUSED, .rate = 0.2},

    /* name                                builder             rows         tokens cols count */
    {"group of linears, 8 and 256 wide",   mt_case_linear,     {{3, 2}},        1,   8, 256, FUSED, BESIDE(mt_case_linear, 1, 256, 8)},
    {"group of linears, whole tiles",      mt_case_linear,     {{128}},         1,  32, 128, FUSED, BESIDE(mt_case_linear, 1, 128, 32, .first = 8)},
    {"group of linears, partial tiles",    mt_case_linear,     {{43}},          3, 136,  40, FUSED, BESIDE(mt_case_linear, 1, 24, 136, BESIDE(mt_case_linear, 2, 56, 120))},
    {"group of linears, many parts",       mt_case_linear,     {{700, 401}},    1,  16,   8, FUSED, BESIDE(mt_case_linear, 1, 8, 24)},
    {"group of linears, odd sizes",        mt_case_linear,     {{131}},         1, 129,   7, FUSED, BESIDE(mt_case_linear, 1, 1, 131, .first = 3)},
    {"group of linears, one unaligned",    mt_case_linear,     {{9}},           2,  16,  16, FUSED, BESIDE(mt_case_linear, 1, 33, 8)},
    {"group of linears, no rows",          mt_case_linear,     {{0}},           1,   8,   8, FUSED, BESIDE(mt_case_linear, 1, 8, 16)},
    {"group of mixers, tokens",            mt_case_half_block, {{9, 12}, 1},   32,  32,  32, FUSED, .over_tokens = true, .rate = 0.2, .most_parts = 5,
        BESIDE(mt_case_half_block, 7, 19, 9, .over_tokens = true, .rate = 0.4, .path_rate = 0.3)},
    {"group of mixers, cols, 2 chunks",    mt_case_half_block, {{9, 12}, 1},   31,  32,  64, FUSED, .rate = 0.2, .most_parts = 4,
        BESIDE(mt_case_half_block, 2, 13, 35, .rate = 0.1, BESIDE(mt_case_half_block, 15, 24, 40, .rate = 0.3))},
    {"group of mlps, no dx",               mt_case_mlp,        {{3, 2}},       14,   8, 128, FUSED, .outputs = 128, .without_dx = true, .most_parts = 1,
        BESIDE(mt_case_mlp, 1, 16, 100, .outputs = 72, .without_dx = true)},
    {"group of activations",               mt_case_activate,   {{5, 4}, 1},     2,  40,   0, FUSED, .rate = 0.2,
        BESIDE(mt_case_activate, 1, 13, .rate = 0.4, BESIDE(mt_case_activate, 3, 264, .rate = 0.1, .is_swish = true))},
    {"group of residuals",                 mt_case_add_and_norm, {{9, 8}, 1},   1, 264,   0, FUSED, .rate = 0.2, BESIDE(mt_case_add_and_norm, 3, 24, .rate = 0.1, .path_rate = 0.4)},
    {"group of norms, one of them wide",   mt_case_activate,   {{9}},           1,   8,   0, FUSED, BESIDE(build_layer_norm, 2, 24, BESIDE(build_layer_norm, 1, 2056))},
    {"add parts, one value",               mt_case_add_parts,  {{1}},           1,   1,   1},
    {"add parts, 16 parts",                mt_case_add_parts,  {{256}},        16, 516,   2, .first = 4},
    {"add parts, 17 parts",                mt_case_add_parts,  {{257}},        40, 132,   5, .first = 3},
    {"add parts, 65 parts",                mt_case_add_parts,  {{1030}},       70,  36,   2},
    {"add parts, a full group",            mt_case_add_parts,  {{40}},          3, 120, MT_MAX_GROUPED_SUMS},

    /* name                                builder        rows                 tokens cols conditions */
    {"plain adaLN, 7 columns",             mt_case_adaln, {{3, 0, 9, 1}, 3},        1,   7,  2, .reads_sum = true, .padding_samples = 1},
    {"plain adaLN, 72 columns, no gate",   mt_case_adaln, {{17, 2}},                1,  72,  1, .without_gate = true},
    {"plain adaLN, 265 columns, no shift", mt_case_adaln, {{4, 2}, 5},              1, 265,  3, .without_shift = true},
    {"plain adaLN, one condition",         mt_case_adaln, {{30, 3}, 2},             1,  12},
    {"plain adaLN, no rows",               mt_case_adaln, {{0}},                    1,   8,  2},
    {"adaLN, 8 columns",                   mt_case_adaln, {{7, 0, 8, 9, 1, 10}, 11}, 1,  8,  2, FUSED, .reads_sum = true, .padding_samples = 1},
    {"adaLN, 33 columns",                  mt_case_adaln, {{5, 2}, 1},              1,  33,  2, FUSED, .reads_sum = true},
    {"adaLN, 248 columns, no gate",        mt_case_adaln, {{3, 10}},                1, 248,  1, FUSED, .without_gate = true},
    {"adaLN, 256 columns",                 mt_case_adaln, {{19, 1}, 2},             1, 256,  2, FUSED, .reads_sum = true},
    {"adaLN, 264 columns, no shift",       mt_case_adaln, {{4, 2}, 1},              1, 264,  3, FUSED, .without_shift = true, .reads_sum = true},
    {"adaLN, 512 columns, no bias",        mt_case_adaln, {{11}},                   1, 512,  2, FUSED, .without_bias = true},
    {"adaLN, several tasks",               mt_case_adaln, {{321, 200, 90}, 90},     1,  72,  2, FUSED, .reads_sum = true},
    {"adaLN, far from 0",                  mt_case_adaln, {{6}},                    1,  40,  1, FUSED, .without_gate = true, .mean = 8},
    {"adaLN, one condition",               mt_case_adaln, {{30, 33}, 2},            1,  24,  0, FUSED},
    {"adaLN, no rows",                     mt_case_adaln, {{0}},                    1,   8,  2, FUSED},

    {"adamw, first update",                mt_case_optimizer, .cols = 100},
    {"adamw, under the clip",              mt_case_optimizer, .cols = 256, .max_norm = 100, .updates_so_far = 4},
    {"adamw, clipped, summed in parts",    mt_case_optimizer, .cols = 33000, .max_norm = 70, .updates_so_far = 2},
    {"adamw, with a moving average",       mt_case_optimizer, .cols = 300, .updates_so_far = 1, .ema_rate = 0.3},
    {"adamw, after 2^32 updates",          mt_case_optimizer, .cols = 300, .updates_so_far = 0xffffffff},
    {"adamw, only accumulating",           mt_case_optimizer, .cols = 300, .max_norm = 5, .only_accumulates = true, .ema_rate = 0.3},
    {"adamw, infinite gradient",           mt_case_optimizer, .cols = 384, .max_norm = 5, .planted = INFINITY, .ema_rate = 0.3},
    {"adamw, NaN gradient",                mt_case_optimizer, .cols = 384, .updates_so_far = 3, .planted = NAN},
};
/* clang-format on */

const int mt_case_count = MT_COUNT(mt_cases);
