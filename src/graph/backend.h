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
    /* The CPU's instruction set, as the key cpu_instructions names it, or "auto". */
    const char *instructions;
    mt_logger logger;
    /* What "auto" chooses if the processor has it: the set that a run has had so far. May be NULL. */
    const char *former_instructions;
    int index; /* which of the visible GPUs to open, or -1 for that of the process's local rank */
} mt_device_options;

/* The device memory that a run asks for. */
typedef struct mt_reservation {
    int64_t bytes;           /* the size of the arena, with the workspace */
    int64_t workspace_bytes; /* the size of the workspace: the arena's end, which is the back end's own */
    /* The launches in all the executables that will be compiled, over every program and bucket. On a GPU
     * each takes memory outside the arena. May be 0 if they are too few to matter. */
    int64_t launches;
    /* The most that `launches` could become under another memory_budget, which changes the buckets. */
    int64_t most_launches;
    int64_t kept_bytes; /* the workspace's first bytes, which are for mt_backend.kept_bytes */
} mt_reservation;

typedef struct mt_backend {
    const char *name;
    int queue_depth;         /* how many launches the host queues ahead of the device */
    const mt_fusion *fusion; /* the fused ops that it has */
    bool checks_fusion;      /* whether a run must first compare the fused kernels with the plain ones */
    /* Whether copy_batch_in runs beside the launch before it, for which the plan needs a second batch. */
    bool overlaps_copies;
    /* The bytes that the workspace is charged against memory_budget. This is a constant, because the true
     * size follows the thread count, which must not decide how a batch is split. */
    int64_t budgeted_workspace;
    /* The workspace that a call needs beside its tensors. This needs no device, and reads no tensor's
     * data. */
    int64_t (*workspace_bytes)(const mt_call *call, int threads);
    /* The memory in which it would keep a Linear layer's weight, [outputs, inputs], laid out for its GEMM.
     * A plan with no gradients grants this. The member may be NULL. */
    int64_t (*kept_bytes)(int64_t outputs, int64_t inputs);

    /* Opens the device. On failure there is nothing to close. */
    mt_status (*open)(mt_device **out, const mt_device_options *options, mt_error *err);
    /* Waits for queued work, then frees all that the functions below handed out. */
    void (*close)(mt_device *device);
    /* The device's name for messages. The text lasts as long as the device. */
    const char *(*describe)(const mt_device *device);
    /* Returns versions and start-up findings as a new JSON object, for the run's record. The member may be
     * NULL. */
    json_t *(*record)(const mt_device *device);
    /* A GPU's streaming multiprocessors, to replace the number in `fusion`. The member is NULL for the CPU.
     */
    int64_t (*multiprocessors)(const mt_device *device);
    /* Whether it rounds to bf16 between this call's GEMMs. If the member is NULL, mt_op_info says. */
    bool (*rounds_within)(const mt_device *device, const mt_call *call);

    /* Allocates the arena, which is the run's one block of device memory. Call it once. */
    mt_status (*reserve)(mt_device *device, const mt_reservation *wanted, void **arena, mt_error *err);
    /* Allocates host memory for copy_in and copy_out. On a GPU it is pinned. */
    mt_status (*host_buffer)(mt_device *device, int64_t bytes, void **out, mt_error *err);
    mt_status (*new_fence)(mt_device *device, mt_fence **out, mt_error *err);
    /* Turns a list of calls into something that `launch` can run: on a GPU, a captured CUDA graph. It may
     * overwrite the arena. The calls must last as long as the device. */
    mt_status (*compile)(mt_device *device, const mt_call *calls, int count, mt_executable **out,
                         mt_error *err);
    /* Makes an executable that of other calls, cheaply and without allocating. No launch of it may be
     * queued. With this a micro-batch can run at its own counts, unpadded. NULL if compiling is costly. */
    void (*recompile)(mt_executable *executable, const mt_call *calls, int count);
    /* For profiles: runs calls that have been compiled, one at a time, and sets seconds[i] for each. It
     * waits, and may allocate. */
    mt_status (*time_calls)(mt_device *device, const mt_call *calls, int count, double *seconds,
                            mt_error *err);

    /* Returns the device's choices of algorithm. This and `tune` are NULL if the back end has none to
     * make. */
    mt_algorithms *(*algorithms)(mt_device *device);
    /* Chooses a call's algorithm by timing, unless it is already chosen, and adds to *tuning. It may
     * overwrite the arena, and waits. */
    mt_status (*tune)(mt_device *device, const mt_call *call, mt_tuning *tuning, mt_error *err);

    /* With several ranks (base/ranks.h): connects the device to those of the others. All ranks call it once,
     * after they have agreed on the job and before `reserve`, if they will exchange shards of this size. The
     * member may be NULL. */
    mt_status (*connect)(mt_device *device, int64_t shard_values, mt_error *err);
    /* Queues the exchange of gradients: `values` becomes its sum over the ranks, added in rank order. It and
     * `received`, which is scratch, each have one shard of `shard_values` for every rank. Rank r receives all
     * ranks' shard r, adds them up, and sends the sum to all. `close` may wait for the others' `close`. */
    mt_status (*sum_over_ranks)(mt_device *device, float *values, float *received, int64_t shard_values,
                                mt_error *err);

    /* These five only queue their work. A host buffer must be left alone until a later fence has passed. */
    mt_status (*clear)(mt_device *device, void *memory, int64_t bytes, mt_error *err);
    mt_status (*copy_in)(mt_device *device, void *to, const void *host, int64_t bytes, mt_error *err);
    /* As copy_in, by way of `incoming`: device memory of `bytes` that is the same in every call, and that
     * nothing else uses. The copy to there need not wait for the launches that are queued, and only the move
     * from there to `to` does. NULL unless `overlaps_copies` is set. */
    mt_status (*copy_batch_in)(mt_device *device, void *to, void *incoming, const void *host, int64_t bytes,
                               mt_error *err);
    mt_status (*copy_out)(mt_device *device, void *host, const void *from, int64_t bytes, mt_error *err);
    mt_status (*launch)(mt_device *device, const mt_executable *executable, mt_error *err);
    /* `signal` queues the fence, and `wait` returns once all that was queued before the fence is done. */
    mt_status (*signal)(mt_device *device, mt_fence *fence, mt_error *err);
    mt_status (*wait)(mt_device *device, mt_fence *fence, mt_error *err);
} mt_backend;

#endif
