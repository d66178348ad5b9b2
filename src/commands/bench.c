/* bench.c - a step's time is the gap between its landing and that of the step before, so on a GPU
 * it is the pace of the full pipeline. */
#include "commands/bench.h"

#include "base/system.h"
#include "format/json.h"
#include "runtime/algorithm_cache.h"
#include "runtime/engine.h"
#include "runtime/sizing.h"
#include "runtime/weights.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { WARM_STEPS = 2, LEAST_STEPS = 5, MOST_STEPS = 100000 };
static const double enough_seconds = 3;

typedef struct bench {
    mt_heap heap;
    mt_setup setup;
    mt_engine engine;
    int64_t completed;
    int last_bucket;
    double *completion_times; /* seconds, per step */
    double samples, waited;   /* after the warm-up */
    mt_padding padding;       /* likewise */
} bench;

static mt_status complete(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    (void)err;
    bench *b = owner;
    if (batch->step >= WARM_STEPS) {
        b->samples += batch->staged->counters[MT_COUNTER_SAMPLES];
        b->waited += batch->waited;
        mt_padding_add(&b->padding, &batch->staged->counts,
                       &b->setup.buckets.capacities[batch->staged->bucket]);
    }
    if (batch->staged->ends_batch)
        b->completion_times[b->completed++] = mt_seconds();
    return MT_OK;
}

static bool has_enough(const bench *b, int64_t queued)
{
    int64_t wanted = b->setup.config.max_steps;
    if (queued - WARM_STEPS >= mt_min(wanted > 0 ? wanted : INT64_MAX, MOST_STEPS))
        return true;
    return wanted == 0 && b->completed >= WARM_STEPS + LEAST_STEPS &&
           mt_seconds() - b->completion_times[WARM_STEPS - 1] >= enough_seconds;
}

static mt_status take_steps(bench *b, mt_error *err)
{
    mt_in_flight_batch batch = {b->setup.gradient_program, b->engine.train_loader,
                                .learning_rate = b->setup.config.learning_rate};
    while (!has_enough(b, batch.step)) {
        MT_TRY(mt_engine_take(&batch, err));
        bool ends_step = batch.staged->ends_batch;
        b->last_bucket = batch.staged->bucket;
        MT_TRY(mt_engine_submit(&b->engine, &batch, err));
        batch.step += ends_step;
    }
    return mt_engine_drain(&b->engine, err);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void list_times(bench *b, mt_figure_list *figures)
{
    int64_t steps = b->completed - WARM_STEPS;
    double *gaps = b->completion_times + WARM_STEPS - 1;
    double seconds = gaps[steps] - gaps[0];
    for (int64_t i = 0; i < steps; i++)
        gaps[i] = gaps[i + 1] - gaps[i];
    qsort(gaps, (size_t)steps, sizeof *gaps, ascending);
    mt_figure_add(figures, "step_ms", 1e3 * (gaps[(steps - 1) / 2] + gaps[steps / 2]) / 2);
    mt_figure_add(figures, "samples_per_s", b->samples / seconds);
    mt_figure_add(figures, "data_wait_ms", 1e3 * b->waited / (double)steps);
    mt_figure_add(figures, "padding_share", mt_padding_share(&b->padding));
    mt_figure_add(figures, "steps", (double)steps);
}

static mt_status save_call_times(const char *path, const mt_call_list *list, const double *seconds,
                                 mt_error *err)
{
    json_t *times = json_array();
    int failures = 0;
    for (int i = 0; i < list->count; i++)
        failures -=
            json_array_append_new(times, json_pack("{s:s, s:s, s:f}", "op", list->calls[i].op_name, "name",
                                                   list->calls[i].name, "ms", 1e3 * seconds[i]));
    mt_status status = failures ? mt_fail(err, MT_NO_MEMORY, "%s: no memory for the calls' times", path)
                                : mt_json_save(path, times, err);
    json_decref(times);
    return status;
}

/* The last micro-batch is still on the device. */
static mt_status profile_calls(bench *b, mt_profile *profile, mt_error *err)
{
    mt_call_list list;
    MT_TRY(mt_plan_calls(&b->setup.plan, b->setup.gradient_program,
                         &b->setup.buckets.capacities[b->last_bucket], b->engine.arena, &b->heap, &list,
                         err));
    double *seconds;
    MT_NEW(&b->heap, seconds, list.count, err);
    MT_TRY(b->engine.backend->time_calls(b->engine.device, list.calls, list.count, seconds, err));
    for (int i = 0; i < list.count; i++) {
        mt_op_time *time = &profile->ops[list.calls[i].op];
        *time = (mt_op_time){list.calls[i].op_name, time->calls + 1, time->seconds + seconds[i]};
    }
    return profile->calls_path ? save_call_times(profile->calls_path, &list, seconds, err) : MT_OK;
}

static mt_status run_bench(bench *b, const mt_settings *settings, mt_logger logger, mt_figure_list *figures,
                           mt_profile *profile, mt_error *err)
{
    if (profile && profile->calls_path) /* so that a file which cannot be written is refused at once */
        MT_TRY(save_call_times(profile->calls_path, &(mt_call_list){0}, NULL, err));
    MT_NEW(&b->heap, b->completion_times, WARM_STEPS + MOST_STEPS, err);
    MT_TRY(mt_setup_open(&b->setup, settings, (mt_job_options){MT_JOB_BENCH, .logger = logger}, err));
    if (b->setup.train_set.count < b->setup.config.batch_size)
        mt_log(&logger, "train_set_list has only %lld samples, so that is the batch that is timed",
               (long long)b->setup.train_set.count);
    else
        b->setup.train_set.count -=
            b->setup.train_set.count % b->setup.config.batch_size; /* whole batches only */
    MT_TRY(mt_engine_open(&b->engine, &b->setup, err));
    MT_TRY(mt_setup_plan(&b->setup, b->engine.backend, err));
    mt_reuse_algorithms(&b->engine, settings);
    MT_TRY(mt_engine_start(&b->engine, complete, b, err));
    MT_TRY(mt_weights_start(&b->setup, (void *)b->engine.host_copy, err));
    MT_TRY(mt_engine_upload(&b->engine, err));
    MT_TRY(take_steps(b, err));
    list_times(b, figures);
    MT_TRY(mt_size_setup(&b->setup, figures, err));
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        mt_figure_add(figures, "peak_resident_bytes", 1024.0 * (double)usage.ru_maxrss);
    return profile ? profile_calls(b, profile, err) : MT_OK;
}

mt_status mt_bench(const mt_settings *settings, mt_logger logger, mt_figure_list *figures,
                   mt_profile *profile, mt_error *err)
{
    mt_heap heap = {0};
    bench *b;
    MT_NEW(&heap, b, 1, err);
    b->heap = heap;
    mt_status status = run_bench(b, settings, logger, figures, profile, err);
    mt_engine_close(&b->engine);
    mt_setup_free(&b->setup);
    mt_heap_free(&b->heap);
    return status;
}
