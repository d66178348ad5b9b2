/* plan.c - `trainer plan`: size a training run, or a predictor, without running it. */
#include "commands/command.h"
#include "predict/predictor.h"
#include "runtime/sizing.h"

#include <stdlib.h>

static mt_status plan(mt_invocation *call, mt_error *err)
{
    mt_job_options needs = {
        .train_set = MT_OPTIONAL, .valid_set = MT_OPTIONAL, .trains = true, .job = MT_JOB_PLAN};
    const char *text = mt_option(call, "ranks");
    char *end = NULL;
    const long ranks = text ? strtol(text, &end, 10) : 1;
    if (text && (*end || ranks < 1 || ranks > MT_MAX_RANKS))
        return mt_fail(err, MT_BAD_INPUT, "--ranks must be from 1 to %d, not \"%s\"", MT_MAX_RANKS, text);
    needs.ranks = (int)ranks;
    if (mt_option(call, "predictor")) {
        if (text)
            return mt_fail(err, MT_BAD_INPUT, "a predictor is one process: drop --ranks or --predictor");
        needs = mt_predictor_job(call->registry, call->console.logger);
        needs.awaits_arrays = true;
    }
    needs.without_device = true;
    MT_TRY(mt_invocation_start(call, needs, MT_STAGE_PLAN, err));
    return mt_size_setup(&call->runtime.setup, &call->figures, err);
}

static const mt_flag flags[] = {
    {"predictor", NULL,
     "Size the library's predictor instead, for batch_size samples with every slot in use."},
    {"ranks", "N", "Size one of N ranks that share each batch, and give the bytes that it sends in a step."},
    {NULL},
};

const mt_command mt_plan_command = {
    "plan",
    plan,
    "Size a run: parameters, memory and arithmetic.",
    flags,
    .jobs = MT_JOB_PLAN,
    .usage = "--config FILE",
    .details = "It trains nothing and writes nothing. It needs no GPU, even with --device cuda.",
};
