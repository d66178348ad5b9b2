/* block.c - set a block up, and step its warps through the code. */
#include "sass/block.h"

#include "gpusim/grid.h"
#include "sass/recorder.h"
#include "sass/warp.h"

#include <fenv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Constant bank 0 before the arguments: blockDim, gridDim, and what the driver adds. */
enum { DIMENSIONS_BYTES = 24, STACK_TOP_AT = 0x28, SM_89_DESCRIPTOR_AT = 0x118, SM_90_DESCRIPTOR_AT = 0x208 };
enum { DYNAMIC_SHARED_ALIGNMENT = 16 };
/* Far more than any block issues, unless it never ends. */
static const int64_t most_issued = INT64_C(1) << 32;

void sass_fault(const sass_warp *warp, uint32_t lane, cudaError_t code, const char *format, ...)
{
    sass_block *block = warp->block;
    char rule[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rule, sizeof rule, format, arguments);
    va_end(arguments);
    snprintf(block->fault, sizeof block->fault, "block (%u,%u,%u), thread %u, at %#x `%s`: %s",
             block->index.x, block->index.y, block->index.z, (unsigned)warp->index * SASS_LANES + lane,
             (unsigned)block->current * SASS_INSTRUCTION_BYTES,
             sass_instruction_text(&block->launch.kernel->instructions[block->current]).text, rule);
    block->fault_code = code;
    longjmp(block->on_fault, 1);
}

static size_t constant_bytes(const sass_kernel *kernel)
{
    return ((size_t)kernel->parameter_offset + (size_t)kernel->parameter_bytes + 7) / 8 * 8;
}

const unsigned char *sass_constant(const sass_warp *warp, uint32_t lane, int64_t offset, int bytes)
{
    const sass_kernel *kernel = warp->block->launch.kernel;
    const gpusim_span known[] = {
        {(uintptr_t)kernel->parameter_offset, constant_bytes(kernel) - (size_t)kernel->parameter_offset},
        {0, DIMENSIONS_BYTES},
        {STACK_TOP_AT, 4},
        {kernel->architecture >= 90 ? SM_90_DESCRIPTOR_AT : SM_89_DESCRIPTOR_AT, 8}};
    for (size_t i = 0; i < GPUSIM_COUNT(known); i++)
        if (gpusim_span_holds(known[i], (uintptr_t)offset, (size_t)bytes))
            return warp->block->constants + offset;
    sass_fault(warp, lane, cudaErrorIllegalAddress,
               "the constant at %#llx is outside the argument, and is not modelled", (long long)offset);
}

static unsigned char *create_constants(const sass_launch *launch)
{
    const sass_kernel *kernel = launch->kernel;
    const uint3 dimensions[] = {launch->block, launch->grid};
    unsigned char *constants = gpusim_zeroed(constant_bytes(kernel));
    memcpy(constants, dimensions, DIMENSIONS_BYTES);
    memcpy(constants + STACK_TOP_AT, &kernel->stack_bytes, 4);
    memcpy(constants + kernel->parameter_offset, launch->argument, (size_t)kernel->parameter_bytes);
    return constants;
}

static unsigned thread_count(const sass_launch *launch)
{
    return launch->block.x * launch->block.y * launch->block.z;
}

sass_block *sass_create_block(const sass_launch *launch)
{
    const sass_kernel *kernel = launch->kernel;
    size_t shared_end = (size_t)kernel->shared_bytes;
    if (launch->dynamic_shared_bytes > 0)
        shared_end += -shared_end % DYNAMIC_SHARED_ALIGNMENT + launch->dynamic_shared_bytes;
    size_t reserved = (size_t)sass_reserved_shared_bytes(kernel);

    sass_block *block = gpusim_zeroed(sizeof *block);
    block->launch = *launch;
    block->warp_count = (int)((thread_count(launch) + SASS_LANES - 1) / SASS_LANES);
    block->warps = gpusim_zeroed((size_t)block->warp_count * sizeof(sass_warp));
    block->shared = gpusim_zeroed(shared_end);
    block->own_shared = (gpusim_span){reserved, shared_end - reserved};
    block->constants = create_constants(launch);
    block->unchecked = gpusim_zeroed((size_t)kernel->instruction_count * sizeof(gpusim_span));
    for (int i = 0; i < block->warp_count; i++) {
        block->warps[i].block = block;
        block->warps[i].index = i;
        block->warps[i].local_memory = gpusim_zeroed((size_t)kernel->stack_bytes * SASS_LANES);
    }
    return block;
}

