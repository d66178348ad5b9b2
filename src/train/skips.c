#include "train/skips.h"

#include <stdio.h>

enum { MOST_SKIPS_IN_A_ROW = 10, MOST_LOGGED = 5, MOST_NAMED = 4 };

static mt_status list(mt_run *run, const mt_in_flight_batch *batch, int64_t index, const char *why,
                      mt_error *err)
{
    bool trains = batch->loader == run->engine->train_loader;
    char room[MT_SAMPLE_NAME_BYTES];
    const char *name = mt_set_name(trains ? &run->setup->train_set : &run->setup->valid_set, index, room);
    return run->saver ? mt_train_log_skipped(&run->log, batch->work.step + 1, trains ? "train" : "valid",
                                             name, why, err)
                      : MT_OK;
}

mt_status mt_note_bad_samples(mt_run *run, const mt_in_flight_batch *batch, mt_error *err)
{
    const mt_staged *staged = batch->staged;
    for (const mt_skipped *s = staged->skipped; s < staged->skipped + staged->skipped_count; s++) {
        MT_TRY(list(run, batch, s->index, s->why.message, err));
        if (run->saver && ++run->skips_logged > MOST_LOGGED)
            continue;
        mt_log(&run->setup->options.logger, "skipping %s%s", s->why.message,
               run->skips_logged == MOST_LOGGED ? "; " MT_RUN_SKIPPED " lists these and any more" : "");
    }
    return MT_OK;
}

static mt_status give_up(const mt_run *run, const mt_in_flight_batch *batch, int64_t samples, mt_error *err)
{
    char names[MOST_NAMED * 300] = "";
    for (int64_t i = 0; i < mt_min(samples, MOST_NAMED); i++) {
        char room[MT_SAMPLE_NAME_BYTES];
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%.290s", i ? ", " : "",
                 mt_set_name(&run->setup->train_set, run->step_samples[i], room));
    }
    return mt_fail(
        err, MT_DIVERGED,
        "the gradient was not finite in %d steps in a row, up to step %lld, which had %s%s; %s lists all "
        "their samples. Look there for huge values, or take a learning_rate below %g and a new save_dir, "
        "with a checkpoint from before the loss rose as resume_model_path",
        MOST_SKIPS_IN_A_ROW, (long long)batch->work.step + 1, names, samples > MOST_NAMED ? " and more" : "",
        run->log.skipped.path, run->setup->config.learning_rate);
}

mt_status mt_check_gradient(mt_run *run, const mt_in_flight_batch *batch, int64_t samples, mt_error *err)
{
    if (batch->staged->batch_counters[MT_COUNTER_SAMPLES] == 0)
        return MT_OK;
    if (mt_is_finite(batch->report->update.gradient_norm)) {
        run->progress.skips_in_a_row = 0;
        return MT_OK;
    }
    mt_log(&run->setup->options.logger, "step %lld: the gradient is not finite, so the update was skipped",
           (long long)batch->work.step + 1);
    MT_TRY(mt_ranks_concatenate(run->step_samples, &samples, sizeof *run->step_samples, err));
    for (int64_t i = 0; i < samples; i++)
        MT_TRY(list(run, batch, run->step_samples[i], "the gradient of its batch is not finite", err));
    return ++run->progress.skips_in_a_row < MOST_SKIPS_IN_A_ROW ? MT_OK : give_up(run, batch, samples, err);
}

void mt_give_data_warnings(mt_run *run, mt_figures figures)
{
    const mt_data_warning *warnings = run->setup->model->metrics.data_warnings;
    for (int i = 0; warnings && warnings[i].metric; i++) {
        const double count = mt_figure_value(figures, warnings[i].metric);
        if (count > 0 && !(run->data_warnings_given & 1U << i)) {
            run->data_warnings_given |= 1U << i;
            mt_log(&run->setup->options.logger, "%.0f %s among %.0f samples, and the log counts any more: %s",
                   count, warnings[i].metric, mt_figure_value(figures, "samples"), warnings[i].advice);
        }
    }
}
