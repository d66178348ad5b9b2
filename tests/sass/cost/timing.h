/* timing.h - a model of one streaming multiprocessor (SM), on which recorded traces are replayed.
 *
 * Four schedulers each issue one instruction a cycle. A warp obeys the stall counts and scoreboards that
 * ptxas wrote into its code, and waits for the pipe that its instruction needs. No card has confirmed the
 * rates and latencies, here or in timing.c: what comes out is modelled, never measured. */
#ifndef SASS_TIMING_H
#define SASS_TIMING_H

#include "sass/recorder.h"

typedef struct sass_card {
    const char *name;
    int architecture;
    int multiprocessors;
    int most_warps, most_blocks; /* resident on one SM */
    int shared_bytes;            /* of one SM */
    int mma_cycles, fp64_cycles; /* for which one instruction holds a scheduler's pipe */
} sass_card;

/* Ends with a zeroed entry. */
extern const sass_card sass_cards[];

/* Cycles until a load that misses the SM's own cache is answered. */
enum { SASS_L2_LATENCY = 280, SASS_DRAM_LATENCY = 650 };

/* The blocks of a launch that fit on one SM together. */
int sass_resident_blocks(const sass_card *card, const sass_kernel *kernel, int warps_per_block,
                         size_t dynamic_shared_bytes);

/* The blocks that one SM runs, in order. */
typedef struct sass_workload {
    const sass_kernel *kernel;
    const sass_trace *traces; /* `warps_per_block` for each block in turn */
    int blocks, warps_per_block, resident_blocks;
} sass_workload;

/* Cycles until the last warp has issued its last instruction. */
int64_t sass_replay(const sass_card *card, const sass_workload *workload, int miss_latency);

#endif
