/* stream.h - queues of work that run only when something waits for them. */
#ifndef GPUSIM_STREAM_H
#define GPUSIM_STREAM_H

#include "access.h"

typedef struct CUstream_st gpusim_stream;
typedef struct gpusim_work gpusim_work;

enum { GPUSIM_HIDDEN_NODE = -1, GPUSIM_MAX_STREAMS = 64 };

/* The moment when a stream has finished its first `count` pieces of work. Zeroed, it is the past. */
typedef struct gpusim_milestone {
    gpusim_stream *stream;
    int64_t count;
} gpusim_milestone;

typedef struct gpusim_work_type {
    int node_type; /* a cudaGraphNodeType, or GPUSIM_HIDDEN_NODE for the stand-in's own work */
    bool guarded;  /* confined to the declared ranges */
    void (*run)(gpusim_work *work); /* may be NULL */
    /* For work that depends on other processes: does what can be done now, and returns whether that is all.
     * `blocks` says that the host is in a call that returns only then. May be NULL. */
    bool (*poll)(gpusim_work *work, bool blocks);
    /* Each time the work is about to be queued, alone or within a graph. May be NULL. */
    void (*announce)(gpusim_work *work, gpusim_stream *stream);
    void (*release)(gpusim_work *work); /* frees what the work owns; may be NULL */
    /* Gives range `index` of the memory that the work touches, or returns false past the last. If this is
     * NULL, the work's declared ranges stand for that memory. */
    bool (*range)(const gpusim_work *work, int index, gpusim_range *out);
} gpusim_work_type;

/* The first member of each kind of work. */
struct gpusim_work {
    const gpusim_work_type *type;
    gpusim_work *next;
    gpusim_guard *guard;
    gpusim_milestone awaited;  /* of a wait for another stream; zeroed in other work */
    gpusim_work *const *nodes; /* of a graph's launch: the work that it runs. NULL in other work */
    size_t node_count;
};

struct CUstream_st {
    bool live;
    int card;
    bool blocking; /* ordered with the legacy stream */
    gpusim_work *oldest;
    gpusim_work *newest;
    int64_t queued; /* these two never go back, even when the slot is reused */
    int64_t finished;
    struct gpusim_capture *capture;
    int capture_tail; /* the node that the next captured one follows */
};

/* The modelled time that events read. All work takes some, and a GEMM more, by its algorithm. */
extern int64_t gpusim_clock_ns;

/* Slot 0 is the legacy stream, which only the first card has here. */
extern gpusim_stream gpusim_streams[GPUSIM_MAX_STREAMS];

__attribute__((returns_nonnull)) void *gpusim_new_work(const gpusim_work_type *type, size_t bytes);
void gpusim_run_work(gpusim_work *work);
void gpusim_free_work(gpusim_work *work);

cudaError_t gpusim_find_stream(cudaStream_t handle, gpusim_stream **stream);
/* Find the stream as gpusim_find_stream does, but fail if a capture forbids using it now, or if its card is
 * not the current one. CUDA allows some calls in another card's stream, but no launch. */
cudaError_t gpusim_open_stream(cudaStream_t handle, gpusim_stream **stream);

/* Queue or capture the work, and own it. */
void gpusim_submit(gpusim_stream *stream, gpusim_work *work);
void gpusim_queue_wait(gpusim_stream *stream, gpusim_milestone milestone);
gpusim_milestone gpusim_stream_end(gpusim_stream *stream);
bool gpusim_is_reached(gpusim_milestone milestone);

/* Run what the milestone needs and nothing else. These return the sticky error. */
cudaError_t gpusim_finish(gpusim_milestone milestone);
/* The same, but returns cudaErrorNotReady where it would have to wait for another process. */
cudaError_t gpusim_try_to_finish(gpusim_milestone milestone);
cudaError_t gpusim_finish_stream(gpusim_stream *stream);
cudaError_t gpusim_finish_all(void);

int64_t gpusim_live_streams(void);
void gpusim_reset_streams(void);

#endif