void sass_destroy_block(sass_block *block)
{
    for (int i = 0; i < block->warp_count; i++) {
        free(block->warps[i].copies);
        free(block->warps[i].local_memory);
    }
    free(block->warps);
    free(block->shared);
    free(block->constants);
    free(block->unchecked);
    free(block);
}

static void start_warp(sass_warp *warp)
{
    const sass_launch *launch = &warp->block->launch;
    unsigned threads = thread_count(launch) - (unsigned)warp->index * SASS_LANES;
    for (int i = 0; i < launch->kernel->registers; i++)
        warp->registers[i] = sass_broadcast(GPUSIM_POISON);
    for (int i = SASS_FIRST_UNIFORM_REGISTER; i < SASS_REGISTERS; i++)
        warp->registers[i] = sass_broadcast(GPUSIM_POISON);
    gpusim_write_pattern(warp->local_memory, (size_t)launch->kernel->stack_bytes * SASS_LANES, GPUSIM_POISON);
    memset(warp->predicates, 0, sizeof warp->predicates);
    warp->predicates[SASS_PT] = SASS_ALL_LANES;
    warp->alive = threads >= SASS_LANES ? SASS_ALL_LANES : (1U << threads) - 1;
    warp->path = (sass_path){.lanes = warp->alive};
    warp->parked_count = warp->copy_count = 0;
}

/* The host's rounding mode stands in for the instruction's .RM, .RP or .RZ. */
static void execute_rounding(sass_warp *warp, const sass_instruction *in)
{
    int directed = SASS_HAS(in, RM) ? FE_DOWNWARD : FE_UPWARD;
    fesetround(SASS_HAS(in, RZ) ? FE_TOWARDZERO : directed);
    in->form->execute(warp, in);
    fesetround(FE_TONEAREST);
}

static const sass_instruction *fetch(sass_warp *warp)
{
    sass_block *block = warp->block;
    sass_kernel *kernel = block->launch.kernel;
    if (warp->path.next < 0 || warp->path.next >= kernel->instruction_count)
        sass_fault(warp, 0, cudaErrorInvalidPc, "the next instruction is outside the kernel");
    block->current = warp->path.next++;
    sass_instruction *in = &kernel->instructions[block->current];
    sass_text problem;
    if (!in->form && !sass_decode(in, &problem))
        sass_fault(warp, 0, cudaErrorIllegalInstruction, "%s; tests/sass/README.md says how to add it",
                   problem.text);
    if (++block->issued > most_issued)
        sass_fault(warp, 0, cudaErrorLaunchTimeout, "the block does not end");
    return in;
}

/* Until all of its lanes have exited or wait at the block's barrier. */
static void run_warp(sass_warp *warp)
{
    struct sass_recorder *recorder = warp->block->launch.recorder;
    while (warp->path.lanes) {
        const sass_instruction *in = fetch(warp);
        warp->executing = warp->path.lanes & sass_read_predicate(warp, &in->guard);
        if (recorder)
            sass_record_issue(recorder, warp, in);
        if (!warp->executing)
            continue;
        if (SASS_HAS(in, RM) || SASS_HAS(in, RP) || SASS_HAS(in, RZ))
            execute_rounding(warp, in);
        else
            in->form->execute(warp, in);
    }
    if (recorder && warp->alive)
        sass_record_barrier(recorder);
}

static void run_warps(sass_block *block, uint64_t seed)
{
    unsigned count = (unsigned)block->warp_count;
    for (bool any_alive = true; any_alive; seed = seed * 6364136223846793005U + 1) {
        unsigned first = (unsigned)(seed >> 33) % count;
        unsigned step = seed >> 32 & 1 ? count - 1 : 1;
        any_alive = false;
        for (unsigned i = 0; i < count; i++) {
            sass_warp *warp = &block->warps[(first + i * step) % count];
            run_warp(warp);
            any_alive |= warp->alive != 0;
        }
        for (unsigned i = 0; i < count; i++)
            sass_leave_barrier(&block->warps[i]);
    }
}

cudaError_t sass_run_block(sass_block *block, uint64_t number, uint64_t seed)
{
    block->index = gpusim_coordinates_of(number, block->launch.grid);
    block->issued = 0;
    gpusim_write_pattern(block->shared + block->own_shared.start, block->own_shared.bytes, GPUSIM_POISON);
    for (int i = 0; i < block->warp_count; i++)
        start_warp(&block->warps[i]);
    if (setjmp(block->on_fault)) {
        fesetround(FE_TONEAREST);
        return block->fault_code;
    }
    run_warps(block, seed);
    return cudaSuccess;
}
