/* kernel.c - check a launch against the card's and the kernel's limits, and queue it. */
#include "kernel.h"

#include "capture.h"
#include "card.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_BUILT_ARCHITECTURE = 80 };

static gpusim_kernel *kernels;

static cudaError_t load_kernel(gpusim_function function, gpusim_kernel **loaded)
{
    if (gpusim_architecture() < OLDEST_BUILT_ARCHITECTURE)
        return gpusim_refuse(cudaErrorNoKernelImageForDevice, "no kernel is built for sm_%d",
                             gpusim_architecture());
    for (*loaded = kernels; *loaded; *loaded = (*loaded)->next)
        if ((*loaded)->function == function && (*loaded)->card == gpusim_current_card)
            return cudaSuccess;
    gpusim_kernel found = {.next = kernels, .function = function, .card = gpusim_current_card};
    GPUSIM_TRY(gpusim_linked_executor.describe(&found));
    found.dynamic_shared_limit = GPUSIM_DEFAULT_SHARED_BYTES - found.static_shared_bytes;
    *loaded = kernels = memcpy(gpusim_zeroed(sizeof found), &found, sizeof found);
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
        .numRegs = loaded->registers,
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

/* Registers are handed out to whole warps, eight a thread at a time. */
static unsigned block_registers(int per_thread, unsigned threads)
{
    return ((unsigned)per_thread + 7) / 8 * 8 * ((threads + GPUSIM_WARP - 1) / GPUSIM_WARP * GPUSIM_WARP);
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
    if (block_registers(kernel->registers, threads) > GPUSIM_REGISTERS_PER_BLOCK)
        return gpusim_refuse(cudaErrorLaunchOutOfResources, "%s: %u threads of %d registers do not fit an SM",
                             kernel->name, threads, kernel->registers);
    if (shared_bytes > kernel->dynamic_shared_limit)
        return gpusim_refuse(cudaErrorInvalidValue,
                             "%s: %zu bytes of dynamic shared memory exceed the %zu it has opted in to",
                             kernel->name, shared_bytes, kernel->dynamic_shared_limit);
    return cudaSuccess;
}

static void run_launch(gpusim_work *work)
{
    gpusim_launch *launch = (gpusim_launch *)work;
    gpusim_linked_executor.run_grid(launch);
    int64_t blocks = (int64_t)launch->grid.x * launch->grid.y * launch->grid.z;
    if (blocks > launch->kernel->largest_grid)
        launch->kernel->largest_grid = blocks;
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
    size_t argument_bytes = entry.call ? entry.argument_bytes : kernel->argument_bytes;
    gpusim_launch *launch = gpusim_new_work(&type, sizeof *launch + argument_bytes);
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
    memcpy(launch->argument, args[0], argument_bytes);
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
    for (const gpusim_kernel *kernel = kernels; kernel; kernel = kernel->next)
        fprintf(file, "grid %" PRId64 " %s\n", kernel->largest_grid, kernel->name);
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
