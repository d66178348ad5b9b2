/* hooks.c - check every load and store of a kernel.
 *
 * Each call site remembers the span that it was last allowed, so nearly every check is one
 * comparison. Launchers are instrumented too, and are let through. */
#include "hooks.h"

#include "block.h"
#include "fiber.h"
#include "shared.h"

#include <stdlib.h>
#include <string.h>

enum { SITES = 2048, CODE_BYTES_PER_SITE = 8 };

typedef struct site {
    gpusim_span allowed;
    gpusim_shared_array *shared;
} site;

static site sites[2][SITES]; /* reads, then writes */

void gpusim_forget_allowed_spans(void)
{
    memset(sites, 0, sizeof sites);
}

/* Returns the span that the site may remember. */
static gpusim_span check_global(const void *address, size_t bytes, bool write)
{
    gpusim_span allowed;
    const char *broken = gpusim_check_access(gpusim_running->work.guard, address, bytes, write, &allowed);
    if (broken)
        gpusim_kernel_fault(cudaErrorIllegalAddress, "%s of %zu bytes at %p: %s", write ? "write" : "read",
                            bytes, address, broken);
    gpusim_span ready = gpusim_materialise(gpusim_find_allocation(address), address, bytes);
    if (write || !gpusim_options.trap_poison)
        return gpusim_intersect(allowed, ready);
    if (gpusim_holds_poison(address, bytes))
        gpusim_kernel_fault(cudaErrorLaunchFailure, "read of poison at %p, offset %zu of its range", address,
                            (size_t)((uintptr_t)address - allowed.start));
    return (gpusim_span){0};
}

static void track_shared(gpusim_shared_array *array, const void *address, size_t bytes, bool write)
{
    if (write)
        gpusim_shared_write(array, address, bytes);
    else
        gpusim_shared_read(array, address, bytes);
}

static __attribute__((noinline)) void check_afresh(site *caller, const void *address, size_t bytes,
                                                   bool write)
{
    if (!gpusim_running || bytes == 0)
        return;
    site found = {gpusim_fiber_stacks(), NULL};
    if (!gpusim_span_holds(found.allowed, (uintptr_t)address, bytes)) {
        if (!gpusim_find_allocation(address))
            found.shared = gpusim_find_shared(address, bytes, &found.allowed);
        if (found.shared)
            track_shared(found.shared, address, bytes, write);
        else
            found.allowed = check_global(address, bytes, write);
    }
    *caller = found;
}

/* The hot path of every kernel, and so kept out of a sanitizer build's own checks. */
#define UNSANITIZED __attribute__((no_sanitize("address", "undefined")))

static inline __attribute__((always_inline)) UNSANITIZED void check(const void *address, size_t bytes,
                                                                    bool write)
{
    site *caller = &sites[write][(uintptr_t)__builtin_return_address(0) / CODE_BYTES_PER_SITE % SITES];
    size_t offset = (uintptr_t)address - caller->allowed.start;
    if (offset >= caller->allowed.bytes || bytes > caller->allowed.bytes - offset)
        check_afresh(caller, address, bytes, write);
    else if (caller->shared)
        track_shared(caller->shared, address, bytes, write);
}

#define DEFINE_HOOKS(bytes)                                   \
    UNSANITIZED void gpusim_read##bytes(const void *address)  \
    {                                                         \
        check(address, bytes, false);                         \
    }                                                         \
    UNSANITIZED void gpusim_write##bytes(const void *address) \
    {                                                         \
        check(address, bytes, true);                          \
    }
GPUSIM_ACCESS_SIZES(DEFINE_HOOKS)

UNSANITIZED void gpusim_read_range(const void *address, size_t bytes)
{
    check(address, bytes, false);
}

UNSANITIZED void gpusim_write_range(const void *address, size_t bytes)
{
    check(address, bytes, true);
}

static void require_kernel(const gpusim_report_site *where, const char *what)
{
    if (gpusim_running)
        return;
    fprintf(stderr, "gpusim: %s:%u: %s in host code\n", where->file, where->line, what);
    abort();
}

void gpusim_bad_pointer(const gpusim_report_site *where, uintptr_t address)
{
    require_kernel(where, "a bad pointer");
    size_t alignment = (size_t)1 << where->log2_alignment;
    if (address % alignment)
        gpusim_kernel_fault(cudaErrorMisalignedAddress, "%s:%u: address %#zx is not %zu-byte aligned",
                            where->file, where->line, (size_t)address, alignment);
    gpusim_kernel_fault(cudaErrorIllegalAddress, "%s:%u: address %#zx is outside any object of its type",
                        where->file, where->line, (size_t)address);
}

void gpusim_bad_index(const gpusim_report_site *where, uintptr_t index)
{
    require_kernel(where, "an index outside its array");
    gpusim_kernel_fault(cudaErrorIllegalAddress, "%s:%u: index %d is outside its array", where->file,
                        where->line, (int)index);
}
