/* race.c - compare new work with the work that may run beside it.
 *
 * Work has finished only if the host has waited for it, and then all later work follows it. So new work can
 * race only with what is still queued in other streams, less what its own stream's waits lead to. The check
 * is made as work is queued, and does not depend on the order in which the stand-in runs it.
 *
 * Copies and fills touch their own bytes. Kernels and GEMMs are taken to touch all the ranges that were
 * declared for them, and are not checked if none were. */
#include "race.h"

/* For each stream, how many pieces of its work come before some new work. */
typedef struct history {
    int64_t counts[GPUSIM_MAX_STREAMS];
} history;

/* Adds the stream's first `count` pieces of work to the history, and all that they wait for. */
static void include(history *before, const gpusim_stream *stream, int64_t count)
{
    int64_t *included = &before->counts[stream - gpusim_streams];
    int64_t first = *included;
    if (count <= first)
        return;
    *included = count;
    int64_t index = stream->finished;
    for (const gpusim_work *work = stream->oldest; work && index < count; work = work->next, index++)
        if (index >= first && work->awaited.stream)
            include(before, work->awaited.stream, work->awaited.count);
}

typedef bool work_test(const gpusim_work *queued, const gpusim_work *new_work);

/* Whether `test` holds for any queued work that the stream's next work would not wait for. */
static bool any_concurrent(const gpusim_stream *stream, work_test *test, const gpusim_work *new_work)
{
    history before = {{0}};
    include(&before, stream, stream->queued);
    for (int i = 0; i < GPUSIM_MAX_STREAMS; i++) {
        int64_t index = gpusim_streams[i].finished;
        for (const gpusim_work *work = gpusim_streams[i].oldest; work; work = work->next, index++)
            if (index >= before.counts[i] && test(work, new_work))
                return true;
    }
    return false;
}

/* Returns false past the last of the work's ranges. */
static bool range_of(const gpusim_work *work, int index, gpusim_range *out)
{
    if (work->type->range)
        return work->type->range(work, index, out);
    return gpusim_guard_range(work->guard, index, out);
}

static bool conflict(gpusim_range a, gpusim_range b)
{
    uintptr_t gap = (uintptr_t)b.pointer - (uintptr_t)a.pointer;
    return (a.writable || b.writable) && a.bytes > 0 && b.bytes > 0 && (gap < a.bytes || -gap < b.bytes);
}

static const char *kind_of(const gpusim_work *work)
{
    if (work->type->node_type == cudaGraphNodeTypeKernel)
        return "kernel";
    return work->type->node_type == cudaGraphNodeTypeMemcpy ? "copy" : "fill";
}

static void report(const gpusim_work *queued, gpusim_range earlier, const gpusim_work *new_work,
                   gpusim_range later)
{
    gpusim_fatal(
        cudaErrorLaunchFailure,
        "race between streams: a %s %s %zu bytes at %p, and does not wait for a %s that %s %zu at %p",
        kind_of(new_work), later.writable ? "writes" : "reads", later.bytes, later.pointer, kind_of(queued),
        earlier.writable ? "writes" : "reads", earlier.bytes, earlier.pointer);
}

/* Reports the first conflict between two pieces of work, either of which may be a graph's launch. */
static bool races(const gpusim_work *queued, const gpusim_work *new_work)
{
    for (size_t i = 0; i < queued->node_count; i++)
        if (races(queued->nodes[i], new_work))
            return true;
    for (size_t i = 0; !queued->nodes && i < new_work->node_count; i++)
        if (races(queued, new_work->nodes[i]))
            return true;
    gpusim_range earlier;
    gpusim_range later;
    for (int i = 0; range_of(queued, i, &earlier); i++) {
        for (int j = 0; range_of(new_work, j, &later); j++) {
            if (conflict(earlier, later)) {
                report(queued, earlier, new_work, later);
                return true;
            }
        }
    }
    return false;
}

void gpusim_check_for_races(const gpusim_stream *stream, const gpusim_work *work)
{
    any_concurrent(stream, races, work);
}

static bool is_graph_launch(const gpusim_work *queued, const gpusim_work *new_work)
{
    (void)new_work;
    return queued->node_count > 0;
}

bool gpusim_may_overlap_a_graph(const gpusim_stream *stream)
{
    return any_concurrent(stream, is_graph_launch, NULL);
}
