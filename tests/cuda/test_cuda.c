/* test_cuda.c - every case on the CUDA back end, under the stand-in.
 *
 * The stand-in runs blocks and threads in a seeded order, so a race or an unordered sum shows as
 * other bits under another seed. The dropout cases hold these masks to the same reference as the CPU's. */
#include "base/random.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "gpusim/gpusim.h"
#include "opcheck/graphs.h"
#include "reference/judge.h"
#include "support/suite.h"

#include <stdio.h>
#include <stdlib.h>

/* With no elements, no keys or no update, kernels are left out or return early; plans do not follow that. */
static bool has_full_work(const mt_op_check *check, const mt_call *call)
{
    do {
        for (const mt_view *view = call->in; view < call->out + call->out_count; view++)
            if (view->elements == 0)
                return false;
        call = call->next;
    } while (call);
    return check->spec->planted == 0;
}

static void assert_traffic_as_planned(const mt_op_check *check, const mt_call *call, gpusim_counters before)
{
    gpusim_counters after = gpusim_read_counters();
    int64_t launches = after.kernels_run + after.matmuls_run + after.fills_run - before.kernels_run -
                       before.matmuls_run - before.fills_run;
    int64_t bytes = after.bytes_read + after.bytes_written - before.bytes_read - before.bytes_written;
    mt_traffic planned = {0};
    mt_traffic_add(&planned, call,
                   call->op == MT_OP_LINEAR ? (char *)call->in[2].data - check->host_copy : 0);
    double planned_bytes = check->spec->only_accumulates ? planned.idle_bytes : planned.bytes;
    ck_assert_msg(launches == planned.launches && (double)bytes == planned_bytes,
                  "%s: %s moved %lld bytes in %lld launches, but graph/traffic.c says %.0f in %lld",
                  check->spec->name, call->op_name, (long long)bytes, (long long)launches, planned_bytes,
                  (long long)planned.launches);
}

/* The CPU runs the calls that the case is not about. */
static void walk(mt_op_runner *runner, mt_op_runner *cpu, const mt_case *spec, mt_dtype precision)
{
    mt_error err;
    mt_op_check check;
    if (!mt_case_arises(spec, precision, &mt_cuda_fusion))
        return;
    mt_start_check(&check, spec, precision, &mt_cuda_fusion);
    mt_shadow shadow = mt_shadow_of(&check);
    char *first = mt_heap_alloc(&check.heap, (size_t)check.bytes, 1, &err);
    ck_assert_ptr_nonnull(first);
    for (const mt_call *call = check.list.calls; call < check.list.calls + check.list.count; call++) {
        if (!mt_op_check_covers(&check, call)) {
            mt_run_call(cpu, &check, call);
            mt_op_check_advance(&check, call, cpu->after);
            continue;
        }
        mt_expect(&shadow, call);
        mt_run_call(runner, &check, call);
        mt_assert_as_expected(runner, &check, &shadow, call);
        memcpy(first, runner->after, (size_t)check.bytes);
        gpusim_settings()->seed++;
        gpusim_counters before = gpusim_read_counters();
        mt_run_call(runner, &check, call);
        if (has_full_work(&check, call) && gpusim_settings()->epilogues == GPUSIM_EPILOGUES_OFFERED)
            assert_traffic_as_planned(&check, call, before);
        mt_assert_equal_bits(runner, &check, call, first, "in another order of threads");
        mt_op_check_advance(&check, call, first);
    }
    mt_op_check_free(&check);
}

static void check_case(const mt_case *spec, gpusim_epilogues epilogues)
{
    mt_op_runner runner, cpu;
    mt_backend helper = mt_cpu_backend;
    helper.fusion = &mt_cuda_fusion;
    gpusim_settings()->epilogues = epilogues;
    mt_start_runner(&runner, &mt_cuda_backend, 1, "auto", spec);
    mt_start_runner(&cpu, &helper, 1, "auto", spec);
    walk(&runner, &cpu, spec, MT_F32);
    walk(&runner, &cpu, spec, MT_BF16);
    mt_op_runner_close(&cpu);
    mt_op_runner_close(&runner);
    ck_assert_msg(gpusim_read_counters().faults == 0, "%s: %s", spec->name, gpusim_last_fault());
    if (!spec->fused || spec->rows.of_sample[0] > 0)
        ck_assert_int_gt(gpusim_read_counters().kernels_run, 0);
    ck_assert_int_eq(gpusim_live_objects(), 0);
}

