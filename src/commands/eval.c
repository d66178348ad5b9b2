/* eval.c - `trainer eval`: the metrics of some weights on the validation set. */
#include "commands/command.h"

static mt_status evaluate(mt_invocation *call, mt_error *err)
{
    mt_figures metrics;
    MT_TRY(mt_invocation_open_run(call, MT_TO_EVALUATE, err));
    MT_TRY(mt_run_evaluate(call->run, &metrics, err));
    for (size_t i = 0; i < metrics.count; i++)
        mt_figure_add(&call->figures, metrics.items[i].name, metrics.items[i].value);
    return MT_OK;
}

const mt_command mt_eval_command = {
    "eval",
    evaluate,
    "Compute the metrics on the validation set.",
    .jobs = MT_JOB_EVAL,
    .usage = "--config RUN/args.json",
    .details = "The weights are those of init_model_path, or else the best in save_dir.",
    .takes_ranks = true,
};
