/* test_cuda.c - every case on the CUDA back end, under the stand-in.
 *
 * The stand-in runs blocks and threads in a seeded order, so a race or an unordered sum shows as
 * other bits under another seed. The dropout cases hold these masks to the same reference as the CPU's. */
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "gpusim/gpusim.h"
#include "opcheck/graphs.h"
#include "reference/judge.h"
#include "support/suite.h"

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
    suite_add_tcase(suite, cases);
    suite_add_tcase(suite, fused);
    return suite;
}