START_TEST(matches_the_reference_with_equal_bits_in_any_order)
{
    check_case(&mt_cases[_i], GPUSIM_EPILOGUES_OFFERED);
}
END_TEST

START_TEST(gemms_match_it_without_epilogues)
{
    check_case(&mt_cases[_i], GPUSIM_EPILOGUES_NOT_SUPPORTED);
}
END_TEST

/* Whether every operand of the case is small, so that it is quick to run at another case's elements. */
static bool is_small(const mt_case *c)
{
    int64_t elements = c->rows.padding;
    for (int sample = 0; sample < MT_CASE_SAMPLES; sample++)
        elements += c->rows.of_sample[sample];
    return elements <= 64 && c->tokens * c->cols <= 1100 && c->count <= 64;
}

/* Labels are seeded below the first case's `count`, so the case beside it needs as many classes. */
static bool has_labels_for_both(const mt_op_check *check)
{
    const mt_layout *layout = &check->model_spec.layout;
    for (int i = 0; i < layout->input_count; i++)
        if (layout->inputs[i].role == MT_ROLE_LABEL)
            return check->spec->count <= check->spec->beside->count;
    return true;
}

/* Whether case `index` can be built beside the one after it, and then shares a launch of its own ops with it.
 */
static bool pair_with_next(int index, mt_case *pair)
{
    const mt_case *next = &mt_cases[index + 1];
    *pair = mt_cases[index];
    pair->fused = true;
    pair->beside = next;
    if (next->build != pair->build || mt_cases[index].beside || next->beside || !is_small(pair) ||
        !is_small(next))
        return false;
    mt_error err;
    mt_op_check check;
    bool shares = false;
    if (mt_op_check_open(&check, pair, MT_BF16, &mt_cuda_fusion, &err) == MT_OK &&
        has_labels_for_both(&check))
        for (const mt_call *call = check.list.calls; call < check.list.calls + check.list.count; call++)
            shares |= call->next && call->op != MT_OP_ADD_PARTS;
    mt_op_check_free(&check);
    return shares;
}

/* The two cases differ in sizes and attributes, and each member of a group must keep to its own. */
START_TEST(two_cases_in_one_launch_match_the_reference)
{
    mt_case pair;
    ck_assert(pair_with_next(_i, &pair));
    check_case(&pair, GPUSIM_EPILOGUES_OFFERED);
}
END_TEST

/* Run a whole case, and copy its parameters' gradients to the heap. Returns the number of deferred sums. */
static int run_for_gradients(const mt_case *spec, mt_heap *heap, mt_view *gradients)
{
    mt_error err;
    mt_op_runner runner;
    mt_op_check check;
    mt_start_runner(&runner, &mt_cuda_backend, 1, "auto", spec);
    mt_start_check(&check, spec, MT_BF16, &mt_cuda_fusion);
    mt_assert_ok(mt_op_runner_run_all(&runner, &check, &err), err);
    *gradients = (mt_view){NULL, 1, 1, check.model_spec.parameter_values, MT_F32};
    gradients->data = mt_heap_alloc(heap, (size_t)mt_view_bytes(gradients), 1, &err);
    ck_assert_ptr_nonnull(gradients->data);
    memcpy(gradients->data, runner.after + check.plan.gradients, (size_t)mt_view_bytes(gradients));
    int deferred = 0;
    for (int n = 0; n < check.graph.node_count; n++)
        deferred += check.graph.nodes[n].attributes.leaves_parts;
    mt_op_check_free(&check);
    mt_op_runner_close(&runner);
    return deferred;
}

/* Whether mt_defer_sums has an op to defer in this case that it has in none of those marked in `seen`. */
static bool defers_another_op(const mt_case *original, bool seen[MT_OP_COUNT])
{
    mt_error err;
    mt_op_check check;
    mt_case spec = *original;
    spec.fused = spec.defers_sums = true;
    bool is_new = false;
    bool opens = mt_op_check_open(&check, &spec, MT_BF16, &mt_cuda_fusion, &err) == MT_OK;
    for (const mt_call *call = check.list.calls; opens && call < check.list.calls + check.list.count;
         call++) {
        const mt_view *parts = &call->out[call->out_count - 1];
        if (call->attributes.leaves_parts && !seen[call->op] && mt_part_count(&call->in[0], parts) > 1)
            is_new = seen[call->op] = true;
    }
    mt_op_check_free(&check);
    return is_new;
}

