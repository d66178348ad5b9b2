/* engine.h - a device that runs a plan: one copy and one launch for each micro-batch.
 *
 * Submitting a micro-batch queues its copy to the device, its launch, the copy of its report back, and a
 * fence. It is then in flight, and holds its staging slot. The host runs the back end's queue_depth launches
 * ahead, so it waits only for the fence of an earlier micro-batch. That one then completes: its results go
 * to a callback, and its slot returns to the loader. On a GPU, a micro-batch's copy runs beside the launch
 * before it. With several ranks, the exchange of gradients and the update's launch follow a step's last
 * micro-batch, before its report. pass.h has the loop that feeds an engine. */
#ifndef MT_RUNTIME_ENGINE_H
#define MT_RUNTIME_ENGINE_H

#include "runtime/setup.h"

typedef struct mt_in_flight_batch mt_in_flight_batch;

/* Gets a micro-batch's results, on the caller's thread and in the order of submission. They last for the
 * call. A failure is passed on by whichever function of the engine was waiting. */
typedef mt_status mt_completion(void *owner, const mt_in_flight_batch *batch, mt_error *err);

/* What to do with each of some micro-batches. */
typedef struct mt_work {
    int program; /* which of the setup's graphs to run */
    mt_completion *on_complete;
    void *owner;          /* the callbacks' first argument. It must last until all have completed */
    int64_t step;         /* the optimiser step that they belong to or follow, from 0 */
    double learning_rate; /* of that step */
    bool fetches;         /* copy the program's outputs to the host */
} mt_work;

/* A micro-batch from its submission to its completion. */
struct mt_in_flight_batch {
    mt_work work;
    mt_loader *loader; /* that it came from; NULL if the caller staged it */
    mt_staged *staged;
    double waited; /* seconds that the caller waited for its data */
    /* After it, copy the weights to the engine's `host_copy` and the optimiser's state to `optimizer`. */
    bool snapshot;
    double held; /* seconds that its snapshot has held the caller up */
    /* The engine fills the rest. */
    mt_report *report;            /* the metrics' sums and the state of the update */
    float *outputs[MT_MAX_PORTS]; /* if the work `fetches`: each output's valid rows */
    mt_fence *fence;
};

/* A zeroed engine may be closed. */
typedef struct mt_engine {
    mt_heap heap;
    const mt_setup *setup;
    const mt_backend *backend;
    mt_device *device;
    char *arena; /* the one block of device memory, laid out by the setup's plan */
    /* A host copy of the arena's regions before the gradients. It starts with the fp32 weights. In a job
     * without metrics, which saves nothing, it is NULL once the device has the weights. */
    char *host_copy;
    mt_heap start_up_heap; /* holds such a job's `host_copy` until then */
    /* A host copy of the moments, the EMA and the report. NULL until mt_engine_allow_snapshots. */
    char *optimizer;
    mt_executable *executables[MT_MAX_PROGRAMS][MT_MAX_BUCKETS];
    mt_call_list calls[MT_MAX_PROGRAMS][MT_MAX_BUCKETS]; /* those of each executable */
    mt_loader *train_loader, *valid_loader;              /* NULL if the job lacks that data set */
    mt_in_flight_batch in_flight[MT_STAGING_SLOTS];      /* a ring, indexed by the counts below */
    int64_t submitted, completed;
} mt_engine;

/* Given the members from `setup` to `arena`: allocates the host's buffers, starts the loaders, and compiles
 * every program for every bucket. */
mt_status mt_engine_start(mt_engine *engine, mt_error *err);
/* Allocates `optimizer`, zeroed. */
mt_status mt_engine_allow_snapshots(mt_engine *engine, mt_error *err);
/* Stops the loaders and closes the device. Micro-batches in flight do not complete. */
void mt_engine_close(mt_engine *engine);

/* The host memory that an engine takes for the outputs of all its in-flight batches. */
int64_t mt_output_bytes(const mt_setup *setup);
/* The size of an engine's `optimizer`. */
int64_t mt_optimizer_bytes(const mt_plan *plan);
/* Where one of the plan's regions, such as plan.ema, lies in `optimizer`. */
void *mt_engine_optimizer_at(const mt_engine *engine, int64_t region);
/* Where one of the layout's inputs lies in a staged micro-batch. */
void *mt_staged_input(const mt_setup *setup, const mt_staged *staged, int64_t input);

/* Each of the next three first completes all that is in flight, and waits for its own copies. */

/* Gives the device the fp32 weights in `host_copy`, and the state in `optimizer` or else a fresh one. */
mt_status mt_engine_upload(mt_engine *engine, mt_error *err);
/* Copies part of the arena to `host`, which must come from the back end's host_buffer. */
mt_status mt_engine_download(mt_engine *engine, void *host, const void *from, int64_t bytes, mt_error *err);
/* Copies the weights to `host_copy`, and the optimiser's state to `optimizer`. */
mt_status mt_engine_snapshot(mt_engine *engine, mt_error *err);

/* For a micro-batch that the caller stages: sets its bucket and its capacity from its counts. The capacity is
 * the counts themselves if the back end can recompile. Nothing may be in flight. Does not allocate. */
void mt_engine_fit(mt_engine *engine, int program, mt_staged *staged);
/* Queues a micro-batch, then completes those that are more than queue_depth launches old. */
mt_status mt_engine_submit(mt_engine *engine, const mt_in_flight_batch *batch, mt_error *err);
/* Waits for the oldest micro-batch in flight and completes it. There must be one. */
mt_status mt_engine_complete_oldest(mt_engine *engine, mt_error *err);
/* Completes all that are in flight. */
mt_status mt_engine_drain(mt_engine *engine, mt_error *err);

#endif
