/* selftest.c - `trainer selftest`: a table that grows as the checks finish, or one JSON object at the end. */
#include "selftest/selftest.h"
#include "commands/command.h"

static const char *precision_of(const mt_check *check)
{
    return check->precision == MT_BF16 ? "bf16" : "fp32";
}

/* Each row is flushed, so that the last one before a hang or a crash is not lost in a pipe. */
static void print_row(void *out, const mt_check *check)
{
    fprintf(out, "%-38s %-9s %8.1e %8.1e  %s%s\n", check->name, precision_of(check), check->error,
            check->limit, check->passed ? "ok" : "FAILED: ", check->note);
    fflush(out);
}

static void add_item(void *checks, const mt_check *check)
{
    json_array_append_new(
        checks, json_pack("{s:s, s:s, s:o, s:o, s:b, s:s}", "name", check->name, "precision",
                          precision_of(check), "error", mt_json_number(check->error, 3), "limit",
                          mt_json_number(check->limit, 6), "passed", check->passed, "note", check->note));
}

static mt_status selftest(mt_invocation *call, mt_error *err)
{
    FILE *out = call->console.out;
    mt_selftest test = {.on_check = print_row, .listener = out, .registry = call->registry};
    MT_TRY(mt_selftest_choose(&test, call->settings, call->console.logger, &call->heap, err));
    if (mt_option(call, "json")) {
        test.on_check = add_item;
        test.listener = json_array();
    } else {
        fprintf(out, "%-38s %-9s %8s %8s  %s\n", "check", "precision", "error", "limit", "result");
    }
    mt_selftest_kernels(&test);
    mt_selftest_steps(&test);
    if (mt_option(call, "json"))
        call->json = json_pack("{s:s, s:o, s:i, s:i}", "device", test.device, "checks", test.listener,
                               "passed", test.passed, "failed", test.failed);
    else
        fprintf(out, "%d passed, %d failed\n", test.passed, test.failed);
    if (test.failed > 0)
        return mt_fail(err, MT_DEVICE_ERROR, "%d of %d checks failed on %s: do not trust training on it",
                       test.failed, test.passed + test.failed, test.device);
    return MT_OK;
}

const mt_command mt_selftest_command = {
    "selftest",
    selftest,
    "Check every kernel on this machine.",
    .jobs = MT_JOB_SELFTEST,
    .usage = "[--device cuda]",
    .details = "It compares each kernel, and a few steps of each model, with the portable CPU path. It needs "
               "no --config and no data.",
};
