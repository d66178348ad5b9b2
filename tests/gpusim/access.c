/* access.c - hold device accesses to allocations and to the ranges declared for them. */
#include "access.h"

#include "card.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct guarded_range {
    gpusim_span span;
    bool writable;
    bool was_read;
    bool was_written;
} guarded_range;

struct gpusim_guard {
    int count;
    guarded_range ranges[];
};

static gpusim_guard *declared;

static size_t guard_bytes(int count)
{
    return sizeof(gpusim_guard) + (size_t)count * sizeof(guarded_range);
}

void gpusim_declare_access(const gpusim_range *ranges, int count)
{
    GPUSIM_LOCK();
    free(declared);
    declared = NULL;
    if (count <= 0)
        return;
    declared = gpusim_zeroed(guard_bytes(count));
    declared->count = count;
    for (int i = 0; i < count; i++) {
        declared->ranges[i].span = (gpusim_span){(uintptr_t)ranges[i].pointer, ranges[i].bytes};
        declared->ranges[i].writable = ranges[i].writable;
    }
}

gpusim_guard *gpusim_copy_declared_guard(void)
{
    if (!declared)
        return NULL;
    size_t bytes = guard_bytes(declared->count);
    return memcpy(gpusim_zeroed(bytes), declared, bytes);
}

bool gpusim_guard_range(const gpusim_guard *guard, int index, gpusim_range *out)
{
    if (!guard || index >= guard->count)
        return false;
    const guarded_range *range = &guard->ranges[index];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the span was made from this pointer */
    *out = (gpusim_range){(const void *)range->span.start, range->span.bytes, range->writable};
    return true;
}

/* An input that is declared twice, as self-attention's ranges are, counts twice. */
static bool was_read(const gpusim_guard *guard, const guarded_range *range)
{
    for (const guarded_range *other = guard->ranges; !range->writable && other < range; other++)
        if (other->was_read && other->span.start == range->span.start &&
            other->span.bytes == range->span.bytes)
            return true;
    return range->was_read;
}

void gpusim_count_touched(gpusim_guard *guard)
{
    for (int i = guard ? guard->count - 1 : -1; i >= 0; i--) {
        guarded_range *range = &guard->ranges[i];
        gpusim_tally.bytes_read += was_read(guard, range) ? (int64_t)range->span.bytes : 0;
        gpusim_tally.bytes_written += range->was_written ? (int64_t)range->span.bytes : 0;
        range->was_read = range->was_written = false;
    }
}

static size_t distance(gpusim_span span, uintptr_t address)
{
    if (address < span.start)
        return span.start - address;
    return address - span.start < span.bytes ? 0 : address - span.start - span.bytes + 1;
}

static const char *describe_miss(const gpusim_guard *guard, uintptr_t address, size_t bytes)
{
    static char text[160];
    int nearest = 0;
    for (int i = 1; i < guard->count; i++)
        if (distance(guard->ranges[i].span, address) < distance(guard->ranges[nearest].span, address))
            nearest = i;
    gpusim_span span = guard->ranges[nearest].span;
    snprintf(text, sizeof text, "%s (offset %td from range %d, of %zu bytes)",
             gpusim_span_holds(span, address, bytes) ? "declared read-only" : "outside the declared ranges",
             (ptrdiff_t)(address - span.start), nearest, span.bytes);
    return text;
}

const char *gpusim_check_access(gpusim_guard *guard, const void *address, size_t bytes, bool write,
                                gpusim_span *allowed)
{
    const gpusim_allocation *allocation = gpusim_find_allocation(address);
    if (!allocation)
        return "outside every device allocation: out of bounds, freed, or pageable host memory";
    if (allocation->pinned)
        return "pinned host memory, which only copies may touch";
    if (allocation->card != gpusim_current_card)
        return "another card's memory";
    if (!gpusim_span_holds(allocation->span, (uintptr_t)address, bytes))
        return "runs past the end of its allocation";
    *allowed = allocation->span;
    if (!guard)
        return NULL;
    for (int i = 0; i < guard->count; i++) {
        guarded_range *range = &guard->ranges[i];
        if (gpusim_span_holds(range->span, (uintptr_t)address, bytes) && (range->writable || !write)) {
            *(write ? &range->was_written : &range->was_read) = true;
            *allowed = range->span;
            return NULL;
        }
    }
    return describe_miss(guard, (uintptr_t)address, bytes);
}

bool gpusim_claim(gpusim_guard *guard, const char *what, const void *address, size_t bytes, bool write)
{
    gpusim_span allowed;
    const char *broken = gpusim_check_access(guard, address, bytes, write, &allowed);
    if (broken) {
        gpusim_fatal(cudaErrorIllegalAddress, "%s: %s of %zu bytes at %p: %s", what, write ? "write" : "read",
                     bytes, address, broken);
        return false;
    }
    gpusim_materialise(gpusim_find_allocation(address), address, bytes);
    return true;
}

bool gpusim_holds_poison(const void *address, size_t bytes)
{
    /* Whole words where there are any: the low half of a valid float can equal half the pattern. */
    size_t step = bytes % 4 == 0 ? 4 : 2;
    const uint32_t poison = GPUSIM_POISON;
    for (size_t at = 0; at + step <= bytes; at += step)
        if (memcmp((const char *)address + at, &poison, step) == 0)
            return true;
    return false;
}
