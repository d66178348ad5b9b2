/* listing.h - nvcc's kernels, as the disassembly that make_listing.py links into the program.
 *
 * Each kernel is a line with its mangled name and the numbers of sass_kernel up to `parameter_bytes`,
 * then the length of its code. The code follows, one instruction to a line:
 *
 *   IMMEDIATE CONTROL TEXT        3f800000 7f1 @P0 FADD R2, R2, 1
 *
 * IMMEDIATE and CONTROL are fields of the encoding, in hexadecimal. cuobjdump prints neither the bits
 * of a NaN nor the scheduling fields, so those are not taken from the text. */
#ifndef SASS_LISTING_H
#define SASS_LISTING_H

#include "sass/instruction.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sass_kernel {
    int architecture; /* 90 for sm_90 */
    int registers;    /* per thread */
    int stack_bytes;  /* of local memory, per thread */
    int shared_bytes; /* static shared memory, with the part that sm_90 reserves */
    int max_threads;  /* from __launch_bounds__ */
    int parameter_count;
    int parameter_offset; /* where the arguments start in constant bank 0 */
    int parameter_bytes;
    int instruction_count;
    /* Each instruction is decoded when it is first reached; until then it has only its `line`. */
    sass_instruction *instructions;
} sass_kernel;

/* A kernel where it lies in the listing. */
typedef struct sass_listed {
    const char *name; /* mangled, and not terminated */
    size_t name_length;
    sass_kernel kernel; /* without its instructions */
    const char *code;
    size_t code_bytes;
} sass_listed;

/* Step from a zeroed `listed` to the first kernel, or on to the next. Returns false after the last. */
bool sass_next_listed(sass_listed *listed);

/* Index `code`, which is lines of instructions and must outlive the kernel. Free `instructions`. */
void sass_set_code(sass_kernel *kernel, const char *code, size_t bytes);

/* The kernel whose host function is at `address`, or NULL if it has no code for the architecture. */
sass_kernel *sass_find_kernel(const void *address, int architecture);
/* The mangled name that nvcc registered for the host function at `address`, or NULL. */
const char *sass_kernel_name(const void *address);

/* Where the kernel's own shared memory starts: sm_90 keeps the first KiB for the system. */
static inline int sass_reserved_shared_bytes(const sass_kernel *kernel)
{
    return kernel->architecture >= 90 && kernel->shared_bytes > 0 ? 1024 : 0;
}

#ifdef __cplusplus
}
#endif

#endif
