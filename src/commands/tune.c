/* tune.c - `trainer tune`: have the device time its GEMM algorithms for every call of a run, and store the
 * fastest. What the cache already holds is not timed again, so a tuning that was cut short goes on from
 * there. */
#include "base/system.h"
#include "commands/command.h"
#include "format/algorithm_file.h"
#include "runtime/algorithm_cache.h"

static const double progress_period = 10; /* seconds */

typedef struct tuner {
    const mt_setup *setup;
    mt_engine *engine;
    char cache[MT_PATH_MAX];
    mt_algorithms *algorithms; /* NULL on a device that has none */
    mt_tuning tuning;
    int buckets_left;
    double started, last_stored;
} tuner;

/* A run's record may serve as the cache, but what it chose without timing is still to be timed. */
static void withdraw_untuned(json_t *table)
{
    for (void *at = json_object_iter(table), *next = NULL; at; at = next) {
        next = json_object_iter_next(table, at);
        if (!json_is_true(json_object_get(json_object_iter_value(at), MT_TUNED)))
            json_object_del(table, json_object_iter_key(at));
    }
}

static mt_status store(tuner *t, mt_error *err)
{
    const mt_logger *logger = &t->setup->options.logger;
    if (t->tuning.timed > 0)
        MT_TRY(mt_algorithm_file_merge(t->cache, t->algorithms->machine, t->algorithms->chosen, logger, err));
    mt_log(logger, "%d of %d buckets done, %lld products timed on %s",
           t->setup->buckets.count - t->buckets_left, t->setup->buckets.count, (long long)t->tuning.timed,
           t->engine->backend->describe(t->engine->device));
    t->last_stored = mt_seconds();
    return MT_OK;
}

/* At least one GEMM is timed, so that each use of the command gets further however short the limit. */
static bool is_out_of_time(const tuner *t)
{
    return t->tuning.timed > 0 && mt_seconds() - t->started >= t->setup->config.tune_seconds;
}

static mt_status tune_bucket(tuner *t, const mt_counts *bucket, bool *finished, mt_error *err)
{
    mt_engine *engine = t->engine;
    *finished = false;
    for (int p = 0; p < t->setup->program_count; p++) {
        mt_call_list list;
        MT_TRY(mt_plan_calls(&t->setup->plan, p, bucket, engine->arena, &engine->heap, &list, err));
        for (const mt_call *call = list.calls; call < list.calls + list.count; call++) {
            if (is_out_of_time(t))
                return MT_OK;
            if (engine->backend->tune(engine->device, call, &t->tuning, err) != MT_OK)
                return mt_error_prefix(err, "%s", call->name);
            if (mt_seconds() - t->last_stored >= progress_period)
                MT_TRY(store(t, err));
        }
    }
    *finished = true;
    return MT_OK;
}

static mt_status tune_buckets(tuner *t, mt_error *err)
{
    const mt_logger *logger = &t->setup->options.logger;
    bool finished = true;
    t->buckets_left = t->setup->buckets.count;
    t->started = t->last_stored = mt_seconds();
    mt_log(logger, "tuning for up to %g s, into %s", t->setup->config.tune_seconds, t->cache);
    while (t->buckets_left > 0 && finished) {
        MT_TRY(tune_bucket(t, &t->setup->buckets.capacities[t->buckets_left - 1], &finished, err));
        t->buckets_left -= finished;
    }
    MT_TRY(store(t, err));
    if (!finished)
        mt_log(logger, "tune_seconds ran out: run the same command again to go on");
    return MT_OK;
}

static void list_figures(const tuner *t, mt_figure_list *figures)
{
    int64_t cached = t->algorithms ? t->algorithms->offers[MT_FROM_CACHE].taken : 0;
    mt_figure_add(figures, "products_timed", (double)t->tuning.timed);
    mt_figure_add(figures, "products_changed", (double)t->tuning.changed);
    mt_figure_add(figures, "products_already_tuned", (double)cached);
    mt_figure_add(figures, "candidates_timed", (double)t->tuning.candidates);
    mt_figure_add(figures, "untuned_ms", 1e3 * t->tuning.untuned_seconds);
    mt_figure_add(figures, "tuned_ms", 1e3 * t->tuning.tuned_seconds);
    mt_figure_add(figures, "buckets_left", t->buckets_left);
    mt_figure_add(figures, "seconds", round(10 * (t->last_stored - t->started)) / 10);
}

static mt_status tune(mt_invocation *call, mt_error *err)
{
    mt_engine *engine = &call->runtime.engine;
    tuner t = {&call->runtime.setup, engine};
    mt_job_options needs = {
        .train_set = MT_REQUIRED, .valid_set = MT_OPTIONAL, .trains = true, .job = MT_JOB_TUNE};
    MT_TRY(mt_invocation_start(call, needs, MT_STAGE_DEVICE, err));
    if (engine->backend->tune) {
        MT_TRY(mt_writable_cache(t.setup, t.cache, err));
        /* Whatever has the default cache's name is a cache, and is set aside if it is damaged. */
        if (strcmp(t.setup->config.algorithm_cache, MT_PLACE_AUTO) != 0)
            MT_TRY(
                mt_invocation_check_output(call, t.cache, &mt_algorithm_file_kind, "algorithm_cache", err));
        MT_TRY(mt_runtime_advance(&call->runtime, MT_STAGE_ARENA, err));
        t.algorithms = engine->backend->algorithms(engine->device);
        withdraw_untuned(t.algorithms->offers[MT_FROM_CACHE].table);
        MT_TRY(tune_buckets(&t, err));
    } else {
        mt_log(&call->console.logger, "there is nothing to tune: only a GPU has algorithms to choose from");
    }
    call->device = engine->backend->describe(engine->device);
    list_figures(&t, &call->figures);
    return MT_OK;
}

const mt_command mt_tune_command = {
    "tune",
    tune,
    "Choose the fastest GEMM algorithms for a GPU.",
    .jobs = MT_JOB_TUNE,
    .usage = "--config FILE",
    .details = "It times cuBLASLt's algorithms for this run, and stores the fastest in algorithm_cache.",
};
