/* test_greedy_decoding.c - the token planner's cached decoding on DEVICE: the tokens that it chooses, and how
 * its plan grows with their number.
 *
 * Teacher forcing runs the decoder on all positions at once, with the ops of training and no cache. If it is
 * given the decoded tokens and finds each to be the argmax after those before it, they are the greedy ones.
 */
#include "runtime/runtime.h"
#include "support/run_settings.h"
#include "support/scratch.h"
#include "support/suite.h"
#include "token_planner/planner.h"
#include "train/open.h"

#include <stdio.h>

#ifndef DEVICE
#define DEVICE "cpu"
#endif

enum { SAMPLES = 3, PASSES = 19 };

extern const mt_model mt_token_planner_model;

static mt_error err;
static const mt_token_planner *planner;
static int32_t decoded[SAMPLES][PASSES];
static bool forces_decoded; /* whether samples get the decoded tokens in place of their true ones */

/* Embeddings that start as large as the blocks' outputs make each choice depend on all the tokens before it.
 */
static void build_with_large_embeddings(const void *state, mt_scope root)
{
    planner = state;
    mt_token_planner_model.graph.build(state, root);
    for (mt_parameter *p = root.graph->model_spec->parameters; p; p = p->next)
        if (p->init == MT_INIT_SMALL_NORMAL)
            p->init = MT_INIT_NORMAL;
}

static mt_status read_with_decoded_tokens(void *reader, mt_source source, mt_sample *sample,
                                          mt_error *failure)
{
    MT_TRY(mt_token_planner_model.data.reader.read(reader, source, sample, failure));
    for (int64_t place = 0; forces_decoded && place < sample->counts.of[planner->tokens]; place++) {
        const int32_t *tokens = decoded[source.index];
        *mt_sample_integer(sample, planner->ids, place) = place == 0 ? planner->start : tokens[place - 1];
        *mt_sample_integer(sample, planner->next_ids, place) = tokens[place];
    }
    return MT_OK;
}

static void keep_decoded_tokens(const void *state, const mt_sample_outputs *sample, double *numbers)
{
    mt_token_planner_model.metrics.measure(state, sample, numbers);
    for (int place = 0; !forces_decoded && place < PASSES; place++)
        decoded[sample->index][place] = (int32_t)sample->outputs[0][place] - 1;
}

static mt_settings *small_planner(int64_t passes)
{
    char tokens[24];
    snprintf(tokens, sizeof tokens, "%lld", (long long)passes + 1);
    mt_settings *settings = mt_test_settings(MT_SMALL_CASE);
    /* clang-format off */
    mt_test_set_pairs(settings, (const char *[]){
        "model", "token_planner", "init_model_path", "", "device", DEVICE, "num_threads", "1",
        "hidden_dim", "32", "num_heads", "2", "encoder_mixer_depth", "0", "encoder_fusion_depth", "0",
        "decoder_depth", "2", "max_action_tokens", tokens, "tokenizer_vocab_size", "256",
        "train_set_list", "synthetic:3:1", "valid_set_list", "synthetic:3:2", "batch_size", "2", NULL});
    /* clang-format on */
    return settings;
}

static mt_run *open_run(const mt_registry *registry, bool fuses, const char *save_dir)
{
    mt_run *run = NULL;
    mt_settings *settings = small_planner(PASSES);
    mt_test_set(settings, "use_fusion", fuses ? "true" : "false");
    mt_test_set(settings, "save_dir", mt_scratch_path(save_dir));
    mt_assert_ok(mt_run_open_with(&run, registry, settings, MT_TO_TRAIN, NULL, NULL, &err), err);
    mt_settings_destroy(settings);
    return run;
}

/* The token accuracy of the weights that the seed gives. */
static double evaluate(bool fuses, const char *save_dir)
{
    mt_model model = mt_token_planner_model;
    model.graph.build = build_with_large_embeddings;
    model.data.reader.read = read_with_decoded_tokens;
    model.metrics.measure = keep_decoded_tokens;
    mt_registry registry = {(const mt_model *const[]){&model, NULL}};
    mt_run *run = open_run(&registry, fuses, save_dir);
    mt_figures figures;
    mt_assert_ok(mt_run_evaluate(run, &figures, &err), err);
    /* A vocabulary of single bytes makes every future too long, so that teacher forcing sees all positions.
     */
    ck_assert_double_eq(mt_figure_value(figures, "tokens_per_sample"), PASSES);
    double accuracy = mt_figure_value(figures, "token_accuracy");
    mt_run_close(run);
    return accuracy;
}

