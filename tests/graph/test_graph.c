/* test_graph.c - what the builders refuse, and what they share or leave out. */
#include "cpu/backend.h"
#include "graph/plan.h"
#include "opcheck/graphs.h"
#include "selftest/cases.h"
#include "support/suite.h"

enum { ROWS = 1, OTHERS = 2 };

static mt_model_spec model_spec;
static mt_graph graphs[2];
static mt_scope s;

static void start(void)
{
    mt_model_spec_start(&model_spec, MT_BF16);
    mt_layout_axis(&model_spec.layout, "rows", 4);
    mt_layout_axis(&model_spec.layout, "others", 4);
    s = mt_sub(mt_sub(mt_graph_start(&graphs[0], &model_spec, true), "model"), "layer%d", 2);
}

static void finish(void)
{
    mt_graph_free(&graphs[0]);
    mt_graph_free(&graphs[1]);
    mt_model_spec_free(&model_spec);
}

static mt_value input(mt_dtype type, int axis, int64_t tokens, int64_t cols)
{
    return mt_batch_input(s, mt_layout_data(&model_spec.layout, type, (mt_shape){axis, tokens, cols}));
}

static mt_value rows(int64_t tokens, int64_t cols)
{
    return input(MT_BF16, ROWS, tokens, cols);
}

static mt_value indices(int axis)
{
    return mt_batch_input(s, mt_layout_indices(&model_spec.layout, axis, OTHERS));
}

static mt_value ranges(void)
{
    return mt_batch_input(s, mt_layout_ranges(&model_spec.layout, ROWS));
}

static mt_value parameter(const char *name, int64_t tokens, int64_t cols)
{
    return mt_parameter_value(mt_sub(s, "%s", name), (mt_dims){2, {tokens, cols}}, 0, MT_INIT_ZEROS);
}

static mt_value attend(mt_value q, mt_value kv, int64_t heads, double rate)
{
    return mt_attend(s, q, kv, (mt_attention_spec){ranges(), ranges(), heads, rate});
}

static mt_value per_sample(int64_t cols)
{
    return input(MT_BF16, MT_SAMPLES, 1, cols);
}

/* A cache with room for `capacity` tokens, after one of 8 columns and then x were appended. */
static mt_cache cache_of_two(int64_t capacity, mt_value x)
{
    mt_cache cache = {capacity};
    mt_append(s, &cache, per_sample(8));
    mt_append(s, &cache, x);
    return cache;
}

static mt_value decode(mt_value q, int64_t heads)
{
    mt_cache cache = cache_of_two(2, per_sample(8));
    return mt_attend_to_cache(s, q, &cache, heads);
}

static void differentiate_through(mt_value y)
{
    mt_case_loss(s, "loss", y, 1);
    mt_differentiate(s);
}

static void add_outputs(int count)
{
    while (count-- > 0)
        mt_mark_output(s, "output", input(MT_F32, ROWS, 1, 1), 4);
}

static void add_metrics(int count)
{
    while (count-- > 0)
        mt_measure_counter(s, mt_sub(s, "%d", count).name, 0, 0);
}

static void add_inputs(int count)
{
    while (count-- > 0)
        rows(1, 1);
}

static void table(int64_t cols)
{
    float *fill = NULL;
    mt_table_value(s, "table", 1, cols, &fill);
}

