#include "predict/predictor.h"

#include "base/c_locale.h"
#include "base/system.h"
#include "data/array_set.h"
#include "predict/finish.h"
#include "predict/outputs.h"
#include "predict/staging.h"
#include "runtime/pass.h"
#include "runtime/runtime.h"
#include "runtime/sample_outputs.h"

#include <stdio.h>
#include <sys/stat.h>

enum { MOST_SAMPLES = 1 << 20 }; /* the limit of the key batch_size */

struct mt_predictor {
    mt_heap heap;
    mt_runtime runtime;
    mt_outputs outputs;

    /* For a caller's arrays. */
    mt_listener *listener; /* may be NULL */
    void *user;
    /* The caller's locale, during a call. MT_IN_C_LOCALE would keep it, but may allocate on a new thread. */
    locale_t host_locale;
    mt_set_spec spec; /* of the setup's valid_set, which each call fills */
    mt_staging staging;

    const mt_set_receiver *receiver; /* during mt_predictor_run_set */
};

mt_job_options mt_predictor_job(const mt_registry *registry, mt_logger logger)
{
    return (mt_job_options){registry,
                            logger,
                            MT_RUN_TO_EVALUATE,
                            .only_predicts = true,
                            .without_ema = true,
                            .without_metrics = true,
                            .gives_arrays = true,
                            .job = MT_JOB_PREDICT};
}

static mt_status create(mt_predictor **out, mt_error *err)
{
    mt_heap heap = {0};
    mt_fill_standard_descriptors();
    MT_NEW(&heap, *out, 1, err);
    (*out)->heap = heap;
    return MT_OK;
}

static mt_status hand_out(mt_predictor **out, mt_predictor *p, mt_status opened)
{
    if (opened == MT_OK)
        *out = p;
    else
        mt_predictor_close(p);
    return opened;
}

void mt_predictor_close(mt_predictor *p)
{
    if (!p)
        return;
    p->host_locale = uselocale((locale_t)0); /* closing a device may give a notice */
    mt_staging_close(&p->staging);
    mt_runtime_close(&p->runtime);
    mt_heap_free(&p->heap);
}

const mt_setup *mt_predictor_setup(const mt_predictor *p)
{
    return &p->runtime.setup;
}

/* ---- From a caller's arrays ---- */

static void write_line(void *predictor, const char *text)
{
    const mt_predictor *p = predictor;
    const locale_t ours = uselocale(p->host_locale);
    if (p->listener)
        p->listener(p->user, &(mt_event){.kind = MT_EVENT_NOTICE, .text = text});
    uselocale(ours);
}

/* Makes the settings name `path` and the batch, and no data. A settings file that trains may be given as it
 * is, so only a key that the caller has set itself gets a notice. */
static mt_status aim_settings(mt_settings *settings, const char *path, int64_t largest_batch,
                              const mt_logger *logger, mt_error *err)
{
    static const char *const unused[] = {"train_set_list", "valid_set_list",  "split",
                                         "save_dir",       "init_model_path", "resume_model_path",
                                         "batch_size",     "num_workers",     "bucket_growth"};
    for (int i = 0; i < MT_COUNT(unused); i++) {
        char name[32] = "";
        if (mt_settings_source(settings, unused[i]) == MT_BY_FLAG)
            mt_log(logger, "%s has no effect on a predictor, which is given its weights and its samples",
                   unused[i]);
        mt_settings_drop(settings, unused[i], name, sizeof name);
    }
    char batch[24];
    struct stat info;
    const bool is_folder = stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    snprintf(batch, sizeof batch, "%lld", (long long)largest_batch);
    MT_TRY(mt_settings_set(settings, "batch_size", batch, err));
    return mt_settings_set(settings, is_folder ? "save_dir" : "init_model_path", path, err);
}

static mt_status resolve(mt_predictor *p, const mt_registry *registry, const char *path,
                         int64_t largest_batch, const mt_settings *given, mt_error *err)
{
    mt_job_options job = mt_predictor_job(registry, (mt_logger){write_line, p});
    job.awaits_arrays = true;
    mt_settings *settings = NULL;
    mt_status status =
        given ? mt_settings_complete(&settings, given, NULL, NULL, err) : mt_settings_create(&settings, err);
    if (status == MT_OK)
        status = aim_settings(settings, path, largest_batch, &job.logger, err);
    if (status == MT_OK)
        status = mt_runtime_open(&p->runtime, settings, &job, MT_STAGE_SETTINGS, err);
    mt_settings_destroy(settings);
    return status;
}

