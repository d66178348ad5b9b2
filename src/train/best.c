#include "train/best.h"

#include "train/recipe.h"

static const mt_score no_score = {INFINITY};

/* A checkpoint that counts no skipped samples may be from a release that did not record them. Then the log
 * knows, and without the log the recipe has an estimate. */
static mt_score completed(const mt_run *run, mt_score score)
{
    if (score.skipped > 0 || !isfinite(score.metric))
        return score;
    score.skipped = mt_train_log_find_skipped(run->setup->config.save_dir, run->criterion.metric,
                                              mt_signed_metric(run->criterion, score.metric));
    if (score.skipped < 0)
        score.skipped = mt_recipe_found_bad(run->setup->start.recipe, "valid_set_list");
    return score;
}

static mt_score score_in_folder(const mt_config *c)
{
    char path[MT_PATH_MAX];
    mt_start best = {0};
    mt_error ignored;
    bool is_readable = mt_path_join(path, c->save_dir, MT_BEST_CHECKPOINT, &ignored) == MT_OK &&
                       mt_start_from_weights(&best, &(mt_config){.init_model_path = path}, &ignored) == MT_OK;
    mt_score score = is_readable && best.recipe ? best.progress.best : no_score;
    mt_start_close(&best);
    return score;
}

void mt_best_recall(mt_run *run)
{
    const bool continues = run->setup->start.kind == MT_START_CONTINUE;
    run->progress.best = continues ? completed(run, run->progress.best) : no_score;
    run->best_in_folder = continues ? completed(run, score_in_folder(&run->setup->config)) : no_score;
}

bool mt_score_replaces(mt_score score, mt_score best, int64_t set_count, bool wins_tie)
{
    const int64_t samples = set_count - score.skipped;
    const int64_t samples_of_best = isfinite(best.metric) ? set_count - best.skipped : 0;
    if (!isfinite(score.metric) || samples < samples_of_best)
        return false;
    return 10 * samples > 11 * samples_of_best || score.metric < best.metric ||
           (wins_tie && score.metric == best.metric);
}

bool mt_best_judge(mt_run *run, mt_figures valid)
{
    mt_score *best = &run->progress.best;
    const mt_score score = mt_score_of(run->criterion, valid);
    if (!mt_score_replaces(score, *best, run->setup->valid_set.count, false)) {
        if (score.skipped > best->skipped && score.metric < best->metric)
            mt_log(&run->setup->options.logger,
                   "step %lld: %s is better, but on %lld samples of the best validation's %lld, "
                   "so " MT_BEST_CHECKPOINT " stays",
                   (long long)run->progress.step, run->criterion.metric,
                   (long long)(run->setup->valid_set.count - score.skipped),
                   (long long)(run->setup->valid_set.count - best->skipped));
        return false;
    }
    *best = score;
    if (!mt_score_replaces(score, run->best_in_folder, run->setup->valid_set.count, true))
        return false;
    run->best_in_folder = score;
    return true;
}