static int distinct_decoded_tokens(void)
{
    bool seen[2 * MT_BYTES] = {false};
    int count = 0;
    for (int i = 0; i < SAMPLES * PASSES; i++) {
        bool *flag = &seen[decoded[i / PASSES][i % PASSES]];
        count += !*flag;
        *flag = true;
    }
    return count;
}

START_TEST(the_tokens_are_those_that_teacher_forcing_chooses)
{
    forces_decoded = false;
    ck_assert_double_lt(evaluate(_i, "decoding"), 0.5);
    ck_assert_int_gt(distinct_decoded_tokens(), PASSES);
    forces_decoded = true;
    ck_assert_double_eq_tol(evaluate(_i, "forcing"), 1, 1e-6);
}
END_TEST

enum { NODES, TENSORS, ARENA_BYTES, MOVED_BYTES, COSTS };
static const char *const cost_names[COSTS] = {"nodes", "tensors", "bytes in the arena", "bytes moved"};

/* The bytes that a call reads and writes, apart from attention's reads of a cache. */
static int64_t bytes_moved(const mt_call *call)
{
    if (call->op == MT_OP_APPEND && call->attributes.position > 0)
        return 2 * mt_view_bytes(&call->in[0]);
    int64_t bytes = 0;
    for (int i = 0; i < call->in_count; i++)
        bytes += mt_view_bytes(&call->in[i]);
    for (int i = 0; i < call->out_count; i++)
        bytes += mt_view_bytes(&call->out[i]);
    bool reads_cache = call->op == MT_OP_DECODE_ATTENTION && call->in_count == 2;
    return reads_cache ? bytes - mt_view_bytes(&call->in[1]) : bytes;
}

static void find_costs(int64_t passes, int64_t costs[COSTS])
{
    mt_runtime runtime;
    mt_call_list list;
    mt_settings *settings = small_planner(passes);
    mt_job_options needs = {&mt_builtin_registry, .train_set = MT_REQUIRED, .valid_set = MT_REQUIRED,
                            .without_device = true};
    mt_assert_ok(mt_runtime_open(&runtime, settings, &needs, MT_STAGE_PLAN, &err), err);
    mt_setup *setup = &runtime.setup;
    const int program = setup->forward_program;
    mt_assert_ok(mt_plan_calls(&setup->plan, program, mt_buckets_top(&setup->buckets), NULL, &setup->heap,
                               &list, &err),
                 err);
    costs[NODES] = setup->graphs[program].node_count;
    costs[TENSORS] = setup->graphs[program].tensor_count;
    costs[ARENA_BYTES] = setup->plan.workspace;
    costs[MOVED_BYTES] = 0;
    for (int i = 0; i < list.count; i++)
        for (const mt_call *call = &list.calls[i]; call; call = call->next)
            costs[MOVED_BYTES] += bytes_moved(call);
    mt_runtime_close(&runtime);
    mt_settings_destroy(settings);
}

/* If a cost were quadratic, passes 192 to 255 would add more than twice as much as passes 64 to 127. */
START_TEST(the_plan_grows_linearly_with_the_tokens)
{
    int64_t costs[4][COSTS];
    for (int i = 0; i < 4; i++)
        find_costs(64 * i + 63, costs[i]);
    for (int c = 0; c < COSTS; c++) {
        int64_t early = costs[1][c] - costs[0][c], late = costs[3][c] - costs[2][c];
        ck_assert_msg(early > 0 && (double)late <= 1.05 * (double)early,
                      "64 passes add %lld %s at first, and later %lld", (long long)early, cost_names[c],
                      (long long)late);
    }
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("greedy decoding on " DEVICE);
    TCase *tests = tcase_create("greedy decoding");
    tcase_add_loop_test(tests, the_tokens_are_those_that_teacher_forcing_chooses, 0, 2);
    tcase_add_test(tests, the_plan_grows_linearly_with_the_tokens);
    suite_add_tcase(suite, tests);
    return suite;
}
