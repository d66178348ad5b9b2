/* kernels.c - run each call of each case on the device and on the portable CPU path, and compare. */
#include "cpu/backend.h"
#include "opcheck/compare.h"
#include "opcheck/runner.h"
#include "selftest/cases.h"
#include "selftest/selftest.h"

/* Sums in another order differ by about 1e-6, and somewhat more on tensor cores, which truncate instead of
 * rounding. One operand in TF32 or bf16 by mistake gives 2e-4 or more. */
static const double most_error = 5e-5;
/* Both sides round, so they may land on neighbouring bf16 values. */
static const double free_steps = 1;

typedef struct comparison {
    mt_backend cpu; /* the CPU back end, but with the fusion of the device under test */
    mt_op_runner device, reference;
    mt_op_check check;
    double *wanted; /* room for any result */
    double error, limit;
    mt_error finding; /* about the worst call so far */
} comparison;

static void compare_results(comparison *c, const mt_call *call)
{
    mt_result results[MT_MAX_RESULTS];
    int count = mt_results_of(&c->check, call, results);
    double limit =
        mt_rounds_within(c->device.backend, c->device.device, call) ? MT_MOST_ROUNDED_ERROR : most_error;
    for (int i = 0; i < count; i++) {
        mt_view wanted = mt_op_check_view_in(&c->check, &results[i].view, c->reference.after);
        mt_view got = mt_op_check_view_in(&c->check, &results[i].view, c->device.after);
        mt_view_to_doubles(&wanted, c->wanted);
        double error = mt_result_error(&results[i], &got, c->wanted, free_steps);
        if (error / limit > c->error / c->limit) {
            c->error = error;
            c->limit = limit;
            mt_error_set(&c->finding, MT_DEVICE_ERROR, "%s: result %d %s", call->op_name, i + 1,
                         isinf(error) ? "is NaN, infinite or miscounted" : "differs from the CPU's");
        }
    }
}

/* Later calls get the CPU's results, but the device's own scratch, such as flash attention's masks. */
static void keep_device_scratch(comparison *c, const mt_view *scratch)
{
    memcpy(mt_op_check_view_in(&c->check, scratch, c->reference.after).data,
           mt_op_check_view_in(&c->check, scratch, c->device.after).data, (size_t)mt_view_bytes(scratch));
}

static mt_status compare_call(comparison *c, const mt_call *call, mt_error *err)
{
    if (mt_op_runner_run(&c->device, &c->check, call, err) != MT_OK) {
        mt_op_runner_close(&c->device); /* a device may stay failed, so the next case opens another */
        return err->status;
    }
    int64_t stray = mt_op_check_stray_write(&c->check, call, c->device.after);
    if (stray >= 0)
        return mt_fail(err, MT_DEVICE_ERROR, "wrote outside its results, at byte %lld", (long long)stray);
    compare_results(c, call);
    for (const mt_call *member = call->next; member; member = member->next)
        compare_results(c, member);
    if (mt_ops[call->op].ends_in_scratch)
        keep_device_scratch(c, &call->out[call->out_count - 1]);
    return MT_OK;
}

static mt_status take_call(comparison *c, const mt_call *call, mt_error *err)
{
    MT_TRY(mt_op_runner_run(&c->reference, &c->check, call, err));
    if (mt_op_check_covers(&c->check, call))
        MT_TRY(compare_call(c, call, err));
    mt_op_check_advance(&c->check, call, c->reference.after);
    return MT_OK;
}

static mt_status compare_check(comparison *c, const mt_selftest *test, mt_error *err)
{
    mt_device_options portable = mt_selftest_reference(test);
    if (!c->reference.device)
        MT_TRY(mt_op_runner_open(&c->reference, &c->cpu, &portable, mt_cases, mt_case_count, err));
    if (!c->device.is_sized)
        MT_TRY(mt_op_runner_open(&c->device, test->backend, &test->options, mt_cases, mt_case_count, err));
    if (!c->device.device)
        MT_TRY(mt_op_runner_reopen(&c->device, &test->options, err));
    MT_NEW(&c->check.heap, c->wanted, c->check.bytes / (int64_t)sizeof(mt_bf16), err);
    mt_op_check_seed(&c->check);
    const mt_call_list *list = &c->check.list;
    for (const mt_call *call = list->calls; call < list->calls + list->count; call++)
        if (take_call(c, call, err) != MT_OK)
            return mt_error_prefix(err, "%s", call->op_name);
    return MT_OK;
}

static void check_case(comparison *c, mt_selftest *test, const mt_case *spec, mt_dtype precision)
{
    c->error = 0;
    c->limit = most_error;
    bool opened = mt_op_check_open(&c->check, spec, precision, test->backend->fusion, &c->finding) == MT_OK;
    bool is_empty = opened && mt_op_check_is_empty(&c->check);
    if (!opened || (!is_empty && compare_check(c, test, &c->finding) != MT_OK))
        c->error = INFINITY;
    mt_op_check_free(&c->check);
    if (!is_empty)
        mt_selftest_report(test,
                           (mt_check){spec->name, precision, c->error, c->limit, .note = c->finding.message});
}

void mt_selftest_kernels(mt_selftest *test)
{
    comparison c = {.cpu = mt_cpu_backend};
    c.cpu.fusion = test->backend->fusion;
    for (const mt_case *spec = mt_cases; spec < mt_cases + mt_case_count; spec++) {
        check_case(&c, test, spec, MT_F32);
        check_case(&c, test, spec, MT_BF16);
    }
    mt_op_runner_close(&c.device);
    mt_op_runner_close(&c.reference);
}
