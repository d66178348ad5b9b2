/* capture.c - stream capture.
 *
 * A capture is a graph of dependencies: each node follows its stream's previous one, and a join
 * follows two. When it ends, a depth-first walk from the origin stream puts it in one order, taking
 * the branches of each join in a seeded order. Whatever the walk misses was never joined. */
#include "capture.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct node {
    gpusim_work *work; /* NULL in a join, and in node 0, the root */
    int after[2];
    bool visited;
} node;

struct gpusim_capture {
    int64_t id; /* 0 while the slot is free */
    enum cudaStreamCaptureMode mode;
    pthread_t thread;
    bool invalid;
    node *nodes;
    int node_count;
};

/* A capture has the slot of the stream that began it. */
static gpusim_capture captures[GPUSIM_MAX_STREAMS];
static int64_t captures_begun;

static int add_node(gpusim_capture *capture, gpusim_work *work, int after, int also_after)
{
    capture->nodes = gpusim_grow(capture->nodes, (size_t)capture->node_count, sizeof(node));
    capture->nodes[capture->node_count] = (node){work, {after, also_after}, false};
    return capture->node_count++;
}

void gpusim_capture_work(gpusim_stream *stream, gpusim_work *work)
{
    stream->capture_tail = add_node(stream->capture, work, stream->capture_tail, 0);
}

gpusim_capture_point gpusim_capture_end(const gpusim_stream *stream)
{
    return (gpusim_capture_point){stream->capture->id, stream->capture_tail};
}

gpusim_capture *gpusim_find_capture(int64_t id)
{
    for (int i = 0; i < GPUSIM_MAX_STREAMS; i++)
        if (captures[i].id == id)
            return &captures[i];
    return NULL;
}

cudaError_t gpusim_capture_error(const gpusim_capture *capture)
{
    if (!capture || !capture->invalid)
        return cudaSuccess;
    gpusim_set_last_error(cudaErrorStreamCaptureInvalidated);
    return cudaErrorStreamCaptureInvalidated;
}

void gpusim_invalidate_capture(gpusim_capture *capture)
{
    if (capture)
        capture->invalid = true;
}

cudaError_t gpusim_capture_wait(gpusim_stream *stream, gpusim_capture_point point)
{
    gpusim_capture *capture = gpusim_find_capture(point.capture_id);
    if (!capture)
        return gpusim_break_capture(stream->capture, cudaErrorCapturedEvent,
                                    "the event was recorded in a capture that has ended");
    if (stream == &gpusim_streams[0])
        return gpusim_break_capture(capture, cudaErrorStreamCaptureImplicit,
                                    "the legacy stream cannot join a capture");
    if (stream->capture && stream->capture != capture) {
        gpusim_invalidate_capture(capture);
        return gpusim_break_capture(stream->capture, cudaErrorStreamCaptureMerge,
                                    "the event belongs to another capture");
    }
    stream->capture_tail =
        stream->capture ? add_node(capture, NULL, stream->capture_tail, point.node) : point.node;
    stream->capture = capture;
    return cudaSuccess;
}

cudaError_t gpusim_forbid_in_capture(void)
{
    bool forbidden = false;
    for (int i = 0; i < GPUSIM_MAX_STREAMS; i++) {
        gpusim_capture *capture = &captures[i];
        if (!capture->id || capture->mode == cudaStreamCaptureModeRelaxed)
            continue;
        if (capture->mode == cudaStreamCaptureModeGlobal || pthread_equal(capture->thread, pthread_self()))
            forbidden = capture->invalid = true;
    }
    if (forbidden)
        return gpusim_refuse(cudaErrorStreamCaptureUnsupported, "this call is unsafe during a capture");
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    GPUSIM_ENTER();
    gpusim_stream *origin = NULL;
    GPUSIM_TRY(gpusim_find_stream(stream, &origin));
    if (origin == &gpusim_streams[0])
        return gpusim_refuse(cudaErrorStreamCaptureUnsupported, "the legacy stream cannot capture");
    if (origin->capture)
        return gpusim_refuse(cudaErrorIllegalState, "the stream is already capturing");
    if ((unsigned)mode > cudaStreamCaptureModeRelaxed)
        return gpusim_refuse(cudaErrorInvalidValue, "there is no capture mode %d", (int)mode);
    origin->capture = &captures[origin - gpusim_streams];
    *origin->capture = (gpusim_capture){.id = ++captures_begun, .mode = mode, .thread = pthread_self()};
    origin->capture_tail = add_node(origin->capture, NULL, 0, 0);
    return cudaSuccess;
}

