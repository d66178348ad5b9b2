/* bench.c - `trainer bench`: time whole training steps, data loading included.
 *
 * A step's time is the gap between its completion and that of the step before, so on a GPU it is the pace of
 * the full pipeline. The first steps are a warm-up, and are not counted. */
#include "base/system.h"
#include "commands/bench_data.h"
#include "runtime/pass.h"
#include "runtime/sizing.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { WARM_STEPS = 2, LEAST_STEPS = 5, MOST_STEPS = 100000 };

typedef struct bench {
    const mt_setup *setup;
    int64_t completed;        /* steps */
    double *completion_times; /* of each step, in seconds */
    int last_bucket;          /* of the last micro-batch */
    /* Summed over the steps after the warm-up. */
    double samples, waited;
    mt_padding padding;
} bench;

/* The calls of one op in a micro-batch, for --profile. */
typedef struct op_time {
    const char *name; /* NULL if the op did not run */
    int calls;
    double seconds;
} op_time;

static mt_status complete(void *owner, const mt_in_flight_batch *batch, mt_error *err)
{
    (void)err;
    bench *b = owner;
    b->last_bucket = batch->staged->bucket;
    if (batch->work.step >= WARM_STEPS) {
        b->samples += batch->staged->ends_batch ? batch->staged->batch_counters[MT_COUNTER_SAMPLES] : 0;
        b->waited += batch->waited;
        mt_padding_add(&b->padding, &batch->staged->counts,
                       &b->setup->buckets.capacities[batch->staged->bucket]);
    }
    if (batch->staged->ends_batch)
        b->completion_times[b->completed++] = mt_seconds();
    return MT_OK;
}

static bool has_enough(const bench *b, int64_t queued)
{
    int64_t wanted = b->setup->config.max_steps;
    if (queued - WARM_STEPS >= mt_min(wanted > 0 ? wanted : INT64_MAX, MOST_STEPS))
        return true;
    return wanted == 0 && b->completed >= WARM_STEPS + LEAST_STEPS &&
           mt_seconds() - b->completion_times[WARM_STEPS - 1] >= MT_BENCH_SECONDS;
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

static mt_status check_call_times(mt_invocation *call, mt_error *err)
{
    static const mt_file_kind times = {"file of calls' times", .start = "[\n  {\n    \"op\": "};
    const char *path = mt_option(call, "call_times");
    if (!path)
        return MT_OK;
    MT_TRY(mt_invocation_check_output(call, path, &times, "--call_times", err));
    return mt_new_file_check(path, err);
}

static int slower_first(const void *a, const void *b)
{
    return ascending(&((const op_time *)b)->seconds, &((const op_time *)a)->seconds);
}

/* Runs the calls of the last micro-batch, which is still on the device, one at a time. */
static mt_status profile(mt_invocation *call, int bucket, mt_error *err)
{
    const mt_setup *setup = &call->runtime.setup;
    const mt_engine *engine = &call->runtime.engine;
    mt_call_list list;
    MT_TRY(mt_plan_calls(&setup->plan, setup->gradient_program, &setup->buckets.capacities[bucket],
                         engine->arena, &call->heap, &list, err));
    double *seconds;
    MT_NEW(&call->heap, seconds, list.count, err);
    MT_TRY(engine->backend->time_calls(engine->device, list.calls, list.count, seconds, err));
    op_time ops[MT_OP_COUNT] = {{NULL}};
    double total = 0;
    for (int i = 0; i < list.count; i++) {
        op_time *op = &ops[list.calls[i].op];
        *op = (op_time){list.calls[i].op_name, op->calls + 1, op->seconds + seconds[i]};
        total += seconds[i];
    }
    qsort(ops, MT_OP_COUNT, sizeof *ops, slower_first);
    mt_log(&call->console.logger, "%-24s %6s %10s %6s", "op", "calls", "ms", "share");
    for (const op_time *op = ops; op < ops + MT_OP_COUNT; op++)
        if (op->name)
            mt_log(&call->console.logger, "%-24s %6d %10.3f %5.1f%%", op->name, op->calls, 1e3 * op->seconds,
                   100 * op->seconds / fmax(total, 1e-12));
    const char *path = mt_option(call, "call_times");
    return path ? save_call_times(path, &list, seconds, err) : MT_OK;
}

static mt_status time_steps(mt_invocation *call, mt_error *err)
{
    mt_setup *setup = &call->runtime.setup;
    bench b = {setup};
    MT_NEW(&call->heap, b.completion_times, WARM_STEPS + MOST_STEPS, err);
    MT_TRY(mt_invocation_start(
        call, (mt_job_options){.train_set = MT_REQUIRED, .trains = true, .job = MT_JOB_BENCH}, MT_STAGE_DATA,
        err));
    MT_TRY(check_call_times(call, err));
    if (setup->train_set.count < setup->config.batch_size)
        mt_log(&call->console.logger,
               "train_set_list has only %lld samples, so that is the batch that is timed",
               (long long)setup->train_set.count);
    else /* time whole batches only */
        setup->train_set.count -= setup->train_set.count % setup->config.batch_size;
    MT_TRY(mt_runtime_advance(&call->runtime, MT_STAGE_READY, err));
    mt_pass pass = {{setup->gradient_program, complete, &b, .learning_rate = setup->config.learning_rate}};
    for (bool is_enough = false; !is_enough;) {
        MT_TRY(mt_submit_pass(&call->runtime.engine, &pass, err));
        is_enough = has_enough(&b, ++pass.work.step);
        MT_TRY(mt_ranks_any(&is_enough, err));
    }
    MT_TRY(mt_engine_drain(&call->runtime.engine, err));
    list_times(&b, &call->figures);
    MT_TRY(mt_size_setup(setup, &call->figures, err));
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        mt_figure_add(&call->figures, "peak_resident_bytes", 1024.0 * (double)usage.ru_maxrss);
    return mt_option(call, "profile") ? profile(call, b.last_bucket, err) : MT_OK;
}

static mt_status run_bench(mt_invocation *call, mt_error *err)
{
    if (mt_option(call, "call_times") && !mt_option(call, "profile"))
        return mt_fail(err, MT_BAD_INPUT, "--call_times belongs to bench --profile");
    if (mt_option(call, "profile") && mt_option(call, "data_only"))
        return mt_fail(err, MT_BAD_INPUT, "--data_only runs no op for --profile to time; keep one");
    if (mt_world.count > 1 && (mt_option(call, "profile") || mt_option(call, "data_only")))
        return mt_fail(err, MT_BAD_INPUT,
                       "--profile and --data_only time one process: run them without a launcher");
    return mt_option(call, "data_only") ? mt_bench_data(call, err) : time_steps(call, err);
}

static const mt_flag flags[] = {
    {"profile", NULL, "Also list the time per op, for one micro-batch."},
    {"call_times", "FILE", "With --profile, write each call's time here, as JSON."},
    {"data_only", NULL, "Time the loader alone, which needs no device."},
    {NULL},
};

const mt_command mt_bench_command = {
    "bench",
    run_bench,
    "Time whole training steps.",
    flags,
    .jobs = MT_JOB_BENCH | MT_JOB_BENCH_DATA,
    .usage = "--config FILE",
    .details = "It takes max_steps of them, or a few seconds' worth, and saves no run.",
    .takes_ranks = true,
};
