/* train.c - `trainer train`: take a run's steps until none is left. */
#include "commands/command.h"

static mt_status train(mt_invocation *call, mt_error *err)
{
    const mt_console *console = &call->console;
    MT_TRY(mt_invocation_open_run(call, MT_TO_TRAIN, err));
    console->begin_training(console->logger.listener, call->run);
    mt_status status = MT_OK;
    while (status == MT_OK && mt_run_steps_left(call->run) > 0)
        status = mt_run_step(call->run, err);
    console->end_training(console->logger.listener, &call->figures);
    return status;
}

const mt_command mt_train_command = {
    "train", train, "Train into save_dir, or go on with the run that is there. The default."};
