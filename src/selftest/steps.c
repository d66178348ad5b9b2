/* steps.c - train each model for a few steps: twice on the device, and once on the reference.
 *
 * This drives the engine itself, since a run would write to its save_dir. Each step has two
 * micro-batches, and the model's dropout is on. */
#include "cpu/backend.h"
#include "runtime/engine.h"
#include "runtime/weights.h"
#include "selftest/selftest.h"

#include <stdio.h>

enum { STEPS = 3 };

/* The rate is high, so that a faulty update shows in the next loss. The epsilon is large, so that
 * a gradient that is only rounding noise moves no weight. */
static const char *const common_settings[][2] = {
    {"train_set_list", "synthetic:9:1"},
    {"batch_size", "3"},
    {"micro_batch_size", "2"},
    {"bucket_growth", "4"},
    {"num_workers", "1"},
    {"learning_rate", "0.02"},
    {"adam_epsilon", "1e-3"},
    {NULL},
};

typedef struct outcome {
    double figures[STEPS][2]; /* loss, and gradient norm */
    uint64_t weights_hash;
} outcome;

typedef struct training {
    mt_setup setup;
    mt_engine engine;
    mt_totals totals;
    outcome *outcome;
} training;

static mt_status complete(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    (void)err;
    training *t = owner;
    mt_totals_add(&t->totals, &t->setup.model_spec, batch->staged, batch->report);
    if (batch->staged->ends_batch) {
        mt_figure_list list = {.count = 0};
        mt_totals_list(&t->totals, &t->setup.model_spec, MT_LIST_TRAINING, &list);
        t->outcome->figures[batch->step][0] = mt_figure_value(mt_figures_of(&list), "loss");
        t->outcome->figures[batch->step][1] = batch->report->update.gradient_norm;
        t->totals = (mt_totals){0};
    }
    return MT_OK;
}

static mt_status take_steps(training *t, mt_error *err)
{
    mt_engine *engine = &t->engine;
    mt_in_flight_batch batch = {t->setup.gradient_program, engine->train_loader,
                                .learning_rate = t->setup.config.learning_rate};
    while (batch.step < STEPS) {
        MT_TRY(mt_engine_take(&batch, err));
        bool ends_step = batch.staged->ends_batch;
        MT_TRY(mt_engine_submit(engine, &batch, err));
        batch.step += ends_step;
    }
    int64_t bytes = t->setup.plan.half_weights;
    MT_TRY(mt_engine_download(engine, engine->host_copy, engine->arena, bytes, err));
    const uint64_t odd_multiplier = 0x100000001b3U;
    for (int64_t i = 0; i < bytes; i++)
        t->outcome->weights_hash =
            (t->outcome->weights_hash ^ (uint8_t)engine->host_copy[i]) * odd_multiplier;
    return MT_OK;
}

static mt_status start(training *t, const mt_settings *settings, mt_device_options options, mt_error *err)
{
    mt_engine *engine = &t->engine;
    MT_TRY(mt_setup_open(&t->setup, settings, (mt_job_options){MT_JOB_TRAIN, .trusts_fusion = true}, err));
    t->setup.config.num_threads = options.threads;
    MT_TRY(engine->backend->open(&engine->device, &options, err));
    MT_TRY(mt_setup_plan(&t->setup, engine->backend, err));
    MT_TRY(mt_engine_start(engine, complete, t, err));
    MT_TRY(mt_weights_start(&t->setup, (void *)engine->host_copy, err));
    return mt_engine_upload(engine, err);
}

static mt_status train(const mt_settings *settings, const mt_backend *backend, mt_device_options options,
                       outcome *out, mt_error *err)
{
    training t = {.engine = {.setup = &t.setup, .backend = backend}, .outcome = out};
    mt_status status = start(&t, settings, options, err);
    if (status == MT_OK)
        status = take_steps(&t, err);
    mt_engine_close(&t.engine);
    mt_setup_free(&t.setup);
    return status;
}

static mt_status set_all(mt_settings *settings, const char *const (*pairs)[2], mt_error *err)
{
    for (; pairs && (*pairs)[0]; pairs++)
        MT_TRY(mt_settings_set(settings, (*pairs)[0], (*pairs)[1], err));
    return MT_OK;
}

enum { FIRST, SECOND, REFERENCE, RUNS };

static mt_status train_thrice(const mt_selftest *test, mt_settings *settings, const mt_model *model,
                              mt_dtype precision, outcome runs[RUNS], mt_error *err)
{
    MT_TRY(mt_settings_set(settings, "model", model->name, err));
    MT_TRY(mt_settings_set(settings, "use_amp", precision == MT_BF16 ? "true" : "false", err));
    MT_TRY(set_all(settings, common_settings, err));
    MT_TRY(set_all(settings, model->selftest_settings, err));
    MT_TRY(train(settings, test->backend, test->options, &runs[FIRST], err));
    MT_TRY(train(settings, test->backend, test->options, &runs[SECOND], err));
    return train(settings, &mt_cpu_backend, mt_selftest_reference(test), &runs[REFERENCE], err);
}

static double relative_error(const outcome *got, const outcome *wanted)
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
    outcome runs[RUNS] = {{.weights_hash = 0}};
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
    for (const mt_model *const *model = mt_models; *model; model++) {
        check_model(test, *model, MT_F32);
        check_model(test, *model, MT_BF16);
    }
}
