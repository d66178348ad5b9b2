/* event.c - events: milestones in a stream, or edges in a capture. */
#include "capture.h"
#include "card.h"
#include "handle.h"

struct CUevent_st {
    int card;
    bool timed;
    bool polled;
    gpusim_milestone milestone; /* with no stream until it is recorded */
    int64_t graph_launches;     /* how many had been queued at the record */
    int64_t clock_ns;
    gpusim_capture_point captured;
};

static const gpusim_handle_kind event_kind = {.bytes = sizeof(struct CUevent_st)};

static cudaError_t check_event(cudaEvent_t event)
{
    if (!gpusim_handle_is_live(&event_kind, event))
        return gpusim_refuse(cudaErrorInvalidResourceHandle, "%p is not a live event", (void *)event);
    return gpusim_check_card("event", event->card);
}

static cudaError_t check_host_may_ask(cudaEvent_t event)
{
    GPUSIM_TRY(check_event(event));
    if (event->captured.capture_id)
        return gpusim_break_capture(gpusim_find_capture(event->captured.capture_id), cudaErrorCapturedEvent,
                                    "the event was last recorded in a capture");
    return gpusim_forbid_in_capture();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    GPUSIM_ENTER();
    if (!event || flags & ~(unsigned)(cudaEventBlockingSync | cudaEventDisableTiming))
        return gpusim_refuse(cudaErrorInvalidValue, "a NULL result pointer, or unmodelled flags %#x", flags);
    *event = gpusim_handle_create(&event_kind);
    (*event)->card = gpusim_current_card;
    (*event)->timed = !(flags & cudaEventDisableTiming);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_event(event));
    gpusim_handle_destroy(&event_kind, event);
    return cudaSuccess;
}

typedef struct record_work {
    gpusim_work work;
    cudaEvent_t event;
    gpusim_milestone milestone;
} record_work;

static void stamp_time(gpusim_work *work)
{
    const record_work *record = (record_work *)work;
    cudaEvent_t event = record->event;
    if (!gpusim_handle_is_live(&event_kind, event) || event->milestone.stream != record->milestone.stream ||
        event->milestone.count != record->milestone.count)
        return;
    event->clock_ns = gpusim_clock_ns;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    static const gpusim_work_type type = {.node_type = GPUSIM_HIDDEN_NODE, .run = stamp_time};
    GPUSIM_ENTER();
    gpusim_stream *opened = NULL;
    GPUSIM_TRY(check_event(event));
    GPUSIM_TRY(gpusim_open_stream(stream, &opened));
    *event = (struct CUevent_st){
        .card = event->card, .timed = event->timed, .graph_launches = gpusim_tally.graph_launches};
    if (opened->capture) {
        event->captured = gpusim_capture_end(opened);
        return cudaSuccess;
    }
    record_work *record = gpusim_new_work(&type, sizeof *record);
    record->event = event;
    gpusim_submit(opened, &record->work);
    event->milestone = record->milestone = gpusim_stream_end(opened);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags)
{
    GPUSIM_ENTER();
    gpusim_stream *opened = NULL;
    GPUSIM_TRY(check_event(event));
    GPUSIM_TRY(gpusim_open_stream(stream, &opened));
    if (flags)
        return gpusim_break_capture(opened->capture, cudaErrorNotSupported, "flags are not modelled");
    if (event->captured.capture_id)
        return gpusim_capture_wait(opened, event->captured);
    if (opened->capture && event->milestone.stream)
        return gpusim_break_capture(opened->capture, cudaErrorStreamCaptureIsolation,
                                    "a capture waits on an event recorded outside it");
    gpusim_queue_wait(opened, event->milestone);
    return cudaSuccess;
}

/* The first query finds the work pending; the second finishes it, unless it waits for another rank. */
cudaError_t cudaEventQuery(cudaEvent_t event)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_host_may_ask(event));
    gpusim_tally.event_queries++;
    if (!event->polled && !gpusim_is_reached(event->milestone)) {
        event->polled = true;
        return cudaErrorNotReady;
    }
    return gpusim_try_to_finish(event->milestone);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_host_may_ask(event));
    if (event->milestone.stream)
        gpusim_count_event_wait(gpusim_tally.graph_launches - event->graph_launches);
    return gpusim_finish(event->milestone);
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    GPUSIM_ENTER();
    GPUSIM_TRY(check_host_may_ask(start));
    GPUSIM_TRY(check_host_may_ask(end));
    if (!ms)
        return gpusim_refuse(cudaErrorInvalidValue, "the result pointer is NULL");
    if (!start->timed || !end->timed || !start->milestone.stream || !end->milestone.stream)
        return gpusim_refuse(cudaErrorInvalidResourceHandle, "both events must be recorded, with timing on");
    if (!gpusim_is_reached(start->milestone) || !gpusim_is_reached(end->milestone))
        return cudaErrorNotReady;
    *ms = (float)(1e-6 * (double)(end->clock_ns - start->clock_ns));
    return cudaSuccess;
}
