/* grid.h - the seeded order in which either executor runs a launch's blocks. */
#ifndef GPUSIM_GRID_H
#define GPUSIM_GRID_H

#include "kernel.h"

/* A walk that visits each of `count` blocks once, by going round in equal steps. */
typedef struct gpusim_block_order {
    uint64_t count, next, step;
    uint64_t left; /* blocks not yet visited */
} gpusim_block_order;

gpusim_block_order gpusim_order_blocks(const gpusim_launch *launch);
uint64_t gpusim_next_block(gpusim_block_order *order);

/* The first step from `least` on with which a walk visits all of `count` blocks. */
uint64_t gpusim_coprime_step(uint64_t least, uint64_t count);

/* A block's place in its grid, or a thread's in its block, from its linear index. */
uint3 gpusim_coordinates_of(uint64_t index, uint3 extent);

#endif
