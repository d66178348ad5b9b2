/* train.c - `trainer train`: take a run's steps until none is left. */
#include "commands/command.h"
#include "train/run.h"

static mt_status train(mt_invocation *call, mt_error *err)
{
    const mt_console *console = &call->console;
    MT_TRY(mt_invocation_open_run(call, MT_TO_TRAIN, err));
    if (mt_run_steps_left(call->run) > 0)
        mt_log(&console->logger, "the chart is %s/" MT_RUN_CHART, call->run->setup->config.save_dir);
    console->begin_training(console->logger.listener, call->run);
    mt_status status = MT_OK;
    while (status == MT_OK && mt_run_steps_left(call->run) > 0)
        status = mt_run_step(call->run, err);
    console->end_training(console->logger.listener, &call->figures);
    return status;
}

const mt_command mt_train_command = {
    "train",
    train,
    "Train a model, or go on with a run. This is the default.",
    .jobs = MT_JOB_TRAIN,
    .usage = "--config FILE --save_dir DIR",
    .details = "The run's settings, log, chart and checkpoints go to save_dir. Ctrl-C saves and stops, and "
               "the same command goes on from there.",
    .takes_ranks = true,
};
