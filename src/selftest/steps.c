/* steps.c - train each model for a few steps: twice on the device, and once on the reference.
 *
 * This uses the runtime without an mt_run, which would write to its save_dir. Each step has two
 * micro-batches, and the model's dropout is on. */
#include "cpu/backend.h"
#include "runtime/metrics.h"
#include "runtime/pass.h"
#include "runtime/runtime.h"
#include "selftest/selftest.h"

#include <stdio.h>

enum { STEPS = 3 };

/* The rate is high, so that a faulty update shows in the next loss. The epsilon is large, so that
 * a gradient that is only rounding noise moves no weight. */
static const mt_setting common_settings[] = {
    {"train_set_list", "synthetic:9:1"},
    {"batch_size", "3"},
    {"micro_batch_size", "2"},
    {"bucket_growth", "4"},
    {"num_workers", "1"},
    {"algorithm_cache", MT_PLACE_OFF},
    {"learning_rate", "0.02"},
    {"adam_epsilon", "1e-3"},
    {NULL},
};

/* What a few steps gave. */
typedef struct trace {
    double figures[STEPS][2]; /* each step's loss and gradient norm */
    uint64_t weights_hash;    /* after the last step */
} trace;

typedef struct training {
    mt_runtime runtime;
    mt_totals totals;
    trace *trace;
} training;

static mt_status complete(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    (void)err;
    training *t = owner;
    mt_totals_add(&t->totals, &t->runtime.setup.model_spec, batch->staged, batch->report);
    if (batch->staged->ends_batch) {
        mt_figure_list list = {.count = 0};
        mt_totals_list(&t->totals, &t->runtime.setup.model_spec, MT_LIST_TRAINING, &list);
        t->trace->figures[batch->work.step][0] = mt_figure_value(mt_figures_of(&list), "loss");
        t->trace->figures[batch->work.step][1] = batch->report->update.gradient_norm;
        t->totals = (mt_totals){0};
    }
    return MT_OK;
}

static mt_status take_steps(training *t, mt_error *err)
{
    const mt_setup *setup = &t->runtime.setup;
    mt_engine *engine = &t->runtime.engine;
    mt_pass pass = {{setup->gradient_program, complete, t, .learning_rate = setup->config.learning_rate}};
    for (; pass.work.step < STEPS; pass.work.step++)
        MT_TRY(mt_submit_pass(engine, &pass, err));
    int64_t bytes = setup->plan.half_weights; /* the fp32 weights end there */
    MT_TRY(mt_engine_download(engine, engine->host_copy, engine->arena, bytes, err));
    const uint64_t odd_multiplier = 0x100000001b3U;
    for (int64_t i = 0; i < bytes; i++)
        t->trace->weights_hash = (t->trace->weights_hash ^ (uint8_t)engine->host_copy[i]) * odd_multiplier;
    return MT_OK;
}

static mt_status train(const mt_settings *settings, const mt_job_options *job, trace *out, mt_error *err)
{
    training t = {.trace = out};
    mt_status status = mt_runtime_open(&t.runtime, settings, job, MT_STAGE_READY, err);
    if (status == MT_OK)
        status = take_steps(&t, err);
    mt_runtime_close(&t.runtime);
    return status;
}

static mt_status set_all(mt_settings *settings, const mt_setting *list, mt_error *err)
{
    for (; list && list->key; list++)
        MT_TRY(mt_settings_set(settings, list->key, list->value, err));
    return MT_OK;
}

enum { FIRST, SECOND, REFERENCE, RUNS };

static mt_status train_thrice(const mt_selftest *test, mt_settings *settings, const mt_model *model,
                              mt_dtype precision, trace runs[RUNS], mt_error *err)
{
    MT_TRY(mt_settings_set(settings, "model", model->name, err));
    MT_TRY(mt_settings_set(settings, "use_amp", precision == MT_BF16 ? "true" : "false", err));
    MT_TRY(set_all(settings, common_settings, err));
    MT_TRY(set_all(settings, model->settings.selftest, err));
    mt_job_options job = {test->registry, .train_set = MT_REQUIRED, .trains = true, .backend = test->backend,
                          .device = test->options};
    MT_TRY(train(settings, &job, &runs[FIRST], err));
    MT_TRY(train(settings, &job, &runs[SECOND], err));
    job.backend = &mt_cpu_backend;
    job.device = mt_selftest_reference(test);
    return train(settings, &job, &runs[REFERENCE], err);
}

static double relative_error(const trace *got, const trace *wanted)
{
    double worst = 0;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < MT_COUNT(got->figures[step]); i++) {
            double error = fabs(got->figures[step][i] / wanted->figures[step][i] - 1);
            worst = isnan(error) ? INFINITY : fmax(worst, error);
        }
    }
    return worst;
}

static void check_model(mt_selftest *test, const mt_model *model, mt_dtype precision)
{
    trace runs[RUNS] = {{.weights_hash = 0}};
    mt_settings *settings = NULL;
    mt_error err;
    bool ran = mt_settings_create(&settings, &err) == MT_OK &&
               train_thrice(test, settings, model, precision, runs, &err) == MT_OK;
    mt_settings_destroy(settings);

    char name[128];
    snprintf(name, sizeof name, "%s, %d steps", model->name, STEPS);
    mt_check check = {name, precision, INFINITY, precision == MT_BF16 ? 2e-2 : 1e-4, .note = err.message};
    if (ran) {
        check.error = relative_error(&runs[FIRST], &runs[REFERENCE]);
        check.note = "a loss or a gradient's norm differs from the CPU's";
    }
    mt_selftest_report(test, check);

    snprintf(name, sizeof name, "%s, equal bits twice", model->name);
    check.limit = 0;
    if (ran) {
        bool same_weights = runs[FIRST].weights_hash == runs[SECOND].weights_hash;
        check.error = same_weights ? relative_error(&runs[FIRST], &runs[SECOND]) : INFINITY;
        check.note = "the same steps gave other weights or losses the second time";
    }
    mt_selftest_report(test, check);
}

void mt_selftest_steps(mt_selftest *test)
{
    for (const mt_model *const *model = test->registry->models; *model; model++) {
        check_model(test, *model, MT_F32);
        check_model(test, *model, MT_BF16);
    }
}
