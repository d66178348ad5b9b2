/* source_executor.c - describe and run kernels whose source was compiled for the host. */
#include "block.h"
#include "symbols.h"

#include <string.h>

/* Count the no-ops that __launch_bounds__ left before the kernel. */
static int read_launch_bound(gpusim_function function)
{
#if defined(__x86_64__) || defined(__aarch64__)
#ifdef __x86_64__
    static const unsigned char nop[] = {0x90};
#else
    static const unsigned char nop[] = {0x1f, 0x20, 0x03, 0xd5};
#endif
    const unsigned char *code = NULL;
    memcpy(&code, &function, sizeof code);
    int count = 0;
    for (code -= sizeof nop; memcmp(code, nop, sizeof nop) == 0; code -= sizeof nop)
        count++;
    if (count >= GPUSIM_NOPS_PER_THREAD)
        return count / GPUSIM_NOPS_PER_THREAD;
#else
    (void)function;
#endif
    return GPUSIM_MAX_THREADS;
}

static cudaError_t describe(gpusim_kernel *kernel)
{
    const gpusim_symbol *symbol = gpusim_find_symbol((uintptr_t)kernel->function);
    if (!symbol)
        return gpusim_refuse(cudaErrorInvalidDeviceFunction,
                             "the kernel has no symbol: is the program stripped?");
    kernel->static_shared_bytes = gpusim_shared_bytes_in(symbol);
    if (kernel->static_shared_bytes > GPUSIM_DEFAULT_SHARED_BYTES)
        return gpusim_refuse(cudaErrorInvalidDeviceFunction,
                             "%s has %zu bytes of static shared memory, over %d", symbol->mangled_name,
                             kernel->static_shared_bytes, GPUSIM_DEFAULT_SHARED_BYTES);
    kernel->name = gpusim_short_name(symbol->mangled_name);
    kernel->max_threads = read_launch_bound(kernel->function);
    return cudaSuccess;
}

const gpusim_executor gpusim_linked_executor = {describe, gpusim_run_grid};
