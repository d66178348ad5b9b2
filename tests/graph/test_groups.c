/* test_groups.c - which nodes mt_group and mt_defer_sums put together, and how a group shares a card. */
#include "cuda/backend.h"
#include "graph/shares.h"
#include "layers/layers.h"
#include "opcheck/graphs.h"
#include "reference/judge.h"
#include "support/suite.h"

static void build_nothing(mt_scope s, const mt_case *c)
{
    (void)s;
    (void)c;
}

/* `count` encoders on one axis, whose results a scatter joins on another. Encoder i starts with i % 3 Mixer
 * layers, and all end in the same two Linear layers. With `reads_sum` they share the last of those. */
static void build_encoders(mt_scope s, const mt_case *c)
{
    mt_value sum = MT_NONE;
    mt_value tokens[2 * MT_MAX_GROUP];
    for (int i = 0; i < c->count; i++) {
        mt_scope own = mt_sub(s, "encoder%d", i);
        mt_value x = mt_case_constant(s, MT_BF16, (mt_shape){MT_CASE_ROWS, 1, 8});
        for (int layer = 0; layer < i % 3; layer++)
            x = mt_mlp(mt_sub(own, "mlp%d", layer), x, (mt_mlp_spec){8, 8, 8});
        x = mt_linear(mt_sub(own, "fc1"), x, (mt_linear_spec){8, c->cols});
        tokens[i] = mt_linear(mt_sub(c->reads_sum ? s : own, "fc2"), x, (mt_linear_spec){c->cols, 8});
    }
    for (int i = 0; i < c->count; i++) {
        mt_value indices =
            mt_batch_input(s, mt_layout_indices(mt_case_layout(s), MT_CASE_ROWS, MT_CASE_OTHERS));
        mt_value placed = mt_scatter(s, &tokens[i], &indices, 1, MT_CASE_OTHERS);
        sum = i > 0 ? mt_add(s, sum, placed) : placed;
    }
    mt_case_finish(s, sum);
}

static mt_case encoders(int64_t count, int64_t width)
{
    static const mt_case nothing = {"nothing", build_nothing};
    return (mt_case){"encoders",    build_encoders,    {{3}}, 1, width, count, {{40}},
                     .fused = true, .beside = &nothing};
}

typedef struct tally {
    int groups, calls;
} tally;

static tally tally_of(const mt_case *spec, mt_op_id op)
{
    mt_op_check check;
    tally t = {0};
    mt_start_check(&check, spec, MT_BF16, &mt_cuda_fusion);
    for (const mt_call *group = check.list.calls; group < check.list.calls + check.list.count; group++) {
        t.groups += group->op == op;
        for (const mt_call *call = group; call; call = call->next)
            t.calls += call->op == op;
    }
    mt_op_check_free(&check);
    return t;
}

#define ASSERT_TALLY(spec, op, wanted_groups, wanted_calls)         \
    do {                                                            \
        ck_assert_int_eq(tally_of(spec, op).groups, wanted_groups); \
        ck_assert_int_eq(tally_of(spec, op).calls, wanted_calls);   \
    } while (0)

START_TEST(short_strands_wait_for_long_ones)
{
    mt_case spec = encoders(6, 16);
    ASSERT_TALLY(&spec, MT_OP_MIXER, 2, 6);
    ASSERT_TALLY(&spec, MT_OP_SMALL_LINEAR, 2, 12);
    ASSERT_TALLY(&spec, MT_OP_LINEAR, 0, 0);
}
END_TEST

START_TEST(a_weights_gradient_takes_in_that_of_its_bias)
{
    mt_case spec = encoders(2, 16);
    ck_assert_int_gt(tally_of(&spec, MT_OP_SMALL_LINEAR_DW).calls, 0);
    ck_assert_int_eq(tally_of(&spec, MT_OP_COLUMN_SUM).calls, tally_of(&spec, MT_OP_LINEAR_DW).calls);
    ck_assert_int_eq(tally_of(&spec, MT_OP_SMALL_LINEAR_DW).calls + tally_of(&spec, MT_OP_LINEAR_DW).calls,
                     4);
}
END_TEST

START_TEST(a_layer_that_is_large_or_alone_stays_with_cublaslt)
{
    const mt_case specs[] = {encoders(3, 257), encoders(1, 16)};
    ASSERT_TALLY(&specs[_i], MT_OP_SMALL_LINEAR, 0, 0);
    ASSERT_TALLY(&specs[_i], MT_OP_LINEAR, 2 * specs[_i].count, 2 * specs[_i].count);
}
END_TEST

START_TEST(more_strands_than_a_launch_takes_make_more_groups)
{
    mt_case spec = encoders(MT_MAX_GROUP + 3, 16);
    ck_assert_int_ge(tally_of(&spec, MT_OP_SMALL_LINEAR).groups, 3);
    ck_assert_int_eq(tally_of(&spec, MT_OP_SMALL_LINEAR).calls + tally_of(&spec, MT_OP_LINEAR).calls,
                     2 * spec.count);
}
END_TEST

