/* async_copy.h - the state of cp.async; device.h declares the instructions. */
#ifndef GPUSIM_ASYNC_COPY_H
#define GPUSIM_ASYNC_COPY_H

/* Forget the copies that the previous block left in flight. */
void gpusim_drop_async_copies(void);

#endif
