/* kernel.h - what is known about a kernel, and about one launch of it. */
#ifndef GPUSIM_KERNEL_H
#define GPUSIM_KERNEL_H

#include "device.h"
#include "stream.h"

#include <stdio.h>

typedef struct gpusim_kernel {
    struct gpusim_kernel *next;
    gpusim_function function;
    int card; /* each card loads a kernel, and keeps its attributes, for itself */
    char *name;
    int max_threads;
    int registers;         /* per thread; 0 for a kernel that is compiled for the host */
    size_t argument_bytes; /* 0 for such a kernel too: its launch says how many */
    size_t static_shared_bytes;
    size_t dynamic_shared_limit;
    bool opted_in;
    int64_t runs;
    int64_t largest_grid; /* the most blocks in any of those runs */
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

/* What runs kernels. source_executor.c runs their source, compiled for the host; a program that links
 * tests/sass first gets the one that interprets nvcc's machine code. */
typedef struct gpusim_executor {
    /* Fill in the name and the limits of kernel->function, or refuse it. */
    cudaError_t (*describe)(gpusim_kernel *kernel);
    void (*run_grid)(const gpusim_launch *launch);
} gpusim_executor;

extern const gpusim_executor gpusim_linked_executor;

void gpusim_print_kernel_runs(FILE *file);
void gpusim_reset_kernels(void);

#endif
