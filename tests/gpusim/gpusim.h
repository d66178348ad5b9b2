/* gpusim.h - control and observe the GPU stand-in.
 *
 * The stand-in implements the CUDA runtime, cuBLASLt and NCCL calls that mixtrain makes, and runs its
 * kernels on the CPU. It refuses what a GPU refuses, what is undefined on one, and what it does not
 * model. Each refusal is a fault: one line on standard error, and the error code CUDA would give.
 * Queued work runs only when the host waits for it, so its faults surface at that wait.
 * A race between streams is a fault as soon as both sides are queued.
 * The exception is work before an NCCL call that another rank is waiting for: that runs without a wait.
 * Events read a modelled clock, which says nothing about the speed of any real card. */
#ifndef GPUSIM_H
#define GPUSIM_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gpusim_card { GPUSIM_SM_75, GPUSIM_SM_80, GPUSIM_SM_89, GPUSIM_SM_90 } gpusim_card;

typedef enum gpusim_machine {
    GPUSIM_WORKING,
    GPUSIM_NO_DRIVER,
    GPUSIM_OLD_DRIVER,
    GPUSIM_NO_DEVICE,
    GPUSIM_NO_CUBLASLT,
    GPUSIM_NO_NCCL
} gpusim_machine;

/* What joins the ranks' cards. Only over a network does NCCL notice that a rank has gone. */
typedef enum gpusim_link { GPUSIM_NVLINK, GPUSIM_NETWORK } gpusim_link;

/* How the heuristic answers a GEMM that has an epilogue. */
typedef enum gpusim_epilogues {
    GPUSIM_EPILOGUES_OFFERED,
    GPUSIM_EPILOGUES_NOT_SUPPORTED,
    GPUSIM_EPILOGUES_ZERO_COUNT,
    GPUSIM_EPILOGUES_FAIL_TO_RUN /* offered, but cublasLtMatmul then fails, as it has on real cards */
} gpusim_epilogues;

/* Each field starts from the environment variable beside it; the first value is the default. */
typedef struct gpusim_config {
    gpusim_card card; /* GPUSIM_CARD: sm_90, sm_75, sm_80, sm_89 */
    gpusim_machine
        machine;      /* GPUSIM_MACHINE: working, no_driver, old_driver, no_device, no_cublaslt, no_nccl */
    gpusim_link link; /* GPUSIM_LINK: nvlink, network */
    gpusim_epilogues epilogues; /* GPUSIM_EPILOGUES: offered, not_supported, zero_count, fail_to_run */
    uint64_t memory_bytes;      /* GPUSIM_MEMORY: 0 for the card's own; K, M and G are powers of 1024 */
    uint64_t cards; /* GPUSIM_CARDS: 0 for one; else so many, less those that CUDA_VISIBLE_DEVICES hides */
    uint64_t seed;  /* GPUSIM_SEED: 0; orders blocks, threads and independent streams */
    uint64_t fail_call;   /* GPUSIM_FAIL_CALL: 0 for none, else the call that fails, from 1 */
    uint64_t lt_version;  /* GPUSIM_LT_VERSION: 0 for that of the headers */
    bool faulty_split_k;  /* GPUSIM_FAULTY_SPLIT_K: 0, 1; offer first one that drops the end of k */
    bool last_block_only; /* GPUSIM_LAST_BLOCK_ONLY: 0, 1; read at each launch call */
    bool trap_poison;     /* GPUSIM_TRAP_POISON: 0, 1; slow: fault where poison is first read */
    bool abort_waits;     /* GPUSIM_ABORT_WAITS: 0, 1; ncclCommAbort waits for the other ranks to call it */
} gpusim_config;

/* The live settings. Change them between calls. */
gpusim_config *gpusim_settings(void);

/* Start afresh, as a new process would: every handle and allocation becomes invalid. */
void gpusim_reset(void);

/* Work in a graph counts at each launch of the graph, not at its capture. */
#define GPUSIM_COUNTERS(X)                                                                           \
    X(calls)      /* to CUDA, cuBLASLt and NCCL, of the kinds that return a status */                \
    X(cards_used) /* a bit for each of the machine's cards that has got a context */                 \
    X(faults)                                                                                        \
    X(copies_to_device)                                                                              \
    X(copies_to_host)                                                                                \
    X(copies_on_device)                                                                              \
    X(overlapped_copies) /* to the device, queued beside a graph launch that they do not wait for */ \
    X(blocking_copies)   /* cudaMemcpy, and any copy from or to pageable memory */                   \
    X(graph_launches)                                                                                \
    X(direct_launches) /* kernels, memsets and GEMMs queued outside a graph */                       \
    X(kernels_run)                                                                                   \
    X(fills_run) /* by cudaMemsetAsync */                                                            \
    X(matmuls_run)                                                                                   \
    X(bytes_sent)         /* by NCCL, to other ranks */                                              \
    X(device_allocations) /* with NCCL's, at its first use of a peer or of a size */                 \
    X(pinned_allocations)                                                                            \
    X(descriptor_calls) /* create, set and destroy */                                                \
    X(heuristic_calls)  /* with cublasLtMatmulAlgoCheck */                                           \
    X(stream_syncs)                                                                                  \
    X(device_syncs) /* with the calls that imply one */                                              \
    X(event_queries)                                                                                 \
    X(event_waits)   /* cudaEventSynchronize on an event that has been recorded */                   \
    X(bytes_read)    /* per launch, the whole size of each declared range that it read */            \
    X(bytes_written) /* per launch, the whole size of each declared range that it wrote */

#define GPUSIM_COUNTER_FIELD(name) int64_t name;
typedef struct gpusim_counters {
    GPUSIM_COUNTERS(GPUSIM_COUNTER_FIELD)
} gpusim_counters;

/* At exit, the file named by GPUSIM_REPORT gets the lines "COUNTER VALUE", "kernel RUNS NAME",
 * "grid MOST_BLOCKS NAME" and
 * "call NUMBER FUNCTION". */
gpusim_counters gpusim_read_counters(void);

/* The function behind call `number`, from 1 to `calls`; otherwise NULL. */
const char *gpusim_call_name(int64_t number);

/* Graph launches queued between an event's record and wait `index` on it, from 0 to `event_waits` - 1;
 * otherwise -1. A lag of 0 means that the host waited for the newest step. */
int64_t gpusim_event_wait_lag(int64_t index);

/* Finished runs of the kernels whose names, template arguments included, contain `part`. */
int64_t gpusim_kernel_runs(const char *part);

/* Allocations, streams, events, graphs, handles and descriptors not yet destroyed. */
int64_t gpusim_live_objects(void);

/* The newest fault's line, or "" if there has been none. */
const char *gpusim_last_fault(void);

/* Whether this thread is within the stand-in. Safe to call from an interposed allocator. */
bool gpusim_is_inside(void);

typedef struct gpusim_range {
    const void *pointer;
    size_t bytes;
    bool writable;
} gpusim_range;

/* Confine the kernels, memsets and GEMMs queued or captured from now on to these ranges, which
 * are copied. A count of 0 lifts the limit. Copies and cuBLASLt's workspace are exempt. */
void gpusim_declare_access(const gpusim_range *ranges, int count);

/* What unwritten memory holds: NaN as one float and as two bf16 values, huge as an index. */
#define GPUSIM_POISON 0x7fee7feeU

/* Poison device memory in stream order. It can be captured, and shows in no counter or graph. */
cudaError_t gpusim_enqueue_poison(cudaStream_t stream, void *pointer, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
