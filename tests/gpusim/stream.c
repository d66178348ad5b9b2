/* stream.c - run queued work as late as it legally can.
 *
 * Nothing runs until the host waits, and then only what that wait depends on. So a missing
 * dependency gives a wrong result every time, where a GPU would give one now and then. race.c
 * also names the dependencies that are missing between streams. */
#include "stream.h"

#include "capture.h"
#include "card.h"
#include "race.h"

#include <stdlib.h>
#include <unistd.h>

gpusim_stream gpusim_streams[GPUSIM_MAX_STREAMS];
static gpusim_stream *const legacy = &gpusim_streams[0];

void *gpusim_new_work(const gpusim_work_type *type, size_t bytes)
{
    gpusim_work *work = gpusim_zeroed(bytes);
    work->type = type;
    work->guard = type->guarded ? gpusim_copy_declared_guard() : NULL;
    return work;
}

enum { WORK_NS = 5000 };
int64_t gpusim_clock_ns;

void gpusim_run_work(gpusim_work *work)
{
    if (gpusim_sticky_error())
        return;
    if (work->type->node_type != GPUSIM_HIDDEN_NODE)
        gpusim_clock_ns += WORK_NS;
    if (work->type->run)
        work->type->run(work);
    gpusim_count_touched(work->guard);
}

void gpusim_free_work(gpusim_work *work)
{
    if (work->type->release)
        work->type->release(work);
    free(work->guard);
    free(work);
}

static void append(gpusim_stream *stream, gpusim_work *work)
{
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = work;
    stream->newest = work;
    stream->queued++;
}

gpusim_milestone gpusim_stream_end(gpusim_stream *stream)
{
    return (gpusim_milestone){stream, stream->queued};
}

bool gpusim_is_reached(gpusim_milestone milestone)
{
    return !milestone.stream || milestone.stream->finished >= milestone.count;
}

static bool advance(gpusim_milestone milestone, bool blocks);

/* Waits only look back in time, so the recursion through them never meets work that is running. */
static bool run_oldest(gpusim_stream *stream, bool blocks)
{
    gpusim_work *work = stream->oldest;
    if (!gpusim_sticky_error() &&
        (!advance(work->awaited, blocks) || (work->type->poll && !work->type->poll(work, blocks))))
        return false;
    stream->oldest = work->next;
    gpusim_run_work(work);
    gpusim_free_work(work);
    stream->finished++;
    return true;
}

/* Returns false if it has come to work that must wait for another process. */
static bool advance(gpusim_milestone milestone, bool blocks)
{
    const int callers_card = gpusim_current_card;
    bool goes_on = true;
    while (goes_on && !gpusim_is_reached(milestone)) {
        gpusim_current_card = milestone.stream->card;
        goes_on = run_oldest(milestone.stream, blocks);
    }
    gpusim_current_card = callers_card;
    return goes_on;
}

void gpusim_queue_wait(gpusim_stream *stream, gpusim_milestone milestone)
{
    static const gpusim_work_type type = {.node_type = GPUSIM_HIDDEN_NODE};
    if (milestone.stream == stream || gpusim_is_reached(milestone))
        return;
    gpusim_work *wait = gpusim_new_work(&type, sizeof *wait);
    wait->awaited = milestone;
    append(stream, wait);
}

static void order_with_legacy_stream(gpusim_stream *stream)
{
    if (stream->blocking)
        gpusim_queue_wait(stream, gpusim_stream_end(legacy));
    for (int i = 1; stream == legacy && i < GPUSIM_MAX_STREAMS; i++)
        if (gpusim_streams[i].blocking)
            gpusim_queue_wait(legacy, gpusim_stream_end(&gpusim_streams[i]));
}

void gpusim_submit(gpusim_stream *stream, gpusim_work *work)
{
    if (stream->capture) {
        gpusim_capture_work(stream, work);
        return;
    }
    order_with_legacy_stream(stream);
    gpusim_check_for_races(stream, work);
    if (work->type->announce)
        work->type->announce(work, stream);
    gpusim_tally.direct_launches += work->type->guarded;
    append(stream, work);
}