/* A caller may see no notices, so weights that would be drawn from the seed are an error. */
static mt_status check_weights(const mt_setup *setup, const char *path, mt_error *err)
{
    const char *head = setup->model->graph.optional_prefix;
    if (setup->start.kind == MT_START_SEEDED)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: holds no " MT_BEST_CHECKPOINT " or trained " MT_LATEST_CHECKPOINT
                       ": give the save_dir of a run that has trained, or a file of weights",
                       path);
    if (head && !mt_start_has_prefix(&setup->start, head) && !setup->config.with_tokens)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: has no %s* tensors, which model %s predicts with: set model to the one that was "
                       "trained, or set with_tokens for the encoder's tokens alone",
                       setup->start.path, head, setup->model->name);
    return mt_check_model_predicts(setup->model, err);
}

static mt_status start_on_arrays(mt_predictor *p, const char *path, int64_t largest_batch, mt_error *err)
{
    mt_setup *setup = &p->runtime.setup;
    const mt_model *model = setup->model;
    MT_TRY(check_weights(setup, path, err));
    MT_TRY(mt_runtime_advance(&p->runtime, MT_STAGE_READY, err));
    p->spec = (mt_set_spec){.format = model->data.format ? model->data.format(setup->model_state) : NULL,
                            .model_name = model->name,
                            .model = setup->model_state,
                            .key = "inputs",
                            .logger = &setup->options.logger,
                            .only_predicts = true};
    MT_TRY(mt_reserve_array_set(&setup->valid_set, &p->spec, largest_batch, err));
    MT_TRY(mt_staging_start(&p->staging, &p->runtime.engine, &p->heap, err));
    return mt_outputs_start(&p->outputs, setup, largest_batch, &p->heap, err);
}

mt_status mt_predictor_open_with(mt_predictor **out, const mt_registry *registry, const char *path,
                                 int64_t largest_batch, const mt_settings *settings, mt_listener *listener,
                                 void *user, mt_error *err)
{
    if (!path || !*path)
        return mt_fail(err, MT_BAD_INPUT, "the path is empty: give a checkpoint, or a run's folder");
    if (largest_batch < 1 || largest_batch > MOST_SAMPLES)
        return mt_fail(err, MT_BAD_INPUT, "largest_batch is %lld; expected 1 to %d", (long long)largest_batch,
                       MOST_SAMPLES);
    mt_predictor *p = NULL;
    MT_TRY(create(&p, err));
    p->listener = listener;
    p->user = user;
    p->host_locale = uselocale(mt_c_locale());
    mt_status status = resolve(p, registry, path, largest_batch, settings, err);
    if (status == MT_OK)
        status = start_on_arrays(p, path, largest_batch, err);
    uselocale(p->host_locale);
    return hand_out(out, p, status);
}

mt_status mt_predictor_open(mt_predictor **out, const char *path, int64_t largest_batch,
                            const mt_settings *settings, mt_listener *listener, void *user, mt_error *err)
{
    return mt_predictor_open_with(out, &mt_builtin_registry, path, largest_batch, settings, listener, user,
                                  err);
}

static mt_status add_samples(void *predictor, const mt_in_flight_batch *batch, mt_error *err)
{
    mt_predictor *p = predictor;
    mt_sample_iterator iterator = {&p->runtime.setup, batch};
    for (const mt_sample_outputs *sample; (sample = mt_sample_iterator_next(&iterator));) {
        const mt_prediction prediction = mt_outputs_add(&p->outputs, sample);
        if (p->receiver)
            MT_TRY(p->receiver->on_sample(p->receiver->user, &prediction, err));
    }
    return MT_OK;
}

/* Predicts for as many of the filled set's samples, from `first` on, as the outputs hold. */
static mt_status predict_from(mt_predictor *p, int64_t first, const mt_arrays **outputs, mt_error *err)
{
    const mt_setup *setup = &p->runtime.setup;
    const int64_t end = mt_min(first + p->outputs.most_samples, setup->valid_set.count);
    const mt_in_flight_batch batch = {{setup->forward_program, add_samples, p, .fetches = true},
                                      .staged = &p->staging.staged};
    mt_outputs_reset(&p->outputs, first, end - first);
    for (; first < end; first += setup->micro_batch) {
        MT_TRY(mt_stage_samples(&p->staging, first, mt_min(setup->micro_batch, end - first), err));
        if (batch.staged->counts.of[MT_SAMPLES] == 0)
            continue;
        MT_TRY(mt_engine_submit(&p->runtime.engine, &batch, err));
        MT_TRY(mt_engine_drain(&p->runtime.engine, err));
    }
    return mt_outputs_arrays(&p->outputs, outputs, err);
}

/* Filling may look at all values, so a call that goes on from the one before does not do it again. */
static mt_status take_inputs(mt_predictor *p, const mt_arrays *inputs, int64_t first, mt_error *err)
{
    mt_set *set = &p->runtime.setup.valid_set;
    if (!inputs)
        return mt_fail(err, MT_BAD_INPUT, "the inputs are NULL; expected a list from mt_arrays_create");
    if (first > 0 && first == p->outputs.first + p->outputs.samples && mt_array_set_holds(set, inputs))
        return MT_OK;
    return mt_fill_array_set(set, &p->spec, inputs, err);
}

