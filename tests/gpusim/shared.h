/* shared.h - shared memory: its bounds, its poison and its races. */
#ifndef GPUSIM_SHARED_H
#define GPUSIM_SHARED_H

#include "allocation.h"

/* One __shared__ array, or the launch's dynamic shared memory. */
typedef struct gpusim_shared_array gpusim_shared_array;

typedef enum gpusim_shared_use {
    GPUSIM_READ,
    GPUSIM_WRITE,
    GPUSIM_WARP_READ,   /* over before any lane of the warp goes on */
    GPUSIM_ASYNC_ISSUE, /* a write that is in flight from now on */
    GPUSIM_ASYNC_LAND
} gpusim_shared_use;

void gpusim_shared_begin_launch(void);
void gpusim_shared_begin_block(void);

/* What has happened so far in the block, or in the running thread's warp, precedes what follows. */
void gpusim_shared_order_block(void);
void gpusim_shared_order_warp(void);

/* The array that holds these bytes and its *span, or NULL. Faults if they only touch or adjoin one. */
gpusim_shared_array *gpusim_find_shared(const void *address, size_t bytes, gpusim_span *span);

/* Check and record an access by the running thread. Call these just before it. */
void gpusim_shared_read(gpusim_shared_array *array, const void *address, size_t bytes);
void gpusim_shared_write(gpusim_shared_array *array, const void *address, size_t bytes);
/* Check and record an access by `lane` of the running thread's warp. The address is not yet known to lie in
 * shared memory. */
void gpusim_shared_access_as(unsigned lane, const void *address, size_t bytes, gpusim_shared_use use);

#endif
