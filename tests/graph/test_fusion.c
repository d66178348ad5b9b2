/* test_fusion.c - a fused graph computes what the plain one does, with the same dropout masks.
 *
 * Both run in the float64 reference, so this tests the builders and mt_fuse, and no kernel. */
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "cuda/mixer_sizes.h"
#include "layers/layers.h"
#include "opcheck/graphs.h"
#include "reference/judge.h"
#include "support/suite.h"

typedef struct evaluated {
    mt_op_check check;
    mt_shadow shadow;
} evaluated;

static mt_view floats_between(const evaluated *e, int64_t begin, int64_t end)
{
    return (mt_view){e->check.host_copy + begin, 1, 1, (end - begin) / (int64_t)sizeof(float), MT_F32};
}

static void evaluate(evaluated *e, const mt_case *spec, const mt_fusion *fusion)
{
    mt_start_check(&e->check, spec, MT_F32, fusion);
    const mt_plan *plan = &e->check.plan;
    e->shadow = mt_shadow_of(&e->check);
    memset(e->check.host_copy + plan->gradients, 0, (size_t)(plan->batch - plan->gradients));
    mt_view before_transients = floats_between(e, 0, plan->transients);
    mt_shadow_load(&e->shadow, &before_transients);
    for (int i = 0; i < e->check.list.count; i++)
        mt_reference_run(&e->shadow, &e->check.list.calls[i]);
}

static void assert_same(const evaluated runs[2], const mt_view views[2], const char *what)
{
    const double *plain = mt_shadow_values(&runs[0].shadow, &views[0]);
    const double *fused = mt_shadow_values(&runs[1].shadow, &views[1]);
    ck_assert_int_eq(mt_values(&views[0]), mt_values(&views[1]));
    for (int64_t i = 0; i < mt_values(&views[0]); i++)
        if (!(fabs(fused[i] - plain[i]) <= 1e-10 * fmax(fabs(plain[i]), 1)))
            ck_abort_msg("%s: value %lld of %s is %.12g fused, but %.12g plain", runs[0].check.spec->name,
                         (long long)i, what, fused[i], plain[i]);
}

static void assert_fusion_changes_nothing(const mt_case *spec, const mt_fusion *fusion)
{
    evaluated runs[2];
    mt_view views[2];
    evaluate(&runs[0], spec, NULL);
    evaluate(&runs[1], spec, fusion);
    for (int r = 0; r < 2; r++)
        views[r] = floats_between(&runs[r], runs[r].check.plan.gradients, runs[r].check.plan.batch);
    assert_same(runs, views, "the parameters' gradients and the losses");
    for (int port = 0; port < runs[0].check.graph.output_count; port++) {
        for (int r = 0; r < 2; r++) {
            const mt_op_check *t = &runs[r].check;
            views[r] = mt_plan_view(&t->plan, 0, &t->capacity, t->host_copy, t->graph.outputs[port].value);
        }
        assert_same(runs, views, runs[0].check.graph.outputs[port].name);
    }
    mt_op_check_free(&runs[0].check);
    mt_op_check_free(&runs[1].check);
}

_Static_assert(MT_OP_COUNT <= 64, "a set of ops is one word here: widen it");

static uint64_t bit_of(mt_op_id op)
{
    return (uint64_t)1 << op;
}

/* Of the graph, whether or not they have work. */
static uint64_t fused_ops_of(const mt_case *spec, mt_dtype precision, const mt_fusion *fusion)
{
    mt_error err;
    mt_op_check check;
    uint64_t ops = 0;
    mt_assert_ok(mt_op_check_open(&check, spec, precision, fusion, &err), err);
    for (const mt_node *node = check.graph.nodes; node < check.graph.nodes + check.graph.node_count; node++)
        ops |= mt_ops[node->op].is_fused ? bit_of(node->op) : 0;
    mt_op_check_free(&check);
    return ops;
}

START_TEST(a_fused_case_equals_its_plain_form)
{
    ck_assert_uint_ne(fused_ops_of(&mt_cases[_i], MT_F32, &mt_eager_fusion), 0);
    assert_fusion_changes_nothing(&mt_cases[_i], &mt_eager_fusion);
    assert_fusion_changes_nothing(&mt_cases[_i], mt_cpu_backend.fusion);
}
END_TEST

START_TEST(plain_cases_stay_plain)
{
    for (const mt_case *spec = mt_cases; spec < mt_cases + mt_case_count; spec++)
        if (!spec->fused)
            ck_assert_msg(fused_ops_of(spec, MT_BF16, &mt_eager_fusion) == 0, "%s is fused", spec->name);
}
END_TEST

