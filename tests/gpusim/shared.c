/* shared.c - find races in shared memory, whichever order the threads happen to run in.
 *
 * A clock ticks at every barrier and __syncwarp. Each two bytes keep a stamp of their last write and
 * last read: the time, and who. Two accesses race if one writes, the threads differ, and no tick that
 * both took part in lies between them. Bytes that the block has not written turn to poison when read.
 * Single bytes are not tracked, since two threads may own the halves of a pair. */
#include "shared.h"

#include "access.h"
#include "block.h"
#include "symbols.h"

#include <stdlib.h>

/* A stamp is a multiple of TICK, plus these flags, plus a thread. */
enum {
    THREAD_MASK = GPUSIM_MAX_THREADS - 1,
    SEVERAL_LANES = 1 << 10,
    SEVERAL_WARPS = 1 << 11,
    WHOLE_WARP = 1 << 12,
    IN_FLIGHT = 1 << 13,
    TICK = 1 << 14
};

enum { CELL_BYTES = 2, DYNAMIC_ALIGNMENT = 16, DYNAMIC_MARGIN = 64 * 1024 };

typedef struct cell {
    uint64_t write;
    uint64_t read;
} cell;

struct gpusim_shared_array {
    gpusim_shared_array *next;
    char *bytes;
    gpusim_span span;
    const char *name;
    int64_t last_launch;
    cell *cells;
};

/* Aligned as promised and no more, with margins that tell an overrun from a wild pointer. */
static _Alignas(2 * DYNAMIC_ALIGNMENT) char dynamic_storage[GPUSIM_MAX_SHARED_BYTES + 2 * DYNAMIC_MARGIN];
static cell dynamic_cells[GPUSIM_MAX_SHARED_BYTES / CELL_BYTES];
static gpusim_shared_array dynamic = {
    .bytes = dynamic_storage + DYNAMIC_MARGIN + DYNAMIC_ALIGNMENT, .name = "dynamic", .cells = dynamic_cells};

static gpusim_shared_array *static_arrays;
static int64_t launches;
static size_t bytes_in_use;

static uint64_t now;
static uint64_t block_started;
static uint64_t block_ordered;
static uint64_t warp_ordered[GPUSIM_MAX_THREADS / GPUSIM_WARP];

void *gpusim_dynamic_shared(void)
{
    return dynamic.bytes;
}

void gpusim_shared_begin_launch(void)
{
    launches++;
    bytes_in_use = gpusim_running->dynamic_shared_bytes;
    dynamic.span = (gpusim_span){(uintptr_t)dynamic.bytes, bytes_in_use};
}

void gpusim_shared_begin_block(void)
{
    block_started = now += TICK;
    gpusim_shared_order_block();
}

void gpusim_shared_order_block(void)
{
    block_ordered = now += TICK;
}

void gpusim_shared_order_warp(void)
{
    warp_ordered[gpusim_thread / GPUSIM_WARP] = now += TICK;
}

static gpusim_shared_array *find_static_array(const void *address)
{
    for (gpusim_shared_array *array = static_arrays; array; array = array->next)
        if (gpusim_span_holds(array->span, (uintptr_t)address, 1))
            return array;
    const gpusim_symbol *symbol = gpusim_find_symbol((uintptr_t)address);
    if (!symbol || !symbol->is_shared_array)
        return NULL;
    gpusim_shared_array *array = gpusim_zeroed(sizeof *array);
    *array = (gpusim_shared_array){
        .next = static_arrays,
        .bytes = (char *)address - ((uintptr_t)address - symbol->span.start),
        .span = symbol->span,
        .name = gpusim_short_name(symbol->mangled_name),
        .cells = gpusim_zeroed((symbol->span.bytes / CELL_BYTES + 1) * sizeof(cell)),
    };
    static_arrays = array;
    return array;
}

/* The launch sees only the arrays in the kernel's own body; those of device functions add up here. */
static void count_towards_limit(gpusim_shared_array *array)
{
    if (array == &dynamic || array->last_launch == launches)
        return;
    array->last_launch = launches;
    bytes_in_use += array->span.bytes;
    if (bytes_in_use > gpusim_running->shared_limit)
        gpusim_kernel_fault(cudaErrorLaunchFailure,
                            "it uses %zu bytes of shared memory, over its limit of %zu", bytes_in_use,
                            gpusim_running->shared_limit);
}

gpusim_shared_array *gpusim_find_shared(const void *address, size_t bytes, gpusim_span *span)
{
    bool near_dynamic = (uintptr_t)address - (uintptr_t)dynamic_storage < sizeof dynamic_storage;
    gpusim_shared_array *array = near_dynamic ? &dynamic : find_static_array(address);
    if (!array)
        return NULL;
    if (!gpusim_span_holds(array->span, (uintptr_t)address, bytes))
        gpusim_kernel_fault(
            cudaErrorIllegalAddress, "%zu bytes at offset %td are outside the %zu of shared memory '%s'",
            bytes, (ptrdiff_t)((uintptr_t)address - array->span.start), array->span.bytes, array->name);
    count_towards_limit(array);
    *span = array->span;
    return array;
}

