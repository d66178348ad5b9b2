/* card.h - the machine's cards, which are all alike, and their limits. */
#ifndef GPUSIM_CARD_H
#define GPUSIM_CARD_H

#include "control.h"

enum {
    GPUSIM_WARP = 32,
    GPUSIM_MAX_THREADS = 1024,
    GPUSIM_REGISTERS_PER_BLOCK = 65536,
    GPUSIM_MAX_BLOCK_Z = 64,
    GPUSIM_MAX_GRID_YZ = 65535,
    GPUSIM_DEFAULT_SHARED_BYTES = 48 * 1024,
    GPUSIM_MAX_SHARED_BYTES = 227 * 1024 /* on any card */
};

/* Why no CUDA call can work on the chosen machine, if so. */
cudaError_t gpusim_driver_error(void);

/* The calling thread's card, by its place among the visible ones. While work runs, it is that of its stream.
 */
extern _Thread_local int gpusim_current_card;
/* The current card's place among all of the machine's. */
int gpusim_physical_card(void);
/* Note that the current card has a context, which on a real one takes memory. */
void gpusim_open_context(void);
/* Refuse an object that belongs to the card `owner`, unless that is the current one. */
cudaError_t gpusim_check_card(const char *object, int owner);

/* 90 for sm_90. */
int gpusim_architecture(void);
/* Per block, once opted in. */
size_t gpusim_shared_limit(void);
size_t gpusim_total_memory(void);

#endif
