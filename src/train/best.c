#include "train/best.h"

#include "train/recipe.h"

static const mt_score no_score = {INFINITY};

static const char *metric_name(const mt_run *run)
{
    return run->setup->model->metrics.best ? run->setup->model->metrics.best : "loss";
}

/* Turns a metric into a score's, in which less is better, and back. */
static double signed_metric(const mt_run *run, double metric)
{
    return run->setup->model->metrics.best_is_greatest ? -metric : metric;
}

/* A checkpoint that counts no skipped samples may be from a release that did not record them. Then the log
 * knows, and without the log the recipe has an estimate. */
static mt_score completed(const mt_run *run, mt_score score)
{
    if (score.skipped > 0 || !isfinite(score.metric))
        return score;
    score.skipped = mt_train_log_find_skipped(run->setup->config.save_dir, metric_name(run),
                                              signed_metric(run, score.metric));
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
    const mt_score score = {signed_metric(run, mt_figure_value(valid, metric_name(run))),
                            (int64_t)mt_figure_value(valid, "skipped_samples")};
    if (!mt_score_replaces(score, *best, run->setup->valid_set.count, false)) {
        if (score.skipped > best->skipped && score.metric < best->metric)
            mt_log(&run->setup->options.logger,
                   "step %lld: %s is better, but on %lld samples of the best validation's %lld, "
                   "so " MT_BEST_CHECKPOINT " stays",
                   (long long)run->progress.step, metric_name(run),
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
