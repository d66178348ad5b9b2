/* backend.h - what a device must do to run a plan.
 *
 * Copies and launches are queued in order and may run later. The host learns that they are done
 * only from a fence. After `compile`, nothing here allocates. */
#ifndef MT_GRAPH_BACKEND_H
#define MT_GRAPH_BACKEND_H

#include "base/logger.h"
#include "graph/algorithms.h"
#include "graph/call.h"
#include "graph/fusion.h"

#include <jansson.h>

typedef struct mt_device mt_device;
typedef struct mt_executable mt_executable;
typedef struct mt_fence mt_fence;

typedef struct mt_device_options {
    int threads;
    const char *instructions; /* the CPU's vector instructions, or "auto" */
    mt_logger logger;
} mt_device_options;

/* The device memory that a run asks for. */
typedef struct mt_reservation {
    int64_t bytes;           /* of the arena */
    int64_t workspace_bytes; /* at the arena's end, for the back end's own use */
    /* Launches in all the executables that will be compiled, over every program and bucket. On a GPU
     * each takes memory beside the arena. 0 if they are too few to matter. */
    int64_t launches;
    /* The most that `launches` could become under another memory_budget, which changes the buckets. */
    int64_t most_launches;
} mt_reservation;

typedef struct mt_backend {
    const char *name;
    int queue_depth; /* launches that the host runs ahead of the device */
    const mt_fusion *fusion;
    bool checks_fusion; /* a run first compares its fused kernels with the plain ones, on the device */
    /* What the workspace counts as against memory_budget. It is fixed, since the thread count must
     * not decide how a batch is split. */
    int64_t budgeted_workspace;
    /* Scratch that a call needs beside its tensors. Works without the device, and on no data. */
    int64_t (*workspace_bytes)(const mt_call *call, int threads);

    mt_status (*open)(mt_device **out, const mt_device_options *options, mt_error *err);
    /* Waits for queued work, then frees all that the functions below handed out. */
    void (*close)(mt_device *device);
    const char *(*describe)(const mt_device *device);
    /* Versions and start-up findings, as a new JSON object for the run's record. May be NULL. */
    json_t *(*record)(const mt_device *device);

    /* Allocates the arena, the one block of device memory. */
    mt_status (*reserve)(mt_device *device, const mt_reservation *wanted, void **arena, mt_error *err);
    /* Host memory for the copies below. */
    mt_status (*host_buffer)(mt_device *device, int64_t bytes, void **out, mt_error *err);
    mt_status (*new_fence)(mt_device *device, mt_fence **out, mt_error *err);
    /* May overwrite the arena. The calls must last as long as the device. */
    mt_status (*compile)(mt_device *device, const mt_call *calls, int count, mt_executable **out,
                         mt_error *err);
    /* Runs calls that have been compiled, one at a time, and waits. For profiles; may allocate. */
    mt_status (*time_calls)(mt_device *device, const mt_call *calls, int count, double *seconds,
                            mt_error *err);

    /* Both NULL if there are no algorithms to choose from. `tune` decides a call's by timing, unless
     * it is decided already, and adds to *tuning. It may overwrite the arena, and waits. */
    mt_algorithms *(*algorithms)(mt_device *device);
    mt_status (*tune)(mt_device *device, const mt_call *call, mt_tuning *tuning, mt_error *err);

    mt_status (*clear)(mt_device *device, void *memory, int64_t bytes, mt_error *err);
    mt_status (*copy_in)(mt_device *device, void *to, const void *host, int64_t bytes, mt_error *err);
    mt_status (*copy_out)(mt_device *device, void *host, const void *from, int64_t bytes, mt_error *err);
    mt_status (*launch)(mt_device *device, const mt_executable *executable, mt_error *err);
    /* Queue the fence; `wait` returns once all that was queued before it is done. */
    mt_status (*signal)(mt_device *device, mt_fence *fence, mt_error *err);
    mt_status (*wait)(mt_device *device, mt_fence *fence, mt_error *err);
} mt_backend;

#endif
