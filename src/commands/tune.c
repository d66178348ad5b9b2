#include "commands/tune.h"

#include "base/system.h"
#include "format/algorithm_file.h"
#include "runtime/algorithm_cache.h"

#include <stdio.h>

static const double progress_period = 10;

typedef struct tuner {
    mt_heap heap;
    mt_setup setup;
    mt_engine engine;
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
    const mt_logger *logger = &t->setup.options.logger;
    if (t->tuning.timed > 0)
        MT_TRY(mt_algorithm_file_merge(t->cache, t->algorithms->machine, t->algorithms->chosen, logger, err));
    mt_log(logger, "%d of %d buckets done, %lld products timed on %s",
           t->setup.buckets.count - t->buckets_left, t->setup.buckets.count, (long long)t->tuning.timed,
           t->engine.backend->describe(t->engine.device));
    t->last_stored = mt_seconds();
    return MT_OK;
}

/* However short the limit, each use of the command gets further. */
static bool is_out_of_time(const tuner *t)
{
    return t->tuning.timed > 0 && mt_seconds() - t->started >= t->setup.config.tune_seconds;
}

static mt_status tune_bucket(tuner *t, const mt_counts *bucket, bool *finished, mt_error *err)
{
    mt_engine *engine = &t->engine;
    *finished = false;
    for (int p = 0; p < t->setup.program_count; p++) {
        mt_call_list list;
        MT_TRY(mt_plan_calls(&t->setup.plan, p, bucket, engine->arena, &engine->heap, &list, err));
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
    const mt_logger *logger = &t->setup.options.logger;
    bool finished = true;
    t->buckets_left = t->setup.buckets.count;
    t->started = t->last_stored = mt_seconds();
    mt_log(logger, "tuning for up to %g s, into %s", t->setup.config.tune_seconds, t->cache);
    while (t->buckets_left > 0 && finished) {
        MT_TRY(tune_bucket(t, &t->setup.buckets.capacities[t->buckets_left - 1], &finished, err));
        t->buckets_left -= finished;
    }
    MT_TRY(store(t, err));
    if (!finished)
        mt_log(logger, "tune_seconds ran out: run the same command again to go on");
    return MT_OK;
}

static mt_status run_tuner(tuner *t, const mt_settings *settings, mt_logger logger, mt_error *err)
{
    mt_engine *engine = &t->engine;
    MT_TRY(mt_setup_open(&t->setup, settings, (mt_job_options){MT_JOB_TUNE, .logger = logger}, err));
    MT_TRY(mt_engine_open(engine, &t->setup, err));
    if (!engine->backend->tune) {
        mt_log(&logger, "there is nothing to tune: only a GPU has algorithms to choose from");
        return MT_OK;
    }
    MT_TRY(mt_writable_cache(&t->setup, t->cache, err));
    MT_TRY(mt_setup_plan(&t->setup, engine->backend, err));
    MT_TRY(mt_engine_reserve(engine, err));
    mt_reuse_algorithms(engine, settings);
    t->algorithms = engine->backend->algorithms(engine->device);
    withdraw_untuned(t->algorithms->offers[MT_FROM_CACHE].table);
    return tune_buckets(t, err);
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

mt_status mt_tune(const mt_settings *settings, mt_logger logger, mt_tune_result *result, mt_error *err)
{
    mt_heap heap = {0};
    tuner *t;
    MT_NEW(&heap, t, 1, err);
    t->heap = heap;
    mt_status status = run_tuner(t, settings, logger, err);
    if (status == MT_OK) {
        snprintf(result->device, sizeof result->device, "%s", t->engine.backend->describe(t->engine.device));
        list_figures(t, &result->figures);
    }
    mt_engine_close(&t->engine);
    mt_setup_free(&t->setup);
    mt_heap_free(&t->heap);
    return status;
}
