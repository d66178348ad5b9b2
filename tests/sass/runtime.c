/* runtime.c - the stand-in's second executor: launches of nvcc's own objects run their machine code.
 *
 * Streams, graphs, allocations and the ranges that confine a launch are the stand-in's, unchanged. */
#include "gpusim/card.h"
#include "gpusim/grid.h"
#include "gpusim/kernel.h"
#include "gpusim/symbols.h"
#include "sass/block.h"

#include <string.h>

static const void *address_of(gpusim_function function)
{
    const void *address = NULL;
    memcpy(&address, &function, sizeof address);
    return address;
}

static cudaError_t describe(gpusim_kernel *described)
{
    const void *address = address_of(described->function);
    if (!sass_kernel_name(address))
        return gpusim_refuse(cudaErrorInvalidDeviceFunction, "nvcc registered no kernel at %p", address);
    const sass_kernel *kernel = sass_find_kernel(address, gpusim_architecture());
    if (!kernel)
        return gpusim_refuse(
            cudaErrorNoKernelImageForDevice,
            "this program has no machine code for sm_%d. sm_89 and sm_90 can be interpreted: "
            "choose one with GPUSIM_CARD, and configure with --with-cuda-arch=89,90",
            gpusim_architecture());
    if (kernel->parameter_count != 1)
        return gpusim_refuse(cudaErrorNotSupported, "%s has %d parameters, and only one is modelled",
                             sass_kernel_name(address), kernel->parameter_count);
    described->name = gpusim_short_name(sass_kernel_name(address));
    described->max_threads = kernel->max_threads;
    described->registers = kernel->registers;
    described->argument_bytes = (size_t)kernel->parameter_bytes;
    described->static_shared_bytes = (size_t)(kernel->shared_bytes - sass_reserved_shared_bytes(kernel));
    return cudaSuccess;
}

static sass_location locate(void *guard, uintptr_t address, size_t bytes, bool write)
{
    void *host = (void *)address; /* NOLINT(performance-no-int-to-ptr): device addresses are host addresses */
    gpusim_span allowed;
    const char *refusal = gpusim_check_access(guard, host, bytes, write, &allowed);
    if (refusal)
        return (sass_location){.refusal = refusal};
    gpusim_span ready = gpusim_materialise(gpusim_find_allocation(host), host, bytes);
    if (write || !gpusim_options.trap_poison)
        return (sass_location){host, .unchecked = gpusim_intersect(allowed, ready)};
    if (gpusim_holds_poison(host, bytes))
        return (sass_location){.refusal = "it holds poison"};
    return (sass_location){.host = host};
}

static void run_grid(const gpusim_launch *launch)
{
    sass_block *block = sass_create_block(&(sass_launch){
        .kernel = sass_find_kernel(address_of(launch->kernel->function), gpusim_architecture()),
        .grid = launch->grid,
        .block = launch->block,
        .dynamic_shared_bytes = launch->dynamic_shared_bytes,
        .argument = launch->argument,
        .locate = locate,
        .context = launch->work.guard,
        .traps_poison = gpusim_options.trap_poison,
    });
    for (gpusim_block_order order = gpusim_order_blocks(launch); order.left > 0 && !gpusim_sticky_error();)
        if (sass_run_block(block, gpusim_next_block(&order), gpusim_random()) != cudaSuccess)
            gpusim_fatal(block->fault_code, "kernel %s, %s", launch->kernel->name, block->fault);
    sass_destroy_block(block);
}

const gpusim_executor gpusim_linked_executor = {describe, run_grid};

static gpusim_function function_at(const void *address)
{
    gpusim_function function = NULL;
    memcpy(&function, &address, sizeof function);
    return function;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                             cudaStream_t stream)
{
    return gpusim_launch_kernel((gpusim_entry){.kernel = function_at(func)},
                                (uint3){gridDim.x, gridDim.y, gridDim.z},
                                (uint3){blockDim.x, blockDim.y, blockDim.z}, args, sharedMem, stream);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    return gpusim_get_kernel_attributes(attr, function_at(func));
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    return gpusim_set_kernel_attribute(function_at(func), attr, value);
}

/* nvcc's objects name these for launches written with <<< >>>, of which there are none. Without
 * __cudaPushCallConfiguration, such a launch does not link. */
#define NEVER_CALLED(name)                                                     \
    cudaError_t name(void);                                                    \
    cudaError_t name(void)                                                     \
    {                                                                          \
        return gpusim_refuse(cudaErrorNotSupported, #name " is not modelled"); \
    }
NEVER_CALLED(__cudaPopCallConfiguration)
NEVER_CALLED(__cudaGetKernel)
NEVER_CALLED(__cudaLaunchKernel)
