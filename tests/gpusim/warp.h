/* warp.h - operations that the lanes of a warp perform together. */
#ifndef GPUSIM_WARP_H
#define GPUSIM_WARP_H

#include "block.h"

#define GPUSIM_ALL_LANES 0xffffffffU

/* An operation is identified by its address. */
typedef struct gpusim_collective {
    const char *name;
    bool needs_whole_warp;
    /* Once every lane in `lanes` has arrived: read and answer their requests, indexed by lane. */
    void (*perform)(void *const requests[], uint32_t lanes);
} gpusim_collective;

/* Wait for the live lanes of `mask` to join in the same operation, and for it to be performed. */
void gpusim_join_collective(const gpusim_collective *operation, uint32_t mask, void *request);

void gpusim_begin_warps(unsigned thread_count);
uint32_t gpusim_live_lanes(unsigned warp);
void gpusim_retire_lane(void);
/* For when no thread can run: name the operation that can never complete. */
_Noreturn void gpusim_fault_stuck_warp(void);

#endif
