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
    for (const mt_view *view = call->in; view < call->out + call->out_count; view++)
        if (view->elements == 0)
            return false;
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
    TCase *random = tcase_create("random");
    tcase_add_loop_test(random, a_mixer_of_random_sizes_matches_the_reference, 0,
                        getenv("MT_THOROUGH") ? 400 : 24);
    suite_add_tcase(suite, random);
    suite_add_tcase(suite, cases);
    suite_add_tcase(suite, fused);
    return suite;
}