START_TEST(deferred_sums_have_the_same_bits)
{
    mt_heap heap = {0};
    mt_view at_once, deferred;
    mt_case spec = mt_cases[_i];
    spec.fused = true;
    ck_assert_int_eq(run_for_gradients(&spec, &heap, &at_once), 0);
    spec.defers_sums = true;
    ck_assert_int_gt(run_for_gradients(&spec, &heap, &deferred), 0);
    ck_assert_msg(memcmp(at_once.data, deferred.data, (size_t)mt_view_bytes(&at_once)) == 0, "%s", spec.name);
    mt_heap_free(&heap);
}
END_TEST

static int64_t up_to(mt_random *random, int64_t most)
{
    return 1 + mt_random_below(random, most);
}

/* A size from 1 to `most`. Half of them are whole 16-byte units, which kernels move in another way. */
static int64_t size_up_to(mt_random *random, int64_t most)
{
    return mt_random_below(random, 2) ? up_to(random, most) : 8 * up_to(random, most / 8);
}

/* Any form that the GPU must fuse. A failure prints the sizes, as the case's name. */
START_TEST(a_mixer_of_random_sizes_matches_the_reference)
{
    mt_random random = mt_random_start(1, "mixer sizes", (uint64_t)_i);
    char name[160];
    mt_case c = {name, _i % 4 < 2 ? mt_case_half_block : mt_case_mlp, .fused = true, .over_tokens = _i % 2};
    bool is_residual = c.build == mt_case_half_block;
    c.tokens = size_up_to(&random, 64);
    c.cols = size_up_to(&random, 16 << up_to(&random, 3));
    int64_t inputs = c.over_tokens ? c.tokens : c.cols;
    c.count = up_to(&random, 4 * inputs);
    c.outputs = is_residual ? inputs : size_up_to(&random, c.over_tokens ? 64 : 128);
    for (int sample = 0; sample < 3; sample++)
        c.rows.of_sample[sample] = up_to(&random, 2);
    c.rows.padding = mt_random_below(&random, 2);
    c.most_parts = up_to(&random, 3);
    c.rate = 0.2 * (double)mt_random_below(&random, 2);
    c.path_rate = is_residual ? 0.3 * (double)mt_random_below(&random, 2) : 0;
    c.without_dx = !is_residual && mt_random_below(&random, 3) == 0;
    snprintf(name, sizeof name, "random mixer %d, on %lld x %lld, over %s to %lld to %lld", _i,
             (long long)c.tokens, (long long)c.cols, c.over_tokens ? "tokens" : "cols", (long long)c.count,
             (long long)c.outputs);
    ck_assert_msg(mt_case_arises(&c, MT_BF16, &mt_cuda_fusion), "%s is not fused", name);
    check_case(&c, GPUSIM_EPILOGUES_OFFERED);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("ops on the GPU stand-in");
    TCase *cases = tcase_create("cases");
    TCase *fused = tcase_create("fused");
    for (int i = 0; i < mt_case_count; i++)
        if (mt_case_arises(&mt_cases[i], MT_BF16, &mt_cuda_fusion))
            tcase_add_loop_test(mt_cases[i].fused ? fused : cases,
                                matches_the_reference_with_equal_bits_in_any_order, i, i + 1);
    for (int i = 0; i < mt_case_count; i++)
        if (mt_cases[i].build == mt_case_linear)
            tcase_add_loop_test(cases, gemms_match_it_without_epilogues, i, i + 1);
    TCase *pairs = tcase_create("groups");
    mt_case pair;
    for (int i = 0; i + 1 < mt_case_count; i += getenv("MT_THOROUGH") ? 1 : 2)
        if (pair_with_next(i, &pair))
            tcase_add_loop_test(pairs, two_cases_in_one_launch_match_the_reference, i, i + 1);
    bool seen[MT_OP_COUNT] = {0};
    for (int i = 0; i < mt_case_count; i++)
        if (defers_another_op(&mt_cases[i], seen))
            tcase_add_loop_test(pairs, deferred_sums_have_the_same_bits, i, i + 1);
    suite_add_tcase(suite, pairs);
    TCase *random = tcase_create("random");
    tcase_add_loop_test(random, a_mixer_of_random_sizes_matches_the_reference, 0,
                        getenv("MT_THOROUGH") ? 400 : 24);
    suite_add_tcase(suite, random);
    suite_add_tcase(suite, cases);
    suite_add_tcase(suite, fused);
    return suite;
}