/* clang-format off */
#define MISUSES(X)                                                                                          \
    X(add_widths, "at 'model.layer2': operands differ", mt_add(s, rows(1, 4), rows(1, 5)))                  \
    X(add_axes, "operands differ", mt_add(s, rows(1, 4), input(MT_BF16, OTHERS, 1, 4)))                   \
    X(add_types, "operands differ", mt_add(s, rows(1, 4), input(MT_F32, ROWS, 1, 4)))                       \
    X(weight_width, "4 columns do not suit a weight of [3, 5]",                                             \
      mt_affine(s, rows(1, 4), parameter("w", 3, 5), parameter("b", 1, 3), MT_BF16))                        \
    X(bias_length, "and its bias", mt_affine(s, rows(1, 5), parameter("w", 3, 5), parameter("b", 1, 2), MT_BF16)) \
    X(gemm_of_fp32, "a GEMM takes activations",                                                       \
      mt_affine(s, input(MT_F32, ROWS, 1, 5), parameter("w", 3, 5), parameter("b", 1, 3), MT_F32))          \
    X(data_as_weight, "a parameter was expected", mt_affine(s, rows(1, 5), rows(3, 5), parameter("b", 1, 3), MT_BF16)) \
    X(two_shapes, "model.layer2.w is used with two shapes", parameter("w", 3, 5); parameter("w", 5, 3))     \
    X(narrow_stride, "a row of 5 cannot be stored in 4", mt_parameter_value(s, (mt_dims){1, {5}}, 4, MT_INIT_ZEROS)) \
    X(part_too_long, "a part exceeds", mt_parameter_part(s, parameter("w", 3, 5), 6, 2, 5))                 \
    X(part_before_start, "a part exceeds", mt_parameter_part(s, parameter("w", 3, 5), -1, 2, 5))            \
    X(two_table_sizes, "used with two sizes", table(3); table(4))                                           \
    X(data_as_table, "must be a table", mt_scale(s, rows(1, 4), 1, input(MT_F32, ROWS, 1, 4)))              \
    X(drop_everything, "a dropout rate of 1", mt_dropout(s, rows(1, 4), 1))                                 \
    X(drop_parameter, "only a batch's elements", mt_dropout(s, parameter("w", 1, 4), 0.5))                  \
    X(odd_rope, "5 is odd", mt_rope(s, rows(2, 5), 100))                                                    \
    X(narrow_heads, "multiples of 32", mt_grid_rope(s, rows(1, 48), &(mt_grid_rope_spec){indices(ROWS), {1, 1, 1}, 1, 48}))                                  \
    X(float_indices, "one integer per element", mt_gather(s, rows(1, 4), rows(1, 1)))                       \
    X(no_sources, "0 sources", mt_scatter(s, NULL, NULL, 0, OTHERS))                                        \
    X(many_sources, "the limit is 12", mt_scatter(s, NULL, NULL, MT_MAX_SOURCES + 1, OTHERS))               \
    X(foreign_indices, "source 0 does not match",                                                           \
      mt_scatter(s, (mt_value[]){rows(1, 4)}, (mt_value[]){indices(OTHERS)}, 1, OTHERS))                    \
    X(uneven_heads, "3 heads do not divide a width of 8", attend(rows(1, 8), rows(1, 16), 3, 0))            \
    X(no_heads, "0 heads", attend(rows(1, 8), rows(1, 16), 0, 0))                                           \
    X(keys_alone, "keys with values", attend(rows(1, 8), rows(1, 8), 2, 0))                                 \
    X(attention_drops_everything, "a dropout rate of 1", attend(rows(1, 8), rows(1, 16), 2, 1))             \
    X(no_ranges, "ranges", mt_attend(s, rows(1, 8), rows(1, 16), (mt_attention_spec){.heads = 2}))          \
    X(ranges_of_another_axis, "ranges", attend(rows(1, 8), input(MT_BF16, OTHERS, 1, 16), 2, 0))           \
    X(full_cache, "a cache of 1 tokens is full", cache_of_two(1, per_sample(8)))                            \
    X(wider_token, "one width and type", cache_of_two(2, per_sample(9)))                                    \
    X(ragged_token, "a row of floats for each sample", cache_of_two(2, rows(1, 8)))                         \
    X(empty_cache, "the cache is empty", mt_attend_to_cache(s, per_sample(4), &(mt_cache){2}, 1))           \
    X(uneven_decoding_heads, "3 heads do not divide a width of 4", decode(per_sample(4), 3))                \
    X(ragged_queries, "queries must be [samples, 1, width]", decode(rows(1, 4), 2))                         \
    X(decoding_without_ranges, "with their ranges", mt_attend_to_range(s, per_sample(4), rows(1, 8), MT_NONE, 2)) \
    X(decoding_to_train, "decode_attention has no gradient", differentiate_through(decode(mt_layer_norm(s, per_sample(4)), 2))) \
    X(loss_in_bf16, "fp32 values", mt_pointwise_loss(s, rows(1, 2), rows(1, 2), MT_SQUARED_ERROR))          \
    X(reshape_to_more, "cannot be reshaped", mt_reshape(s, rows(2, 3), 1, 7))                               \
    X(distance_in_bf16, "fp32 pairs", mt_distance(s, rows(1, 2), rows(1, 2), 0))                            \
    X(learnt_target, "a target may not depend",                                                             \
      mt_distance(s, input(MT_F32, ROWS, 1, 2), mt_layer_norm(s, input(MT_F32, ROWS, 1, 2)), 0))            \
    X(computed_weights, "error needs fp32 weights from the batch",                                          \
      mt_measure(s, "error", input(MT_F32, ROWS, 1, 2), mt_gelu(s, input(MT_F32, ROWS, 1, 2)), 1))          \
    X(output_in_bf16, "y must be fp32", mt_mark_output(s, "y", rows(1, 2), 4))                              \
    X(many_outputs, "more than 8 outputs", add_outputs(MT_MAX_PORTS + 1))                                   \
    X(many_metrics, "one more than the limit", add_metrics(MT_MAX_METRICS + 1))                             \
    X(late_device_sum, "among the first 24 metrics",                                                        \
      add_metrics(MT_MAX_SUMS); mt_measure(s, "y", input(MT_F32, ROWS, 1, 2), input(MT_F32, ROWS, 1, 2), 1)) \
    X(many_inputs, "96 inputs", add_inputs(MT_MAX_INPUTS); mt_graph_free(s.graph); mt_graph_start(s.graph, &model_spec, true)) \
    X(parameter_as_data, "gelu cannot take a parameter", differentiate_through(mt_gelu(s, parameter("w", 1, 4))))