static bool overlap(const mt_view *a, const mt_view *b)
{
    const char *x = a->data;
    const char *y = b->data;
    return mt_values(a) > 0 && mt_values(b) > 0 && x < y + mt_view_bytes(b) && y < x + mt_view_bytes(a);
}

static void assert_independent(const mt_call *writer, const mt_call *other)
{
    for (const mt_view *result = writer->out; result < writer->out + writer->out_count; result++)
        for (const mt_view *view = other->in; view < other->out + other->out_count; view++)
            ck_assert_msg(!overlap(result, view), "%s of %s writes what %s uses", writer->op_name,
                          writer->name, other->name);
}

/* A shared layer has several sums into one gradient. */
START_TEST(no_member_of_a_group_writes_what_another_uses)
{
    mt_case spec = encoders(MT_MAX_GROUP + 3, 16);
    spec.reads_sum = _i % 2;
    spec.defers_sums = _i / 2;
    mt_op_check check;
    int pairs = 0;
    mt_start_check(&check, &spec, MT_BF16, &mt_cuda_fusion);
    for (const mt_call *group = check.list.calls; group < check.list.calls + check.list.count; group++)
        for (const mt_call *a = group; a; a = a->next)
            for (const mt_call *b = a->next; b; b = b->next, pairs++) {
                assert_independent(a, b);
                assert_independent(b, a);
            }
    mt_op_check_free(&check);
    ck_assert_int_gt(pairs, 100);
}
END_TEST

/* The first node rounds the EMA to bf16, and must not wait for the like conversion that follows the layer. */
START_TEST(the_ema_is_rounded_before_a_layer_reads_it)
{
    mt_error err;
    mt_model_spec model_spec;
    mt_graph graphs[2];
    mt_model_spec_start(&model_spec, MT_BF16);
    model_spec.fusion = &mt_cuda_fusion;
    for (int with_ema = 0; with_ema < 2; with_ema++) {
        mt_scope root = mt_graph_start(&graphs[with_ema], &model_spec, false);
        if (with_ema)
            mt_use_ema(root);
        mt_value x = mt_case_constant(root, MT_BF16, (mt_shape){MT_SAMPLES, 1, 8});
        mt_convert(root, mt_linear(root, x, (mt_linear_spec){8, 8, .f32 = true}), MT_BF16);
        mt_group(root);
        mt_assert_ok(mt_graph_check(root.graph, &err), err);
    }
    ck_assert_int_eq(graphs[1].tensors[graphs[1].nodes[0].out[0].id].storage, MT_EMA);
    ck_assert_int_eq(graphs[1].nodes[1].op, MT_OP_LINEAR);
    mt_graph_free(&graphs[0]);
    mt_graph_free(&graphs[1]);
    mt_model_spec_free(&model_spec);
}
END_TEST

START_TEST(deferred_sums_take_one_launch)
{
    mt_case spec = encoders(6, 257);
    spec.defers_sums = true;
    ASSERT_TALLY(&spec, MT_OP_ADD_PARTS, 1, 12);
}
END_TEST

static const struct {
    int64_t multiprocessors, tiles[3], shares[3];
} divisions[] = {
    {12, {600, 300, 300}, {6, 3, 3}},
    {10, {1000, 1, 1}, {8, 1, 1}}, /* none goes without */
    {132, {5, 2, 1}, {5, 2, 1}},   /* none has more than its tiles */
    {2, {9, 9, 9}, {1, 1, 1}},
};

START_TEST(mixers_share_a_card_by_their_tiles)
{
    mt_view inputs[3];
    mt_call calls[3];
    int64_t shares[MT_MAX_GROUP];
    for (int i = 0; i < 3; i++) {
        inputs[i] = (mt_view){NULL, divisions[_i].tiles[i], 64, 8};
        calls[i] = (mt_call){MT_OP_MIXER, .in = &inputs[i], .next = i < 2 ? &calls[i + 1] : NULL};
        calls[i].attributes =
            (mt_attributes){.tile_items = 64, .multiprocessors = divisions[_i].multiprocessors};
    }
    mt_share_multiprocessors(calls, shares);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(shares[i], divisions[_i].shares[i]);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("groups");
    TCase *graphs = tcase_create("graphs");
    tcase_add_test(graphs, short_strands_wait_for_long_ones);
    tcase_add_test(graphs, a_weights_gradient_takes_in_that_of_its_bias);
    tcase_add_loop_test(graphs, a_layer_that_is_large_or_alone_stays_with_cublaslt, 0, 2);
    tcase_add_test(graphs, more_strands_than_a_launch_takes_make_more_groups);
    tcase_add_loop_test(graphs, no_member_of_a_group_writes_what_another_uses, 0, 4);
    tcase_add_test(graphs, the_ema_is_rounded_before_a_layer_reads_it);
    tcase_add_test(graphs, deferred_sums_take_one_launch);
    tcase_add_loop_test(graphs, mixers_share_a_card_by_their_tiles, 0, MT_COUNT(divisions));
    suite_add_tcase(suite, graphs);
    return suite;
}
