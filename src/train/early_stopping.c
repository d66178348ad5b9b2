#include "train/early_stopping.h"

#include "train/best.h"

static bool is_on(const mt_run *run)
{
    return run->setup->config.early_stopping_patience > 0 && run->setup->valid_set.count > 0;
}

void mt_early_stopping_note(mt_run *run, mt_figures valid)
{
    if (!is_on(run))
        return;
    mt_plateau *plateau = &run->progress.plateau;
    const mt_score score = mt_score_of(run->criterion, valid);
    mt_score to_beat = plateau->step > 0 ? plateau->score : (mt_score){INFINITY};
    to_beat.metric -= run->setup->config.early_stopping_min_delta;
    if (mt_score_replaces(score, to_beat, run->setup->valid_set.count, false))
        *plateau = (mt_plateau){run->progress.step, score};
    else
        plateau->validations++;
}

bool mt_patience_ends_within(const mt_run *run, int64_t more)
{
    return is_on(run) &&
           run->progress.plateau.validations + more >= run->setup->config.early_stopping_patience;
}

void mt_early_stopping_apply(mt_run *run)
{
    const mt_plateau *plateau = &run->progress.plateau;
    if (!mt_patience_ends_within(run, 0) || run->last_step == run->queued_steps)
        return;
    run->last_step = run->queued_steps;
    mt_log(
        &run->setup->options.logger,
        "stopped early after step %lld: %s has not improved in the %lld validations since step %lld; raise "
        "early_stopping_patience to go on",
        (long long)run->progress.step, run->criterion.metric, (long long)plateau->validations,
        (long long)plateau->step);
}
