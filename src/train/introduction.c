#include "train/introduction.h"

void mt_introduce_run(const mt_run *run)
{
    const mt_setup *setup = run->setup;
    const mt_config *c = &setup->config;
    const mt_logger *logger = &setup->options.logger;
    mt_log(logger, "%s: %lld parameters in %s, %.1f MiB planned, %d buckets", setup->model->name,
           (long long)mt_model_spec_count(&setup->model_spec, ""), c->use_amp ? "bf16" : "fp32",
           (double)setup->plan.bytes / (1 << 20), setup->buckets.count);
    mt_log(logger,
           "%lld steps on %lld samples, in batches of %lld and micro-batches of up to %lld; saving to %s",
           (long long)run->last_step, (long long)setup->train_set.count, (long long)c->batch_size,
           (long long)setup->micro_batch, c->save_dir);
    if (mt_world.count > 1)
        mt_log(logger, "%d ranks share each batch", mt_world.count);
    if (run->engine->valid_loader && (c->best_metric || strcmp(c->best_direction, "auto") != 0))
        mt_log(logger, "the best weights are those with the %s %s",
               run->criterion.is_greatest_best ? "greatest" : "least", run->criterion.metric);
    if (run->progress.step > 0)
        mt_log(logger, "resuming after step %lld, from %s", (long long)run->progress.step, setup->start.path);
    mt_warn_of_low_rate(setup->schedule, c, setup->start.kind == MT_START_BRANCH ? run->progress.epoch : 0,
                        logger);
}

mt_status mt_choose_headlines(mt_run *run, mt_error *err)
{
    const char *models = run->setup->model->metrics.headlines;
    const char *users = run->setup->config.best_metric;
    run->headlines = mt_heap_format(&run->heap, err, "%s%s%s", models ? models : "loss", users ? " " : "",
                                    users ? users : "");
    return run->headlines ? MT_OK : MT_NO_MEMORY;
}