enum { NO_VALUE, ACTIVATED, BRANCH, DROPPED, PATH_DROPPED };

/* Both chains in a row. The value that `count` names gets a second reader, after all the rest. */
static void two_chains(mt_scope s, const mt_case *c)
{
    mt_value values[PATH_DROPPED + 1];
    mt_value weight = mt_parameter_value(mt_sub(s, "w"), (mt_dims){2, {c->cols, c->cols}}, 0, MT_INIT_NORMAL);
    mt_value bias = mt_parameter_value(mt_sub(s, "b"), (mt_dims){1, {c->cols}}, 0, MT_INIT_NORMAL);
    mt_value x = mt_case_variable(s, "x", MT_F32, (mt_shape){MT_CASE_ROWS, c->tokens, c->cols});
    values[ACTIVATED] = mt_gelu(s, mt_affine(s, x, weight, bias, MT_F32));
    mt_value hidden = mt_dropout(mt_sub(s, "drop1"), values[ACTIVATED], 0.3);
    values[BRANCH] = mt_affine(s, hidden, weight, bias, MT_F32);
    values[DROPPED] = mt_dropout(mt_sub(s, "drop2"), values[BRANCH], 0.3);
    values[PATH_DROPPED] = mt_drop_path(mt_sub(s, "path"), values[DROPPED], 0.3);
    mt_case_loss(s, "end", mt_layer_norm(mt_sub(s, "norm"), mt_add(s, values[PATH_DROPPED], x)), 1);
    if (c->count != NO_VALUE && c->f32)
        mt_mark_output(s, "middle", values[c->count], 0);
    else if (c->count != NO_VALUE)
        mt_case_loss(s, "middle", values[c->count], 1);
}

/* The second reader is a loss, or the caller. */
START_TEST(a_value_with_another_reader_is_still_stored)
{
    mt_case spec = {"two chains", two_chains, {{2, 3, 1, 2}, 1}, 2, 5, _i / 2, .fused = true, .f32 = _i % 2};
    uint64_t ops = fused_ops_of(&spec, MT_F32, &mt_eager_fusion);
    ck_assert_int_eq((ops & bit_of(MT_OP_ACTIVATE)) != 0, spec.count != ACTIVATED);
    ck_assert(ops & bit_of(MT_OP_RESIDUAL));
    assert_fusion_changes_nothing(&spec, &mt_eager_fusion);
}
END_TEST

START_TEST(a_chain_wider_than_the_back_end_takes_stays_plain)
{
    const mt_case spec = {"two chains", two_chains, {{3}}, 1, 9, NO_VALUE, .fused = true};
    mt_fusion fusion = mt_eager_fusion;
    fusion.widest_residual = 9;
    ck_assert_uint_eq(fused_ops_of(&spec, MT_F32, &fusion),
                      bit_of(MT_OP_ACTIVATE) | bit_of(MT_OP_ACTIVATE_GRAD) | bit_of(MT_OP_RESIDUAL) |
                          bit_of(MT_OP_RESIDUAL_GRAD));
    fusion.widest_residual = 8;
    ck_assert_uint_eq(fused_ops_of(&spec, MT_F32, &fusion),
                      bit_of(MT_OP_ACTIVATE) | bit_of(MT_OP_ACTIVATE_GRAD));
}
END_TEST

/* Found by asking, so that a back end that comes to offer more needs more cases. */
static uint64_t ops_offered(const mt_fusion *fusion, mt_dtype type)
{
    uint64_t ops = 0;
    for (int op = MT_OP_ACTIVATE; fusion->widest_residual > 0 && op <= MT_OP_RESIDUAL_GRAD; op++)
        ops |= bit_of(op);
    for (int64_t cols = 1; cols <= 256; cols++) {
        if (fusion->shares_launches && fusion->is_small_linear(type, cols, cols))
            ops |= bit_of(MT_OP_SMALL_LINEAR) | bit_of(MT_OP_SMALL_LINEAR_DX) | bit_of(MT_OP_SMALL_LINEAR_DW);
        if (fusion->takes_attention && fusion->takes_attention(type, cols))
            ops |= bit_of(MT_OP_FLASH_ATTENTION) | bit_of(MT_OP_FLASH_ATTENTION_GRAD);
        if (fusion->takes_adaln && fusion->takes_adaln(cols))
            ops |= bit_of(MT_OP_ADALN) | bit_of(MT_OP_ADALN_GRAD);
        for (int64_t tokens = 1; tokens <= 256; tokens++)
            if (!fusion->mixer_obstacle(&(mt_mixer_form){type, tokens, cols, cols, cols, false, true}))
                ops |= bit_of(MT_OP_MIXER) | bit_of(MT_OP_MIXER_GRAD);
    }
    return ops;
}