/* If `total` is NULL, the inputs must fit one call. */
static mt_status run(mt_predictor *p, const mt_arrays *inputs, int64_t first, const mt_arrays **outputs,
                     int64_t *total, mt_error *err)
{
    MT_TRY(take_inputs(p, inputs, first, err));
    const int64_t count = p->runtime.setup.valid_set.count;
    if (total)
        *total = count;
    else if (count > p->outputs.most_samples)
        return mt_fail(
            err, MT_BAD_INPUT,
            "the inputs hold %lld samples, but largest_batch is %lld: open the predictor with more, "
            "or take them in turns with mt_predictor_run_from",
            (long long)count, (long long)p->outputs.most_samples);
    if (first < 0 || first >= count)
        return mt_fail(err, MT_BAD_INPUT,
                       "first is %lld, but the inputs hold %lld samples; expected 0 to %lld",
                       (long long)first, (long long)count, (long long)count - 1);
    return predict_from(p, first, outputs, err);
}

mt_status mt_predictor_run_from(mt_predictor *p, const mt_arrays *inputs, int64_t first,
                                const mt_arrays **outputs, int64_t *total, mt_error *err)
{
    p->host_locale = uselocale(mt_c_locale());
    const mt_status status = run(p, inputs, first, outputs, total, err);
    uselocale(p->host_locale);
    return status;
}

mt_status mt_predictor_run(mt_predictor *p, const mt_arrays *inputs, const mt_arrays **outputs, mt_error *err)
{
    return mt_predictor_run_from(p, inputs, 0, outputs, NULL, err);
}

mt_status mt_predictor_set_first_number(mt_predictor *p, int64_t first_number, mt_error *err)
{
    if (first_number < 0 || first_number > INT32_MAX)
        return mt_fail(err, MT_BAD_INPUT, "first_number is %lld; expected 0 to %d", (long long)first_number,
                       INT32_MAX);
    p->staging.first_number = first_number;
    return MT_OK;
}

/* ---- From valid_set_list ---- */

static mt_status start_on_set(mt_predictor *p, const mt_settings *settings, const mt_job_options *job,
                              mt_error *err)
{
    const mt_setup *setup = &p->runtime.setup;
    MT_TRY(mt_runtime_open(&p->runtime, settings, job, MT_STAGE_READY, err));
    MT_TRY(mt_check_model_predicts(setup->model, err));
    if (setup->start.kind == MT_START_SEEDED)
        return mt_fail(err, MT_BAD_INPUT,
                       "there are no weights to predict with: give a run's args.json as --config, or "
                       "--init_model_path FILE");
    return mt_outputs_start(&p->outputs, setup, setup->micro_batch, &p->heap, err);
}

mt_status mt_predictor_open_on_set(mt_predictor **out, const mt_registry *registry,
                                   const mt_settings *settings, bool with_metrics, mt_logger logger,
                                   mt_error *err)
{
    mt_job_options job = mt_predictor_job(registry, logger);
    job.valid_set = MT_REQUIRED;
    job.without_metrics = !with_metrics;
    mt_predictor *p = NULL;
    MT_TRY(create(&p, err));
    return hand_out(out, p, start_on_set(p, settings, &job, err));
}

/* The loader's batches are of micro_batch samples, with those that it skips, so the outputs hold one. */
static void await_batch(mt_predictor *p, int64_t first)
{
    const mt_setup *setup = &p->runtime.setup;
    mt_outputs_reset(&p->outputs, first, mt_min(setup->micro_batch, setup->valid_set.count - first));
}

static mt_status hand_over(void *predictor, const mt_in_flight_batch *batch, mt_error *err)
{
    mt_predictor *p = predictor;
    const mt_setup *setup = &p->runtime.setup;
    const mt_arrays *outputs = NULL;
    for (int64_t i = 0; i < batch->staged->skipped_count; i++)
        mt_log(&setup->options.logger, "skipping %s", batch->staged->skipped[i].why.message);
    if (p->receiver->totals)
        mt_totals_add_validation(p->receiver->totals, setup, batch);
    MT_TRY(add_samples(p, batch, err));
    if (!batch->staged->ends_batch)
        return MT_OK;
    MT_TRY(mt_outputs_arrays(&p->outputs, &outputs, err));
    MT_TRY(p->receiver->on_arrays(p->receiver->user, outputs, p->outputs.first, err));
    await_batch(p, p->outputs.first + p->outputs.samples);
    return MT_OK;
}

mt_status mt_predictor_run_set(mt_predictor *p, const mt_set_receiver *receiver, mt_error *err)
{
    p->receiver = receiver;
    await_batch(p, 0);
    const mt_work work = {p->runtime.setup.forward_program, hand_over, p, .fetches = true};
    return mt_run_validation_pass(&p->runtime.engine, work, err);
}