static bool involves_other_warp(uint64_t stamp, unsigned thread)
{
    return (stamp & SEVERAL_WARPS) || (stamp & THREAD_MASK) / GPUSIM_WARP != thread / GPUSIM_WARP;
}

/* Whether nothing orders the stamped access before this thread's next one. */
static inline bool is_concurrent(uint64_t stamp, unsigned thread)
{
    if (stamp < block_ordered)
        return false;
    if (involves_other_warp(stamp, thread))
        return true;
    if (stamp < warp_ordered[thread / GPUSIM_WARP] || (stamp & WHOLE_WARP))
        return false;
    return (stamp & (THREAD_MASK | SEVERAL_LANES)) != thread;
}

static _Noreturn void fault_race(const gpusim_shared_array *array, size_t index, unsigned thread, bool writes,
                                 bool after_write)
{
    uint64_t stamp = after_write ? array->cells[index].write : array->cells[index].read;
    unsigned other = stamp & THREAD_MASK;
    char culprit[32] = "another thread";
    if (other != thread || (stamp & IN_FLIGHT))
        snprintf(culprit, sizeof culprit, "thread %u", other);
    gpusim_kernel_fault(cudaErrorLaunchFailure,
                        "race on shared memory '%s', offset %zu: thread %u %s what %s %s, with no %s between",
                        array->name, index * CELL_BYTES, thread, writes ? "writes" : "reads", culprit,
                        after_write ? "wrote" : "read", stamp & IN_FLIGHT ? "cp.async wait" : "barrier");
}

static void poison_cell(gpusim_shared_array *array, size_t index)
{
    size_t offset = index * CELL_BYTES;
    gpusim_write_pattern(array->bytes + offset, offset + 1 < array->span.bytes ? CELL_BYTES : 1,
                         GPUSIM_POISON);
}

static inline void read_cell(gpusim_shared_array *array, size_t index, unsigned thread, uint64_t flags)
{
    cell *own = &array->cells[index];
    if (own->write < block_started) {
        if (gpusim_options.trap_poison)
            gpusim_kernel_fault(cudaErrorLaunchFailure, "read of poison in shared memory '%s', offset %zu",
                                array->name, index * CELL_BYTES);
        poison_cell(array, index);
    } else if ((own->write & IN_FLIGHT) || is_concurrent(own->write, thread)) {
        fault_race(array, index, thread, false, true);
    }
    if (is_concurrent(own->read, thread))
        flags = involves_other_warp(own->read, thread) ? SEVERAL_WARPS : SEVERAL_LANES;
    own->read = now | flags | thread;
}

static inline void write_cell(gpusim_shared_array *array, size_t index, unsigned thread, uint64_t flags)
{
    cell *own = &array->cells[index];
    if (own->write >= block_started && ((own->write & IN_FLIGHT) || is_concurrent(own->write, thread)))
        fault_race(array, index, thread, true, true);
    if (is_concurrent(own->read, thread))
        fault_race(array, index, thread, true, false);
    own->write = now | flags | thread;
}

/* An access that splits a cell only gives it defined contents. */
static void touch_untracked(gpusim_shared_array *array, size_t offset, size_t bytes)
{
    for (size_t index = offset / CELL_BYTES; index * CELL_BYTES < offset + bytes; index++) {
        if (array->cells[index].write < block_started) {
            poison_cell(array, index);
            array->cells[index].write = block_started;
        }
    }
}

static inline void track(gpusim_shared_array *array, const void *address, size_t bytes, unsigned thread,
                         gpusim_shared_use use)
{
    size_t offset = (uintptr_t)address - array->span.start;
    if ((offset | bytes) % CELL_BYTES) {
        touch_untracked(array, offset, bytes);
        return;
    }
    for (size_t index = offset / CELL_BYTES; index < (offset + bytes) / CELL_BYTES; index++) {
        if (use == GPUSIM_READ || use == GPUSIM_WARP_READ)
            read_cell(array, index, thread, use == GPUSIM_WARP_READ ? WHOLE_WARP : 0);
        else if (use == GPUSIM_ASYNC_LAND)
            array->cells[index].write = now | thread;
        else
            write_cell(array, index, thread, use == GPUSIM_ASYNC_ISSUE ? IN_FLIGHT : 0);
    }
}

__attribute__((flatten)) void gpusim_shared_read(gpusim_shared_array *array, const void *address,
                                                 size_t bytes)
{
    track(array, address, bytes, gpusim_thread, GPUSIM_READ);
}

__attribute__((flatten)) void gpusim_shared_write(gpusim_shared_array *array, const void *address,
                                                  size_t bytes)
{
    track(array, address, bytes, gpusim_thread, GPUSIM_WRITE);
}

void gpusim_shared_access_as(unsigned lane, const void *address, size_t bytes, gpusim_shared_use use)
{
    gpusim_span span;
    gpusim_shared_array *array = gpusim_find_shared(address, bytes, &span);
    if (!array)
        gpusim_kernel_fault(cudaErrorIllegalAddress, "lane %u's address %p is not in shared memory", lane,
                            address);
    track(array, address, bytes, gpusim_thread / GPUSIM_WARP * GPUSIM_WARP + lane, use);
}
