/* engine.h - a device that runs a plan: one copy and one launch per micro-batch.
 *
 * Each micro-batch in flight holds a staging slot, and ends with a copy of the report and a fence.
 * The host runs the back end's queue_depth launches ahead, so it waits only on an earlier fence;
 * then the micro-batch "lands": its report is handed over and its slot is free again. */
#ifndef MT_RUNTIME_ENGINE_H
#define MT_RUNTIME_ENGINE_H

#include "runtime/setup.h"

typedef struct mt_in_flight_batch {
    int program;
    mt_loader *loader;
    mt_staged *staged;
    int64_t step;         /* the optimiser step that it belongs to or follows, from 0 */
    double learning_rate; /* of that step */
    double waited;        /* seconds, for its data */
    bool snapshot;        /* copy the weights to `host_copy` after it, and the rest to `optimizer` */
    bool fetches;         /* copy the program's outputs to `outputs` after it */
    double held;          /* seconds that this has kept the caller */
    /* The engine's own. */
    mt_report *report;
    mt_fence *fence;
    float *outputs[MT_MAX_PORTS];
} mt_in_flight_batch;

typedef mt_status mt_completion(void *owner, const mt_in_flight_batch *batch, mt_error *err);

typedef struct mt_engine {
    mt_heap heap;
    mt_setup *setup;
    const mt_backend *backend;
    mt_device *device;
    char *arena;
    char *host_copy; /* on the host: the arena's regions up to the gradients, fp32 weights first */
    char *optimizer; /* likewise the moments, the averages and the report; NULL until
                        mt_engine_allow_snapshots */
    mt_executable *executables[MT_MAX_PROGRAMS][MT_MAX_BUCKETS];
    mt_loader *train_loader, *valid_loader; /* NULL without that data set */
    mt_in_flight_batch in_flight[MT_STAGING_SLOTS];
    int64_t submitted, completed;
    mt_completion *on_complete;
    void *owner;
} mt_engine;

/* Opens the device that the settings ask for, and says which and why. On failure too, close it. */
mt_status mt_engine_open(mt_engine *engine, mt_setup *setup, mt_error *err);
/* After mt_setup_plan: allocates only the arena, for a job that takes no steps. */
mt_status mt_engine_reserve(mt_engine *engine, mt_error *err);
/* After mt_setup_plan: allocates, prepares every program for every bucket, and starts the loaders. */
mt_status mt_engine_start(mt_engine *engine, mt_completion *on_complete, void *owner, mt_error *err);
mt_status mt_engine_allow_snapshots(mt_engine *engine, mt_error *err);
/* Host memory for the outputs of all flights. */
int64_t mt_output_bytes(const mt_setup *setup);
/* The size of `optimizer`, and where one of the plan's regions lies in it. */
int64_t mt_optimizer_bytes(const mt_plan *plan);
void *mt_engine_optimizer_at(const mt_engine *engine, int64_t region);
void mt_engine_close(mt_engine *engine);

/* Makes the fp32 weights in `host_copy` the device's, with the state in `optimizer` or else a fresh one. */
mt_status mt_engine_upload(mt_engine *engine, mt_error *err);
/* Waits for all work, then copies part of the arena to memory from the back end's host_buffer. */
mt_status mt_engine_download(mt_engine *engine, void *host, const void *from, int64_t bytes, mt_error *err);
/* Waits for all work, then takes a snapshot. */
mt_status mt_engine_snapshot(mt_engine *engine, mt_error *err);

/* Waits for flight->loader's next micro-batch, and sets flight->staged and flight->waited. */
mt_status mt_engine_take(mt_in_flight_batch *batch, mt_error *err);
/* Where an input lies in a staged micro-batch. */
void *mt_staged_input(const mt_setup *setup, const mt_staged *staged, int64_t input);
/* Queues it, and lands those that are queue_depth launches old. */
mt_status mt_engine_submit(mt_engine *engine, const mt_in_flight_batch *batch, mt_error *err);
mt_status mt_engine_complete_oldest(mt_engine *engine, mt_error *err);
mt_status mt_engine_drain(mt_engine *engine, mt_error *err);

#endif
