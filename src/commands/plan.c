/* plan.c - `trainer plan`: size a training run without running it. */
#include "commands/command.h"
#include "runtime/sizing.h"

static mt_status plan(mt_invocation *call, mt_error *err)
{
    mt_job_options needs = {.train_set = MT_OPTIONAL,
                            .valid_set = MT_OPTIONAL,
                            .trains = true,
                            .without_device = true,
                            .job = MT_JOB_PLAN};
    MT_TRY(mt_invocation_start(call, needs, MT_STAGE_PLAN, err));
    return mt_size_setup(&call->runtime.setup, &call->figures, err);
}

const mt_command mt_plan_command = {
    "plan",
    plan,
    "Size a run: parameters, memory and arithmetic.",
    .jobs = MT_JOB_PLAN,
    .usage = "--config FILE",
    .details = "It trains nothing and writes nothing. It needs no GPU, even with --device cuda.",
};
