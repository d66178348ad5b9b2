/* kernel.h - what is known about a kernel, and about one launch of it. */
#ifndef GPUSIM_KERNEL_H
#define GPUSIM_KERNEL_H

#include "device.h"
#include "stream.h"

#include <stdio.h>

typedef struct gpusim_kernel {
    struct gpusim_kernel *next;
    gpusim_function function;
    char *name;
    int max_threads;
    size_t static_shared_bytes;
    size_t dynamic_shared_limit;
    bool opted_in;
    int64_t runs;
} gpusim_kernel;

typedef struct gpusim_launch {
    gpusim_work work;
    gpusim_kernel *kernel;
    gpusim_entry entry;
    uint3 grid;
    uint3 block;
    size_t dynamic_shared_bytes;
    size_t shared_limit; /* static and dynamic together */
    bool last_block_only;
    max_align_t argument[];
} gpusim_launch;

void gpusim_print_kernel_runs(FILE *file);
void gpusim_reset_kernels(void);

#endif
