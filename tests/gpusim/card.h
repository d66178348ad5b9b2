/* card.h - the limits of the chosen card. */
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

/* 90 for sm_90. */
int gpusim_architecture(void);
/* Per block, once opted in. */
size_t gpusim_shared_limit(void);
size_t gpusim_total_memory(void);

#endif
