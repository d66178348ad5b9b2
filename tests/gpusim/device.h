/* device.h - the C functions behind prelude.h: what a compiled kernel and its launcher call. */
#ifndef GPUSIM_DEVICE_H
#define GPUSIM_DEVICE_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* __launch_bounds__(n) leaves n times this many no-ops before a kernel, where the launch counts them.
 * The factor drowns the few that alignment adds. */
#define GPUSIM_NOPS_PER_THREAD 16

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*gpusim_function)(void);

/* A kernel with its type erased, and the way to call it on a copy of its argument. A kernel in machine
 * code has only `kernel`. */
typedef struct gpusim_entry {
    gpusim_function kernel;
    void (*call)(gpusim_function kernel, const void *argument);
    size_t argument_bytes;
} gpusim_entry;

cudaError_t gpusim_launch_kernel(gpusim_entry entry, uint3 grid, uint3 block, void **args,
                                 size_t shared_bytes, cudaStream_t stream);
cudaError_t gpusim_get_kernel_attributes(struct cudaFuncAttributes *attributes, gpusim_function kernel);
cudaError_t gpusim_set_kernel_attribute(gpusim_function kernel, enum cudaFuncAttribute attribute, int value);

__attribute__((noreturn)) void gpusim_trap(void);

/* A barrier is identified by its place in the source: the compiler may duplicate the call. */
void gpusim_sync_block(const char *file, int line);
void gpusim_sync_warp(uint32_t mask);

typedef enum gpusim_shuffle_kind {
    GPUSIM_SHUFFLE_INDEX,
    GPUSIM_SHUFFLE_UP,
    GPUSIM_SHUFFLE_DOWN,
    GPUSIM_SHUFFLE_XOR
} gpusim_shuffle_kind;

uint64_t gpusim_shuffle(gpusim_shuffle_kind kind, uint32_t mask, uint64_t value, int operand, int width);
uint32_t gpusim_ballot(uint32_t mask, bool predicate);

/* Four of a lane's registers. They pass by value, so a kernel's fragments stay local variables whose address
 * goes nowhere, and the compiler leaves out the check of each access to them. */
typedef uint32_t gpusim_words __attribute__((vector_size(16)));
typedef float gpusim_floats __attribute__((vector_size(16)));

/* The host forms of the PTX instructions, with the documented layouts and timing. */
void *gpusim_dynamic_shared(void);
gpusim_floats gpusim_warp_mma(gpusim_words a, uint32_t b0, uint32_t b1, gpusim_floats c);
gpusim_words gpusim_warp_ldmatrix(int tiles, bool trans, const void *shared_row);
void gpusim_cp_async(void *shared, const void *global, int bytes, int source_bytes);
void gpusim_cp_async_commit(void);
void gpusim_cp_async_wait(int pending);

#ifdef __cplusplus
}
#endif

#endif