static void discard(gpusim_capture *capture)
{
    for (int i = 0; i < capture->node_count; i++)
        if (capture->nodes[i].work)
            gpusim_free_work(capture->nodes[i].work);
    for (int i = 0; i < GPUSIM_MAX_STREAMS; i++)
        if (gpusim_streams[i].capture == capture)
            gpusim_streams[i].capture = NULL;
    free(capture->nodes);
    *capture = (gpusim_capture){0};
}

/* Move out the work that `last` depends on, each piece after its own dependencies. */
static size_t take_in_order(gpusim_capture *capture, int last, gpusim_work **ordered)
{
    node *nodes = capture->nodes;
    int *path = gpusim_zeroed((size_t)capture->node_count * sizeof *path);
    size_t count = 0;
    nodes[0].visited = true;
    path[0] = last;
    for (int depth = 1; depth > 0;) {
        node *top = &nodes[path[depth - 1]];
        int side = (int)(gpusim_random() & 1);
        int next = nodes[top->after[side]].visited ? top->after[!side] : top->after[side];
        if (!nodes[next].visited) {
            path[depth++] = next;
            continue;
        }
        if (top->work)
            ordered[count++] = top->work;
        top->work = NULL;
        top->visited = true;
        depth--;
    }
    free(path);
    return count;
}

static bool has_work_left(const gpusim_capture *capture)
{
    for (int i = 0; i < capture->node_count; i++)
        if (capture->nodes[i].work)
            return true;
    return false;
}

static cudaError_t build_graph(gpusim_stream *origin, cudaGraph_t *graph)
{
    gpusim_capture *capture = origin->capture;
    GPUSIM_TRY(gpusim_capture_error(capture));
    if (capture->mode != cudaStreamCaptureModeRelaxed && !pthread_equal(capture->thread, pthread_self()))
        return gpusim_refuse(cudaErrorStreamCaptureWrongThread, "the capture began on another thread");
    if (!graph)
        return gpusim_refuse(cudaErrorInvalidValue, "the result pointer is NULL");
    gpusim_work **ordered = gpusim_zeroed((size_t)capture->node_count * sizeof(gpusim_work *));
    size_t count = take_in_order(capture, origin->capture_tail, ordered);
    if (!has_work_left(capture)) {
        *graph = gpusim_new_graph(ordered, count);
        return cudaSuccess;
    }
    for (size_t i = 0; i < count; i++)
        gpusim_free_work(ordered[i]);
    free(ordered);
    return gpusim_refuse(cudaErrorStreamCaptureUnjoined, "work in a forked stream was not joined");
}

/* On its origin stream a capture ends whatever the outcome, a requested failure included. */
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    GPUSIM_LOCK();
    cudaError_t error = gpusim_admit(__func__);
    gpusim_stream *origin = NULL;
    if (pGraph)
        *pGraph = NULL;
    GPUSIM_TRY(gpusim_find_stream(stream, &origin));
    if (!origin->capture)
        return error ? error : gpusim_refuse(cudaErrorIllegalState, "the stream is not capturing");
    if (origin->capture != &captures[origin - gpusim_streams])
        return gpusim_break_capture(origin->capture, cudaErrorStreamCaptureUnmatched,
                                    "the capture began on another stream");
    if (!error)
        error = build_graph(origin, pGraph);
    discard(origin->capture);
    return error;
}

void gpusim_reset_captures(void)
{
    for (int i = 0; i < GPUSIM_MAX_STREAMS; i++)
        discard(&captures[i]);
}
