/* kernel.c - check a launch against the card's and the kernel's limits, and queue it. */
#include "kernel.h"

#include "block.h"
#include "capture.h"
#include "card.h"
#include "symbols.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_BUILT_ARCHITECTURE = 80 };

static gpusim_kernel *kernels;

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

static cudaError_t load_kernel(gpusim_function function, gpusim_kernel **loaded)
{
    if (gpusim_architecture() < OLDEST_BUILT_ARCHITECTURE)
        return gpusim_refuse(cudaErrorNoKernelImageForDevice, "no kernel is built for sm_%d",
                             gpusim_architecture());
    for (*loaded = kernels; *loaded; *loaded = (*loaded)->next)
        if ((*loaded)->function == function)
            return cudaSuccess;
    const gpusim_symbol *symbol = gpusim_find_symbol((uintptr_t)function);
    if (!symbol)
        return gpusim_refuse(cudaErrorInvalidDeviceFunction,
                             "the kernel has no symbol: is the program stripped?");
    size_t static_bytes = gpusim_shared_bytes_in(symbol);
    if (static_bytes > GPUSIM_DEFAULT_SHARED_BYTES)
        return gpusim_refuse(cudaErrorInvalidDeviceFunction,
                             "%s has %zu bytes of static shared memory, over %d", symbol->mangled_name,
                             static_bytes, GPUSIM_DEFAULT_SHARED_BYTES);
    gpusim_kernel *kernel = gpusim_zeroed(sizeof *kernel);
    *kernel = (gpusim_kernel){
        .next = kernels,
        .function = function,
        .name = gpusim_short_name(symbol),
        .max_threads = read_launch_bound(function),
        .static_shared_bytes = static_bytes,
        .dynamic_shared_limit = GPUSIM_DEFAULT_SHARED_BYTES - static_bytes,
    };
    *loaded = kernels = kernel;
    return cudaSuccess;
}

cudaError_t gpusim_get_kernel_attributes(struct cudaFuncAttributes *attributes, gpusim_function kernel)
{
    GPUSIM_LOCK();
    GPUSIM_TRY(gpusim_admit("cudaFuncGetAttributes"));
    gpusim_kernel *loaded = NULL;
    GPUSIM_TRY(load_kernel(kernel, &loaded));
    if (!attributes)
        return gpusim_refuse(cudaErrorInvalidValue, "the result pointer is NULL");
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = loaded->static_shared_bytes,
        .maxThreadsPerBlock = loaded->max_threads,
        .maxDynamicSharedSizeBytes = (int)loaded->dynamic_shared_limit,
        .ptxVersion = gpusim_architecture(),
        .binaryVersion = gpusim_architecture(),
    };
    return cudaSuccess;
}

cudaError_t gpusim_set_kernel_attribute(gpusim_function kernel, enum cudaFuncAttribute attribute, int value)
{
    GPUSIM_LOCK();
    GPUSIM_TRY(gpusim_admit("cudaFuncSetAttribute"));
    gpusim_kernel *loaded = NULL;
    GPUSIM_TRY(load_kernel(kernel, &loaded));
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return gpusim_refuse(cudaErrorNotSupported, "attribute %d is not modelled", (int)attribute);
    if (value < 0 || (size_t)value + loaded->static_shared_bytes > gpusim_shared_limit())
        return gpusim_refuse(cudaErrorInvalidValue,
                             "%s: %d dynamic and %zu static bytes of shared memory exceed the card's %zu",
                             loaded->name, value, loaded->static_shared_bytes, gpusim_shared_limit());
    loaded->dynamic_shared_limit = (size_t)value;
    loaded->opted_in = true;
    return cudaSuccess;
}

/* An extent of 0 wraps, and so fails too. */
static bool fits(uint3 extent, unsigned x, unsigned y, unsigned z)
{
    return extent.x - 1 < x && extent.y - 1 < y && extent.z - 1 < z;
}

