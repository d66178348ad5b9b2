/* recorder.h - count what a block's warps issue, and keep their traces for the timing model. */
#ifndef SASS_RECORDER_H
#define SASS_RECORDER_H

#include "sass/warp.h"

/* One issue of one instruction by one warp. */
typedef struct sass_event {
    int32_t instruction;   /* its index in the kernel */
    uint8_t memory_cycles; /* wavefronts in shared memory, or 128-byte lines of global memory */
    bool misses;           /* it loads a 32-byte sector that its block has not loaded before */
    bool waits_for_block;  /* after it, all of the warp waits at the block's barrier */
    bool executes;         /* its guard holds in some lane */
} sass_event;

typedef struct sass_trace {
    sass_event *events;
    size_t count;
} sass_trace;

typedef struct sass_counts {
    /* A warp instruction counts even if its guard holds in no lane, since it still takes an issue slot. */
    int64_t instructions;
    int64_t mma;
    /* Passes over the 32 banks of shared memory: as they are, and as they would be with no conflict. */
    int64_t wavefronts, ideal_wavefronts;
} sass_counts;

enum { SASS_REMEMBERED_SECTORS = 1 << 14 };

typedef struct sass_recorder {
    sass_counts counts;
    sass_trace *traces; /* one for each warp of the running block; NULL to count only */
    sass_event *event;  /* of the running instruction; NULL if there are no traces */
    uint64_t sectors[SASS_REMEMBERED_SECTORS]; /* a direct-mapped cache of those that the block has loaded */
} sass_recorder;

/* Before each block. The caller owns `traces`, which start zeroed, and frees their events. */
void sass_record_block(sass_recorder *recorder, sass_trace *traces);

/* The interpreter calls these: the first for each instruction, then the others for what it does. */
void sass_record_issue(sass_recorder *recorder, const sass_warp *warp, const sass_instruction *in);
void sass_record_barrier(sass_recorder *recorder);
void sass_record_shared(sass_recorder *recorder, uint32_t lanes, const sass_row *addresses, int bytes);
void sass_record_global(sass_recorder *recorder, uint32_t lanes, const sass_wide_row *addresses, bool write);

#endif
