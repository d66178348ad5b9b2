/* block.c - run a grid, one block and one thread at a time, in a seeded order.
 *
 * A thread runs until it waits or exits. One that exits leaves its fiber to the next that has not
 * started, so a kernel without barriers runs as a plain loop. Woken threads run first, so a warp gets
 * as far ahead of the others as the barriers allow. */
#include "block.h"

#include "async_copy.h"
#include "fiber.h"
#include "grid.h"
#include "hooks.h"
#include "shared.h"
#include "warp.h"

#include <stdarg.h>
#include <string.h>

/* prelude.h declares these constant. */
uint3 threadIdx, blockIdx, blockDim, gridDim;

_Thread_local const gpusim_launch *gpusim_running;
unsigned gpusim_thread;

static struct {
    unsigned thread_count;
    unsigned live_count;
    uint3 coordinates[GPUSIM_MAX_THREADS];
    gpusim_fiber *fiber_of[GPUSIM_MAX_THREADS]; /* NULL until a thread first waits, and once it exits */
    uint16_t ready[GPUSIM_MAX_THREADS];         /* a stack */
    unsigned ready_count;
    unsigned lane_shuffle;
} block;

static struct {
    unsigned arrived;
    const char *file;
    int line;
} barrier;

static gpusim_fiber *active_fiber;
static gpusim_fiber *idle_fibers[GPUSIM_MAX_THREADS];
static unsigned idle_count;

static void switch_to(gpusim_fiber *fiber)
{
    gpusim_fiber *from = active_fiber;
    active_fiber = fiber;
    if (fiber != from)
        gpusim_switch_fiber(from, fiber);
}

void gpusim_kernel_fault(cudaError_t code, const char *format, ...)
{
    char rule[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rule, sizeof rule, format, arguments);
    va_end(arguments);
    gpusim_fatal(code, "kernel %s, block (%u,%u,%u), thread (%u,%u,%u): %s", gpusim_running->kernel->name,
                 blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z, rule);
    switch_to(gpusim_host_fiber());
    __builtin_unreachable();
}

void gpusim_trap(void)
{
    gpusim_kernel_fault(cudaErrorLaunchFailure, "__trap");
}

void gpusim_wake_lanes(unsigned warp, uint32_t lanes)
{
    unsigned count = block.ready_count;
    for (unsigned i = 0; i < GPUSIM_WARP; i++) {
        unsigned lane = i ^ block.lane_shuffle;
        if (lanes >> lane & 1)
            block.ready[count++] = (uint16_t)(warp * GPUSIM_WARP + lane);
    }
    block.ready_count = count;
}

static void wake_all_in_new_order(void)
{
    uint64_t random = gpusim_random();
    unsigned warps = (block.thread_count + GPUSIM_WARP - 1) / GPUSIM_WARP;
    unsigned warp = (unsigned)(random >> 32) % warps;
    unsigned step = random & GPUSIM_WARP ? 1 : warps - 1;
    block.lane_shuffle = random % GPUSIM_WARP;
    for (unsigned i = 0; i < warps; i++, warp = (warp + step) % warps)
        gpusim_wake_lanes(warp, gpusim_live_lanes(warp));
}

/* A barrier does not wait for threads that have exited. */
static void open_barrier_if_full(void)
{
    if (barrier.arrived == 0 || barrier.arrived < block.live_count)
        return;
    barrier.arrived = 0;
    gpusim_shared_order_block();
    wake_all_in_new_order();
}

static void take_next_thread(void)
{
    if (block.ready_count == 0)
        gpusim_fault_stuck_warp();
    gpusim_thread = block.ready[--block.ready_count];
    threadIdx = block.coordinates[gpusim_thread];
}

static void retire_thread(void)
{
    block.fiber_of[gpusim_thread] = NULL;
    block.live_count--;
    gpusim_retire_lane();
    open_barrier_if_full();
}

/* The body of every fiber. An idle one is resumed only to start the current thread. */
static void run_threads(void)
{
    for (;;) {
        const gpusim_launch *launch = gpusim_running;
        launch->entry.call(launch->entry.kernel, launch->argument);
        retire_thread();
        gpusim_fiber *next = gpusim_host_fiber();
        if (block.live_count > 0) {
            take_next_thread();
            next = block.fiber_of[gpusim_thread];
        }
        if (next) {
            idle_fibers[idle_count++] = active_fiber;
            switch_to(next);
        }
    }
}

static void run_next_thread(void)
{
    take_next_thread();
    gpusim_fiber *fiber = block.fiber_of[gpusim_thread];
    if (!fiber)
        fiber = idle_count ? idle_fibers[--idle_count] : gpusim_new_fiber(run_threads);
    switch_to(fiber);
}

void gpusim_suspend(void)
{
    block.fiber_of[gpusim_thread] = active_fiber;
    run_next_thread();
}

void gpusim_sync_block(const char *file, int line)
{
    if (barrier.arrived++ == 0) {
        barrier.file = file;
        barrier.line = line;
    } else if (line != barrier.line || (file != barrier.file && strcmp(file, barrier.file) != 0)) {
        gpusim_kernel_fault(cudaErrorLaunchFailure, "divergent barrier: it waits at %s:%d, others at %s:%d",
                            file, line, barrier.file, barrier.line);
    }
    open_barrier_if_full();
    gpusim_suspend();
}

static void run_block(uint64_t index)
{
    blockIdx = gpusim_coordinates_of(index, gridDim);
    block.live_count = block.thread_count;
    block.ready_count = barrier.arrived = 0;
    gpusim_begin_warps(block.thread_count);
    gpusim_shared_begin_block();
    gpusim_drop_async_copies();
    wake_all_in_new_order();
    run_next_thread();
}

void gpusim_run_grid(const gpusim_launch *launch)
{
    gpusim_running = launch;
    gridDim = launch->grid;
    blockDim = launch->block;
    block.thread_count = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned thread = 0; thread < block.thread_count; thread++) {
        block.coordinates[thread] = gpusim_coordinates_of(thread, blockDim);
        block.fiber_of[thread] = NULL;
    }
    active_fiber = gpusim_host_fiber();
    gpusim_shared_begin_launch();
    gpusim_forget_allowed_spans();

    for (gpusim_block_order order = gpusim_order_blocks(launch); order.left > 0 && !gpusim_sticky_error();)
        run_block(gpusim_next_block(&order));
    if (gpusim_sticky_error()) {
        gpusim_discard_fibers();
        idle_count = 0;
    }
    gpusim_running = NULL;
}
