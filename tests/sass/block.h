/* block.h - run the thread blocks of one launch, one at a time, on nvcc's machine code. */
#ifndef SASS_BLOCK_H
#define SASS_BLOCK_H

#include "gpusim/allocation.h"
#include "sass/listing.h"

#include <setjmp.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SASS_FAULT_BYTES = 640 };

typedef struct sass_block sass_block;

/* Where a global access really goes. */
typedef struct sass_location {
    void *host;          /* NULL if the access is not allowed */
    const char *refusal; /* then the rule that it breaks */
    /* Addresses that the same instruction may use as host addresses without asking again. */
    gpusim_span unchecked;
} sass_location;

typedef struct sass_launch {
    sass_kernel *kernel;
    uint3 grid, block;
    size_t dynamic_shared_bytes;
    const void *argument; /* the kernel's parameter_bytes */
    sass_location (*locate)(void *context, uintptr_t address, size_t bytes, bool write);
    void *context;
    bool traps_poison;              /* fault where shared memory that holds poison is read */
    struct sass_recorder *recorder; /* NULL unless the instructions are to be counted */
} sass_launch;

struct sass_block {
    sass_launch launch;
    uint3 index;
    int warp_count;
    sass_warp *warps;
    unsigned char *shared;
    gpusim_span own_shared; /* the addresses in `shared` that the kernel may use */
    unsigned char *constants;
    gpusim_span *unchecked; /* for each instruction, from its last sass_location */
    int current;            /* the instruction that is running */
    int64_t issued;         /* warp instructions, in this block */

    jmp_buf on_fault;
    cudaError_t fault_code;
    char fault[SASS_FAULT_BYTES];
};

/* The state in which all of a launch's blocks run. */
sass_block *sass_create_block(const sass_launch *launch);
void sass_destroy_block(sass_block *block);

/* Run block `number` of the grid. Warps take turns from barrier to barrier, in an order that `seed`
 * picks. Registers and shared memory start as poison. On a fault, returns its code and fills `fault`. */
cudaError_t sass_run_block(sass_block *block, uint64_t number, uint64_t seed);

#ifdef __cplusplus
}
#endif

#endif
