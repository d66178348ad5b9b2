/* test_cpu.c - every case on the CPU back end, with each instruction set that this machine has. Built
 * with IS_EMULATED, it tests the kernels on bf16 dot products alone, whatever the machine. */
#include "cpu/backend.h"
#include "reference/judge.h"
#include "support/suite.h"

#include <stdio.h>

enum { GUARD_BYTES = 4096 };

static const int thread_counts[] = {1, 2, 5};
enum { RUNNERS = MT_COUNT(thread_counts) };

static int64_t guarded_workspace(const mt_call *call, int threads)
{
    return mt_cpu_backend.workspace_bytes(call, threads) + GUARD_BYTES;
}

/* The CPU's arena is host memory, so its workspace can be poisoned and inspected in place. */
static void run_in_own_workspace(mt_op_runner *runner, const mt_op_check *check, const mt_call *call,
                                 int threads)
{
    char *workspace = runner->arena + runner->host_copy_bytes;
    int64_t declared = mt_cpu_backend.workspace_bytes(call, threads);
    char guard[GUARD_BYTES];
    mt_poison(workspace, 0, declared + GUARD_BYTES);
    memcpy(guard, workspace + declared, sizeof guard);
    mt_run_call(runner, check, call);
    ck_assert_msg(memcmp(guard, workspace + declared, sizeof guard) == 0, "%s: %s overran its workspace",
                  check->spec->name, call->op_name);
}

static void walk(mt_op_runner runners[RUNNERS], const mt_case *spec, mt_dtype precision)
{
    mt_op_check check;
    mt_start_check(&check, spec, precision, runners[0].backend->fusion);
    mt_shadow shadow = mt_shadow_of(&check);
    for (const mt_call *call = check.list.calls; call < check.list.calls + check.list.count; call++) {
        if (!mt_op_check_covers(&check, call)) {
            mt_run_call(&runners[0], &check, call);
            mt_op_check_advance(&check, call, runners[0].after);
            continue;
        }
        mt_expect(&shadow, call);
        for (int r = 0; r < RUNNERS; r++)
            run_in_own_workspace(&runners[r], &check, call, thread_counts[r]);
        mt_assert_as_expected(&runners[0], &check, &shadow, call);
        for (int r = 1; r < RUNNERS; r++)
            mt_assert_equal_bits(&runners[r], &check, call, runners[0].after, "than on one thread");
        mt_op_check_advance(&check, call, runners[0].after);
    }
    mt_op_check_free(&check);
}

static void check_case(const mt_case *spec, const char *instructions, const mt_fusion *fusion)
{
    mt_backend guarded = mt_cpu_backend;
    guarded.fusion = fusion;
    guarded.workspace_bytes = guarded_workspace;
    mt_op_runner runners[RUNNERS];
    for (int r = 0; r < RUNNERS; r++)
        mt_start_runner(&runners[r], &guarded, thread_counts[r], instructions, spec);
    if (strcmp(instructions, "avx512_bf16") != 0) /* which has no kernels of its own in fp32 */
        walk(runners, spec, MT_F32);
    walk(runners, spec, MT_BF16);
    for (int r = 0; r < RUNNERS; r++)
        mt_op_runner_close(&runners[r]);
}

#ifdef IS_EMULATED
static const char *const instruction_sets[] = {"avx512_bf16"};
#else
static const char *const instruction_sets[] = {"portable", "avx2", "avx512", "avx512_bf16"};
#endif

START_TEST(matches_the_reference_with_equal_bits_on_any_threads)
{
    check_case(&mt_cases[_i % mt_case_count], instruction_sets[_i / mt_case_count], mt_cpu_backend.fusion);
}
END_TEST

/* The self-test holds a GPU's fused calls to the portable kernels. */
START_TEST(takes_the_calls_of_another_fusion)
{
    check_case(&mt_cases[_i], instruction_sets[0], &mt_eager_fusion);
}
END_TEST

static bool machine_lacks(const char *instructions)
{
    mt_error err;
    mt_device *device = NULL;
    mt_status status = mt_cpu_backend.open(&device, &(mt_device_options){1, instructions}, &err);
    if (status == MT_OK)
        mt_cpu_backend.close(device);
    return status == MT_BAD_INPUT;
}

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("ops on the CPU");
    for (int set = 0; set < MT_COUNT(instruction_sets); set++) {
        if (set > 0 && machine_lacks(instruction_sets[set])) {
            int skipped = 0;
            for (int i = 0; i < mt_case_count; i++)
                skipped += mt_case_arises(&mt_cases[i], MT_F32, mt_cpu_backend.fusion);
            char reason[64];
            snprintf(reason, sizeof reason, "this machine has no %s", instruction_sets[set]);
            mt_report_skipped(skipped, reason);
            continue;
        }
        TCase *cases = tcase_create(instruction_sets[set]);
        for (int i = set * mt_case_count; i < (set + 1) * mt_case_count; i++)
            if (mt_case_arises(&mt_cases[i % mt_case_count], MT_F32, mt_cpu_backend.fusion))
                tcase_add_loop_test(cases, matches_the_reference_with_equal_bits_on_any_threads, i, i + 1);
        suite_add_tcase(suite, cases);
    }
    TCase *foreign = tcase_create("another fusion");
    for (int i = 0; i < mt_case_count; i++)
        if (mt_cases[i].fused)
            tcase_add_loop_test(foreign, takes_the_calls_of_another_fusion, i, i + 1);
    suite_add_tcase(suite, foreign);
    return suite;
}