/* clang-format on */

#define DEFINE_MISUSE(name, words, ...) \
    static void name(void)              \
    {                                   \
        __VA_ARGS__;                    \
    }
MISUSES(DEFINE_MISUSE)

#define LIST_MISUSE(name, words, ...) {name, words},
static const struct {
    void (*commit)(void);
    const char *words;
} misuses[] = {MISUSES(LIST_MISUSE)};

START_TEST(misuse_is_named)
{
    mt_error err;
    misuses[_i].commit();
    mt_assert_fails(mt_graph_check(&graphs[0], &err), err, MT_INTERNAL, misuses[_i].words);
}
END_TEST

START_TEST(after_an_error_every_builder_does_nothing)
{
    mt_error err;
    odd_rope();
    int nodes = graphs[0].node_count;
    for (int i = 0; i < MT_COUNT(misuses); i++)
        if (misuses[i].commit != many_inputs)
            misuses[i].commit();
    for (int i = 0; i < mt_case_count; i++)
        mt_cases[i].build(s, &mt_cases[i]);
    ck_assert_int_eq(graphs[0].node_count, nodes);
    mt_plan plan;
    mt_assert_fails(mt_plan_build(&plan, graphs, 1, &(mt_counts){{1, 4, 4}}, &mt_cpu_backend, 1, &err), err,
                    MT_INTERNAL, "5 is odd");
    mt_plan_free(&plan);
}
END_TEST

/* Where the table of a new RoPE node starts. */
static int64_t rope_table(int64_t tokens, int64_t cols, double theta)
{
    mt_error err;
    mt_rope(s, rows(tokens, cols), theta);
    mt_assert_ok(mt_graph_check(s.graph, &err), err);
    return mt_tensor_of(s, s.graph->nodes[s.graph->node_count - 1].in[1]).at;
}

