/* block.h - run a launch's blocks, and schedule the threads of each. */
#ifndef GPUSIM_BLOCK_H
#define GPUSIM_BLOCK_H

#include "card.h"
#include "kernel.h"

/* The launch that this host thread is running, or NULL. */
extern _Thread_local const gpusim_launch *gpusim_running;
/* The running thread's linear index in its block. */
extern unsigned gpusim_thread;

void gpusim_run_grid(const gpusim_launch *launch);

/* Raise a sticky fault that names the running thread, and abandon the launch. */
_Noreturn void gpusim_kernel_fault(cudaError_t code, const char *format, ...) GPUSIM_PRINTF(2);

/* Run other threads until one of them wakes this one. */
void gpusim_suspend(void);
void gpusim_wake_lanes(unsigned warp, uint32_t lanes);

#endif