static cudaError_t run_until(gpusim_milestone milestone, bool blocks)
{
    if (!gpusim_is_reached(milestone)) {
        gpusim_expose_device_memory(true);
        while (!advance(milestone, blocks) && blocks)
            usleep(100);
        gpusim_expose_device_memory(false);
    }
    GPUSIM_TRY(gpusim_sticky_error());
    return gpusim_is_reached(milestone) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t gpusim_finish(gpusim_milestone milestone)
{
    return run_until(milestone, true);
}

cudaError_t gpusim_try_to_finish(gpusim_milestone milestone)
{
    return run_until(milestone, false);
}

cudaError_t gpusim_finish_stream(gpusim_stream *stream)
{
    if (stream == legacy)
        order_with_legacy_stream(stream);
    return gpusim_finish(gpusim_stream_end(stream));
}

cudaError_t gpusim_finish_all(void)
{
    gpusim_tally.device_syncs++;
    unsigned shuffle = (unsigned)(gpusim_random() % GPUSIM_MAX_STREAMS);
    for (unsigned i = 0; i < GPUSIM_MAX_STREAMS; i++)
        gpusim_finish(gpusim_stream_end(&gpusim_streams[i ^ shuffle]));
    return gpusim_sticky_error();
}

cudaError_t gpusim_find_stream(cudaStream_t handle, gpusim_stream **stream)
{
    *stream = legacy;
    if (!handle || handle == cudaStreamLegacy)
        return cudaSuccess;
    for (int i = 1; i < GPUSIM_MAX_STREAMS; i++) {
        if (handle == &gpusim_streams[i] && gpusim_streams[i].live) {
            *stream = &gpusim_streams[i];
            return cudaSuccess;
        }
    }
    return gpusim_refuse(cudaErrorInvalidResourceHandle, "%p is not a live stream", (void *)handle);
}

cudaError_t gpusim_open_stream(cudaStream_t handle, gpusim_stream **stream)
{
    GPUSIM_TRY(gpusim_find_stream(handle, stream));
    GPUSIM_TRY(gpusim_check_card("stream", (*stream)->card));
    for (int i = 1; *stream == legacy && i < GPUSIM_MAX_STREAMS; i++)
        if (gpusim_streams[i].blocking && gpusim_streams[i].capture)
            return gpusim_break_capture(gpusim_streams[i].capture, cudaErrorStreamCaptureImplicit,
                                        "the legacy stream is used while a blocking stream captures");
    return gpusim_capture_error((*stream)->capture);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    GPUSIM_ENTER();
    if (!pStream || flags > cudaStreamNonBlocking)
        return gpusim_refuse(cudaErrorInvalidValue, "a NULL result pointer, or unknown flags %#x", flags);
    for (int i = 1; i < GPUSIM_MAX_STREAMS; i++) {
        gpusim_stream *stream = &gpusim_streams[i];
        if (!stream->live && !stream->oldest) {
            stream->live = true;
            stream->card = gpusim_current_card;
            stream->blocking = flags != cudaStreamNonBlocking;
            *pStream = stream;
            return cudaSuccess;
        }
    }
    return gpusim_refuse(cudaErrorNotSupported, "more than %d streams are not modelled",
                         GPUSIM_MAX_STREAMS - 1);
}

/* Work that is still queued stays so, until a wait reaches it. */
cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    GPUSIM_ENTER();
    gpusim_stream *found = NULL;
    GPUSIM_TRY(gpusim_find_stream(stream, &found));
    if (found == legacy)
        return gpusim_refuse(cudaErrorInvalidResourceHandle, "the legacy stream cannot be destroyed");
    if (found->capture)
        return gpusim_break_capture(found->capture, cudaErrorStreamCaptureUnsupported,
                                    "the stream is capturing");
    found->live = false;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    GPUSIM_ENTER();
    gpusim_stream *opened = NULL;
    GPUSIM_TRY(gpusim_open_stream(stream, &opened));
    if (opened->capture)
        return gpusim_break_capture(opened->capture, cudaErrorStreamCaptureUnsupported,
                                    "the stream is capturing");
    GPUSIM_TRY(gpusim_forbid_in_capture());
    gpusim_tally.stream_syncs++;
    return gpusim_finish_stream(opened);
}

cudaError_t cudaDeviceSynchronize(void)
{
    GPUSIM_ENTER();
    for (int i = 1; i < GPUSIM_MAX_STREAMS; i++)
        if (gpusim_streams[i].capture)
            return gpusim_break_capture(gpusim_streams[i].capture, cudaErrorStreamCaptureUnsupported,
                                        "a stream is capturing");
    return gpusim_finish_all();
}

int64_t gpusim_live_streams(void)
{
    int64_t count = 0;
    for (int i = 1; i < GPUSIM_MAX_STREAMS; i++)
        count += gpusim_streams[i].live;
    return count;
}

void gpusim_reset_streams(void)
{
    for (int i = 0; i < GPUSIM_MAX_STREAMS; i++) {
        for (gpusim_work *work = gpusim_streams[i].oldest, *next = NULL; work; work = next) {
            next = work->next;
            gpusim_free_work(work);
        }
        gpusim_streams[i] = (gpusim_stream){0};
    }
}
