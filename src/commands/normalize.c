/* normalize.c - `trainer normalize`: work out a normalisation file from one epoch of the training set.
 *
 * Each task sums a fixed run of samples, and the tasks' sums are added in order. So the file does not depend
 * on the threads. */
#include "base/system.h"
#include "commands/command.h"
#include "data/reader_pool.h"
#include "runtime/datasets.h"

enum { SAMPLES_PER_TASK = 16, TASKS_PER_THREAD = 16 };
static const double progress_period = 5; /* seconds */

typedef struct task_result {
    double *sums;
    int64_t bad_samples;
    mt_error failure; /* of the last of those */
} task_result;

typedef struct measurer {
    mt_setup *setup;
    const mt_statistics *statistics;
    mt_reader_pool workers;
    task_result *results; /* one for each task of a round */
    int64_t first;        /* the round's first place in the epoch */
    task_result total;
} measurer;

static bool ends_the_work(const measurer *m, const task_result *r)
{
    return r->bad_samples > 0 && (r->failure.status != MT_BAD_INPUT || !m->setup->config.skip_bad_samples);
}

static void run_task(const void *job, int64_t task, int thread)
{
    const measurer *m = job;
    const mt_set *set = &m->setup->train_set;
    task_result *r = &m->results[task];
    const int64_t first = m->first + task * SAMPLES_PER_TASK;
    memset(r->sums, 0, (size_t)m->statistics->sum_count * sizeof *r->sums);
    r->bad_samples = 0;
    for (int64_t place = first; place < mt_min(first + SAMPLES_PER_TASK, set->count) && !ends_the_work(m, r);
         place++) {
        /* In order, an epoch would have only the first samples of a member with a low weight. */
        const int64_t index = mt_set_draw(set, 0, place, set->mix.count > 0, 0);
        mt_source source;
        if (mt_set_fetch(set, index, &source, &r->failure) != MT_OK ||
            m->statistics->add(m->workers.readers[thread], source, r->sums, &r->failure) != MT_OK) {
            mt_set_blame(set, index, &r->failure);
            r->bad_samples++;
        }
    }
}

static mt_status add_result(measurer *m, const task_result *r, mt_error *err)
{
    if (ends_the_work(m, r)) {
        *err = r->failure;
        return mt_explain_bad_sample(m->setup, err->status, err);
    }
    for (int i = 0; i < m->statistics->sum_count; i++)
        m->total.sums[i] += r->sums[i];
    m->total.bad_samples += r->bad_samples;
    if (r->bad_samples > 0)
        m->total.failure = r->failure;
    return MT_OK;
}

static mt_status measure(measurer *m, mt_error *err)
{
    mt_setup *setup = m->setup;
    const int64_t count = setup->train_set.count;
    const int64_t round_tasks = (int64_t)TASKS_PER_THREAD * m->workers.threads;
    MT_NEW(&setup->heap, m->total.sums, m->statistics->sum_count, err);
    MT_NEW(&setup->heap, m->results, round_tasks, err);
    for (int64_t i = 0; i < round_tasks; i++)
        MT_NEW(&setup->heap, m->results[i].sums, m->statistics->sum_count, err);
    for (double shown = mt_seconds(); m->first < count;) {
        const int64_t tasks = mt_min(round_tasks, mt_ceil_div(count - m->first, SAMPLES_PER_TASK));
        mt_pool_run(m->workers.pool, run_task, m, tasks);
        for (int64_t i = 0; i < tasks; i++)
            MT_TRY(add_result(m, &m->results[i], err));
        m->first = mt_min(m->first + tasks * SAMPLES_PER_TASK, count);
        if (mt_seconds() - shown >= progress_period) {
            shown = mt_seconds();
            mt_log(&setup->options.logger, "measured %lld/%lld samples", (long long)m->first,
                   (long long)count);
        }
    }
    if (m->total.bad_samples == count)
        return mt_fail(err, MT_BAD_INPUT, "all %lld samples are bad; the last: %s", (long long)count,
                       m->total.failure.message);
    if (m->total.bad_samples > 0)
        mt_log(&setup->options.logger, "left out %lld bad samples; the last: %s",
               (long long)m->total.bad_samples, m->total.failure.message);
    return MT_OK;
}

static mt_status normalize(mt_invocation *call, mt_error *err)
{
    const char *out = mt_option(call, "out");
    if (!out)
        return mt_fail(err, MT_BAD_INPUT, "normalize needs --out FILE, for the normalisation");
    mt_job_options needs = {.train_set = MT_REQUIRED, .only_packs = true, .job = MT_JOB_NORMALIZE};
    MT_TRY(mt_invocation_start(call, needs, MT_STAGE_SETTINGS, err));
    mt_setup *setup = &call->runtime.setup;
    mt_setup_log_unused_keys(setup);
    const mt_model *model = setup->model;
    const mt_data_format *format = model->data.format ? model->data.format(setup->model_state) : NULL;
    if (!format || !format->statistics)
        return mt_fail(
            err, MT_BAD_INPUT,
            "model %s measures this data itself when a run starts, so it needs no normalisation file",
            model->name);
    MT_TRY(mt_runtime_advance(&call->runtime, MT_STAGE_DATA, err));
    const mt_file_kind kind = {"normalisation file", .key = format->statistics->key};
    MT_TRY(mt_invocation_check_output(call, out, &kind, "--out", err));

    measurer m = {setup, format->statistics};
    mt_status status = mt_reader_pool_open(&m.workers, format->plain_reader, setup->model_state,
                                           mt_bulk_threads(setup), err);
    if (status == MT_OK)
        status = measure(&m, err);
    mt_reader_pool_close(&m.workers);
    MT_TRY(status);
    json_t *table = format->statistics->conclude(setup->model_state, m.total.sums, &setup->options.logger);
    status = mt_json_save(out, table, err);
    json_decref(table);
    mt_figure_add(&call->figures, "samples", (double)(setup->train_set.count - m.total.bad_samples));
    mt_figure_add(&call->figures, "skipped_samples", (double)m.total.bad_samples);
    return status;
}

static const mt_flag flags[] = {
    {"out", "FILE", "Write the normalisation here, as JSON."},
    {NULL},
};

const mt_command mt_normalize_command = {
    "normalize",
    normalize,
    "Compute a normalisation file from a training set.",
    flags,
    .jobs = MT_JOB_NORMALIZE,
    .usage = "--train_set_list SET --out FILE",
    .details = "It measures one epoch of train_set_list, with its weights. Give the file to a new run as "
               "--normalization_file_path. --config is needed only for samples of other sizes.",
};