START_TEST(the_cases_reach_every_op_that_a_back_end_offers)
{
    const mt_fusion *fusion = _i / 2 ? &mt_cuda_fusion : mt_cpu_backend.fusion;
    mt_dtype type = _i % 2 ? MT_BF16 : MT_F32;
    uint64_t reached = 0;
    for (const mt_case *spec = mt_cases; spec < mt_cases + mt_case_count; spec++)
        reached |= spec->rows.of_sample[0] > 0 ? fused_ops_of(spec, type, fusion) : 0;
    ck_assert_uint_eq(reached, ops_offered(fusion, type));
}
END_TEST

/* Each of the GPU's shapes needs a case of unaligned sizes whose hidden layer ends in part of a chunk. */
START_TEST(the_cases_reach_every_shape_of_gpu_mixer)
{
    static const struct {
        int64_t channels, width; /* padded; `channels` is 0 over cols */
    } shapes[] = {{0, 32}, {0, 64}, {0, 128}, {32, 32}, {64, 32}, {128, 32}, {32, 64}, {64, 64}, {128, 64}};
    int reached = 0;
    for (const mt_case *c = mt_cases; c < mt_cases + mt_case_count; c++) {
        if (c->build != mt_case_half_block)
            continue;
        int64_t out = c->over_tokens ? c->tokens : c->cols;
        mt_mixer_form form = {MT_BF16, c->tokens, c->cols, c->count, out, c->over_tokens, true};
        int64_t width = mt_mixer_width(&form);
        reached += (c->over_tokens ? mt_mixer_padded(c->cols) : 0) == shapes[_i].channels &&
                   width == shapes[_i].width && c->cols % 8 != 0 && c->count > width && c->count % width != 0;
    }
    ck_assert_int_gt(reached, 0);
}
END_TEST

static void two_half_blocks(mt_scope s, const mt_case *c)
{
    mt_value x = mt_layer_norm(mt_sub(s, "first"), mt_case_input(s, c));
    for (int half = 0; half < 2; half++) {
        mt_scope mlp = mt_sub(s, "%d", half);
        mt_residual_spec spec = {c->count, half == 0, c->rate, c->path_rate};
        x = mt_residual_mlp(mt_sub(mlp, "norm"), mlp, x, spec);
    }
    mt_case_finish(s, mt_layer_norm(mt_sub(s, "last"), x));
}

START_TEST(a_mixer_beyond_the_fused_sizes_keeps_its_chains)
{
    const mt_case spec = {"wide", two_half_blocks, {{1, 1, 1}},      65,           130,
                          9,      .rate = 0.2,     .path_rate = 0.4, .fused = true};
    mt_op_check check;
    int calls[MT_OP_COUNT] = {0};
    mt_start_check(&check, &spec, MT_BF16, &mt_cuda_fusion);
    for (int i = 0; i < check.list.count; i++)
        calls[check.list.calls[i].op]++;
    mt_op_check_free(&check);
    ck_assert_int_eq(calls[MT_OP_MIXER], 0);
    ck_assert_int_eq(calls[MT_OP_DROPOUT] + calls[MT_OP_GELU] + calls[MT_OP_GELU_GRAD] + calls[MT_OP_ADD], 0);
    ck_assert_int_eq(calls[MT_OP_ACTIVATE] + calls[MT_OP_ACTIVATE_GRAD], 4);
    ck_assert_int_eq(calls[MT_OP_RESIDUAL] + calls[MT_OP_RESIDUAL_GRAD], 5);
    assert_fusion_changes_nothing(&spec, &mt_cuda_fusion);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("fusion");
    TCase *graphs = tcase_create("graphs");
    for (int i = 0; i < mt_case_count; i++)
        if (mt_cases[i].fused)
            tcase_add_loop_test(graphs, a_fused_case_equals_its_plain_form, i, i + 1);
    tcase_add_test(graphs, plain_cases_stay_plain);
    tcase_add_loop_test(graphs, a_value_with_another_reader_is_still_stored, 1, 2 * (PATH_DROPPED + 1));
    tcase_add_test(graphs, a_chain_wider_than_the_back_end_takes_stays_plain);
    tcase_add_loop_test(graphs, the_cases_reach_every_op_that_a_back_end_offers, 0, 4);
    tcase_add_loop_test(graphs, the_cases_reach_every_shape_of_gpu_mixer, 0, 9);
    tcase_add_test(graphs, a_mixer_beyond_the_fused_sizes_keeps_its_chains);
    suite_add_tcase(suite, graphs);
    return suite;
}