static cudaError_t check_launch(const gpusim_kernel *kernel, uint3 grid, uint3 block, size_t shared_bytes)
{
    unsigned threads = block.x * block.y * block.z;
    if (!fits(grid, INT32_MAX, GPUSIM_MAX_GRID_YZ, GPUSIM_MAX_GRID_YZ))
        return gpusim_refuse(cudaErrorInvalidConfiguration, "%s: grid (%u,%u,%u) is empty or over the limits",
                             kernel->name, grid.x, grid.y, grid.z);
    if (!fits(block, GPUSIM_MAX_THREADS, GPUSIM_MAX_THREADS, GPUSIM_MAX_BLOCK_Z) ||
        threads > GPUSIM_MAX_THREADS)
        return gpusim_refuse(cudaErrorInvalidConfiguration,
                             "%s: block (%u,%u,%u) is empty or over the limits", kernel->name, block.x,
                             block.y, block.z);
    if (threads > (unsigned)kernel->max_threads)
        return gpusim_refuse(cudaErrorInvalidValue, "%s: %u threads exceed its __launch_bounds__ of %d",
                             kernel->name, threads, kernel->max_threads);
    if (shared_bytes > kernel->dynamic_shared_limit)
        return gpusim_refuse(cudaErrorInvalidValue,
                             "%s: %zu bytes of dynamic shared memory exceed the %zu it has opted in to",
                             kernel->name, shared_bytes, kernel->dynamic_shared_limit);
    return cudaSuccess;
}

static void run_launch(gpusim_work *work)
{
    gpusim_launch *launch = (gpusim_launch *)work;
    gpusim_run_grid(launch);
    launch->kernel->runs++;
    gpusim_tally.kernels_run++;
}

cudaError_t gpusim_launch_kernel(gpusim_entry entry, uint3 grid, uint3 block, void **args,
                                 size_t shared_bytes, cudaStream_t stream)
{
    static const gpusim_work_type type = {
        .node_type = cudaGraphNodeTypeKernel, .guarded = true, .run = run_launch};
    GPUSIM_LOCK();
    GPUSIM_TRY(gpusim_admit("cudaLaunchKernel"));
    gpusim_stream *opened = NULL;
    gpusim_kernel *kernel = NULL;
    GPUSIM_TRY(gpusim_open_stream(stream, &opened));
    if (!args || !args[0])
        return gpusim_break_capture(opened->capture, cudaErrorInvalidValue, "the argument is missing");
    cudaError_t error = load_kernel(entry.kernel, &kernel);
    if (!error)
        error = check_launch(kernel, grid, block, shared_bytes);
    if (error) {
        gpusim_invalidate_capture(opened->capture);
        return error;
    }
    gpusim_launch *launch = gpusim_new_work(&type, sizeof *launch + entry.argument_bytes);
    *launch = (gpusim_launch){
        .work = launch->work,
        .kernel = kernel,
        .entry = entry,
        .grid = grid,
        .block = block,
        .dynamic_shared_bytes = shared_bytes,
        .shared_limit = kernel->opted_in ? gpusim_shared_limit() : GPUSIM_DEFAULT_SHARED_BYTES,
        .last_block_only = gpusim_options.last_block_only,
    };
    memcpy(launch->argument, args[0], entry.argument_bytes);
    gpusim_submit(opened, &launch->work);
    return cudaSuccess;
}

int64_t gpusim_kernel_runs(const char *part)
{
    GPUSIM_LOCK();
    int64_t runs = 0;
    for (const gpusim_kernel *kernel = kernels; kernel; kernel = kernel->next)
        runs += strstr(kernel->name, part) ? kernel->runs : 0;
    return runs;
}

void gpusim_print_kernel_runs(FILE *file)
{
    for (const gpusim_kernel *kernel = kernels; kernel; kernel = kernel->next)
        fprintf(file, "kernel %" PRId64 " %s\n", kernel->runs, kernel->name);
}

void gpusim_reset_kernels(void)
{
    while (kernels) {
        gpusim_kernel *removed = kernels;
        kernels = removed->next;
        free(removed->name);
        free(removed);
    }
}