START_TEST(the_rope_table_holds_each_angle)
{
    enum { TOKENS = 300, COLS = 6 };
    rope_table(TOKENS, COLS, 1000);
    const double per_token[COLS / 2] = {1, 0.1, 0.01};
    const float *entry = model_spec.tables->values;
    ck_assert_int_eq(model_spec.tables->count, TOKENS * COLS);
    for (int token = 0; token < TOKENS; token++) {
        for (int pair = 0; pair < COLS / 2; pair++, entry += 2) {
            ck_assert_double_eq_tol(entry[0], cos(token * per_token[pair]), 3.1e-8);
            ck_assert_double_eq_tol(entry[1], sin(token * per_token[pair]), 3.1e-8);
        }
    }
}
END_TEST

START_TEST(the_rope_table_is_built_once_for_all_programs)
{
    int64_t first = rope_table(5, 8, 100);
    int64_t values = model_spec.table_values;
    model_spec.tables->values[0] = 42; /* building it again would restore the 1 */
    ck_assert_int_eq(rope_table(5, 8, 100), first);
    s = mt_graph_start(&graphs[1], &model_spec, false);
    ck_assert_int_eq(rope_table(5, 8, 100), first);
    ck_assert_int_eq(model_spec.table_values, values);
    ck_assert_float_eq(model_spec.tables->values[0], 42);

    ck_assert_int_ne(rope_table(5, 8, 100.000001), first);
    ck_assert_int_ne(rope_table(10, 4, 100), first);
}
END_TEST

START_TEST(dropout_that_is_off_adds_nothing)
{
    mt_value x = rows(1, 8);
    ck_assert_int_eq(mt_dropout(s, x, 0).id, x.id);
    s = mt_graph_start(&graphs[1], &model_spec, false);
    x = rows(1, 8);
    ck_assert_int_eq(mt_dropout(s, x, 0.5).id, x.id);
    ck_assert_int_eq(mt_drop_path(s, x, 0.5).id, x.id);
    attend(x, rows(1, 16), 2, 0.5);
    ck_assert_int_eq(graphs[1].node_count, 1);
    ck_assert_float_eq(graphs[1].nodes[0].attributes.rate, 0);
}
END_TEST

static int nodes_of(mt_op_id op)
{
    int count = 0;
    for (int n = 0; n < s.graph->node_count; n++)
        count += s.graph->nodes[n].op == op;
    return count;
}

START_TEST(only_what_leads_from_a_parameter_to_the_loss_is_differentiated)
{
    mt_value y = mt_affine(s, mt_gelu(s, rows(1, 8)), parameter("w", 4, 8), parameter("b", 1, 4), MT_BF16);
    mt_case_loss(s, "only reported", mt_layer_norm(s, y), 0);
    differentiate_through(y);
    ck_assert_int_eq(nodes_of(MT_OP_LINEAR_DW), 1);
    ck_assert_int_eq(nodes_of(MT_OP_LINEAR_DX), 0);
    ck_assert_int_eq(nodes_of(MT_OP_GELU_GRAD), 0);
    ck_assert_int_eq(nodes_of(MT_OP_LAYER_NORM_GRAD), 0);
}
END_TEST

/* The reference takes this factor from the call, so it is pinned here. */
START_TEST(the_mean_of_tokens_divides_by_their_number)
{
    mt_mean_of_tokens(s, rows(5, 8));
    ck_assert_float_eq(graphs[0].nodes[0].attributes.factor, 0.2F);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("graph");
    TCase *builders = tcase_create("builders");
    tcase_add_checked_fixture(builders, start, finish);
    tcase_add_loop_test(builders, misuse_is_named, 0, MT_COUNT(misuses));
    tcase_add_test(builders, after_an_error_every_builder_does_nothing);
    tcase_add_test(builders, the_rope_table_holds_each_angle);
    tcase_add_test(builders, the_rope_table_is_built_once_for_all_programs);
    tcase_add_test(builders, dropout_that_is_off_adds_nothing);
    tcase_add_test(builders, only_what_leads_from_a_parameter_to_the_loss_is_differentiated);
    tcase_add_test(builders, the_mean_of_tokens_divides_by_their_number);
    suite_add_tcase(suite, builders);
    return suite;
}
