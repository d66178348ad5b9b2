/* fiber.h - stacks for the threads of a block, and the switch between them. */
#ifndef GPUSIM_FIBER_H
#define GPUSIM_FIBER_H

#include "allocation.h"

typedef struct gpusim_fiber gpusim_fiber;

/* Stands for the stack of the host thread that runs the kernel. */
gpusim_fiber *gpusim_host_fiber(void);

/* A fiber that will call `body`, which must not return. There is room for one per thread of a block. */
gpusim_fiber *gpusim_new_fiber(void (*body)(void));

/* Suspend `from`, which is running, and resume `to`. */
void gpusim_switch_fiber(gpusim_fiber *from, gpusim_fiber *to);

/* Forget every fiber, wherever it stopped. For the host's stack only. */
void gpusim_discard_fibers(void);

/* The memory that holds all the stacks. */
gpusim_span gpusim_fiber_stacks(void);

#endif
