/* allocation.h - device and pinned memory. */
#ifndef GPUSIM_ALLOCATION_H
#define GPUSIM_ALLOCATION_H

#include "control.h"

/* A span of addresses. The subtraction wraps, so one comparison tests its lower end too. */
typedef struct gpusim_span {
    uintptr_t start;
    size_t bytes;
} gpusim_span;

static inline bool gpusim_span_holds(gpusim_span span, uintptr_t address, size_t bytes)
{
    return address - span.start < span.bytes && bytes <= span.bytes - (address - span.start);
}

/* The spans must overlap. */
static inline gpusim_span gpusim_intersect(gpusim_span a, gpusim_span b)
{
    uintptr_t start = a.start > b.start ? a.start : b.start;
    uintptr_t end = a.start + a.bytes < b.start + b.bytes ? a.start + a.bytes : b.start + b.bytes;
    gpusim_span both = {start, end - start};
    return both;
}

typedef struct gpusim_allocation {
    struct gpusim_allocation *next;
    gpusim_span span;
    bool pinned;
    int card;              /* that was current when it was made */
    int64_t queued_reads;  /* pinned: copies from it that have not run */
    int64_t device_writes; /* pinned: copies into it that have run */
    char *mapping;
    size_t mapping_bytes;
    struct gpusim_chunk *chunks;
} gpusim_allocation;

/* The allocation that holds this byte, or NULL. */
gpusim_allocation *gpusim_find_allocation(const void *address);

/* Give these bytes of a device allocation their contents, which must precede any use of them.
 * Returns a span around them that is then ready too. */
gpusim_span gpusim_materialise(gpusim_allocation *allocation, const void *address, size_t bytes);

/* Repeat a word, aligned to addresses, over device bytes without making untouched pages resident. */
void gpusim_fill(gpusim_allocation *allocation, void *address, size_t bytes, uint32_t word);
/* Repeat a word as gpusim_fill does, over memory that is already ready for use. */
void gpusim_write_pattern(void *address, size_t bytes, uint32_t word);

/* Device memory is accessible only while queued work runs. */
void gpusim_expose_device_memory(bool exposed);

/* On the current card. */
size_t gpusim_free_memory(void);
int64_t gpusim_live_allocations(void);
void gpusim_reset_allocations(void);

#endif
