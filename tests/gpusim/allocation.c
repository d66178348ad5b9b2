/* allocation.c - map device and pinned memory, and keep the host out of the former.
 *
 * Device memory is inaccessible except while queued work runs, so a host access ends in SIGSEGV.
 * Each chunk of it only remembers the word that fills it until something needs its bytes: tens of
 * GiB can be allocated, poisoned and cleared at no cost. */
#include "allocation.h"

#include "capture.h"
#include "card.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 1 << 18,
    GAP_BYTES = 1 << 20, /* on both sides, so that an overrun does not reach another allocation */
    ALIGNMENT = 256      /* what CUDA promises, and deliberately no more */
};

typedef struct gpusim_chunk {
    uint32_t pending_word;
    bool materialised;
} chunk;

static gpusim_allocation *allocations;
static struct sigaction earlier_handler;

gpusim_allocation *gpusim_find_allocation(const void *address)
{
    gpusim_allocation *allocation = allocations;
    while (allocation && !gpusim_span_holds(allocation->span, (uintptr_t)address, 1))
        allocation = allocation->next;
    return allocation;
}

static char *first_byte(const gpusim_allocation *allocation)
{
    return allocation->mapping + GAP_BYTES + ALIGNMENT;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

void gpusim_write_pattern(void *address, size_t bytes, uint32_t word)
{
    enum { SEED_BYTES = 16 };
    unsigned char *out = address;
    size_t done = smaller(bytes, SEED_BYTES);
    for (size_t i = 0; i < done; i++)
        out[i] = (unsigned char)(word >> (8 * ((uintptr_t)(out + i) % sizeof word)));
    for (; done < bytes; done *= 2)
        memcpy(out + done, out, smaller(done, bytes - done));
}

static size_t chunk_bytes(const gpusim_allocation *allocation, size_t index)
{
    return smaller(CHUNK_BYTES, allocation->span.bytes - index * CHUNK_BYTES);
}

gpusim_span gpusim_materialise(gpusim_allocation *allocation, const void *address, size_t bytes)
{
    size_t offset = (uintptr_t)address - allocation->span.start;
    size_t index = offset / CHUNK_BYTES;
    gpusim_span ready = {allocation->span.start + index * CHUNK_BYTES, 0};
    for (; index * CHUNK_BYTES < offset + bytes; index++) {
        chunk *part = &allocation->chunks[index];
        if (!part->materialised)
            gpusim_write_pattern(first_byte(allocation) + index * CHUNK_BYTES, chunk_bytes(allocation, index),
                                 part->pending_word);
        part->materialised = true;
        ready.bytes += chunk_bytes(allocation, index);
    }
    return ready;
}

void gpusim_fill(gpusim_allocation *allocation, void *address, size_t bytes, uint32_t word)
{
    size_t offset = (uintptr_t)address - allocation->span.start;
    for (size_t end = offset + bytes; offset < end;) {
        size_t index = offset / CHUNK_BYTES;
        size_t length = smaller(end, (index + 1) * CHUNK_BYTES) - offset;
        chunk *part = &allocation->chunks[index];
        if (!part->materialised && length == chunk_bytes(allocation, index)) {
            part->pending_word = word;
        } else {
            gpusim_materialise(allocation, first_byte(allocation) + offset, length);
            gpusim_write_pattern(first_byte(allocation) + offset, length, word);
        }
        offset += length;
    }
}

void gpusim_expose_device_memory(bool exposed)
{
    for (const gpusim_allocation *each = allocations; each; each = each->next) {
        int protection = exposed ? PROT_READ | PROT_WRITE : PROT_NONE;
        if (!each->pinned && mprotect(each->mapping, each->mapping_bytes, protection) != 0)
            gpusim_fatal(cudaErrorUnknown, "the host cannot map %zu bytes of device memory",
                         each->span.bytes);
    }
}

/* Explain the crash, then let the access repeat under whichever handler was there before. */
static void explain_host_access(int signal_number, siginfo_t *info, void *context)
{
    static const char message[] = "gpusim: host code touched device memory\n";
    (void)context;
    sigaction(signal_number, &earlier_handler, NULL);
    if (gpusim_find_allocation(info->si_addr) && write(STDERR_FILENO, message, sizeof message - 1) < 0)
        return;
    if (info->si_code <= 0) /* sent by a process, so it will not repeat */
        raise(signal_number);
}

static void watch_for_host_access(void)
{
    static bool watching;
    struct sigaction action = {.sa_sigaction = explain_host_access, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (!watching)
        watching = sigaction(SIGSEGV, &action, &earlier_handler) == 0;
}

size_t gpusim_free_memory(void)
{
    size_t left = gpusim_total_memory();
    for (const gpusim_allocation *each = allocations; each; each = each->next)
        if (!each->pinned && each->card == gpusim_current_card)
            left -= smaller(left, each->span.bytes);
    return left;
}

static cudaError_t allocate(void **result, size_t bytes, bool pinned)
{
    GPUSIM_TRY(gpusim_forbid_in_capture());
    if (!result)
        return gpusim_refuse(cudaErrorInvalidValue, "the result pointer is NULL");
    *result = NULL;
    if (bytes == 0)
        return cudaSuccess;
    size_t room = pinned ? SIZE_MAX / 2 : gpusim_free_memory();
    if (bytes > room)
        return gpusim_refuse(cudaErrorMemoryAllocation, "%zu bytes wanted, %zu free", bytes, room);
    size_t mapping_bytes = bytes + 2 * (size_t)GAP_BYTES;
    char *mapping = mmap(NULL, mapping_bytes, pinned ? PROT_READ | PROT_WRITE : PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | (pinned ? 0 : MAP_NORESERVE), -1, 0);
    if (mapping == MAP_FAILED)
        return gpusim_refuse(cudaErrorMemoryAllocation, "the host cannot map %zu bytes", bytes);

    gpusim_allocation *made = gpusim_zeroed(sizeof *made);
    *made = (gpusim_allocation){.next = allocations,
                                .pinned = pinned,
                                .card = gpusim_current_card,
                                .mapping = mapping,
                                .mapping_bytes = mapping_bytes};
    *result = first_byte(made);
    made->span = (gpusim_span){(uintptr_t)*result, bytes};
    allocations = made;
    if (pinned) {
        gpusim_write_pattern(*result, bytes, GPUSIM_POISON);
        gpusim_tally.pinned_allocations++;
    } else {
        made->chunks = gpusim_zeroed((bytes / CHUNK_BYTES + 1) * sizeof(chunk));
        gpusim_fill(made, *result, bytes, GPUSIM_POISON);
        watch_for_host_access();
        gpusim_tally.device_allocations++;
    }
    return cudaSuccess;
}

static void unmap(gpusim_allocation **link)
{
    gpusim_allocation *removed = *link;
    *link = removed->next;
    munmap(removed->mapping, removed->mapping_bytes);
    free(removed->chunks);
    free(removed);
}

static cudaError_t release(void *pointer, bool pinned)
{
    GPUSIM_TRY(gpusim_forbid_in_capture());
    if (!pointer)
        return cudaSuccess;
    gpusim_allocation **link = &allocations;
    while (*link && (*link)->span.start != (uintptr_t)pointer)
        link = &(*link)->next;
    if (!*link || (*link)->pinned != pinned)
        return gpusim_refuse(cudaErrorInvalidValue, "%p is not the start of a live %s allocation", pointer,
                             pinned ? "pinned" : "device");
    GPUSIM_TRY(gpusim_finish_all());
    unmap(link);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    GPUSIM_ENTER();
    return allocate(devPtr, size, false);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    GPUSIM_ENTER();
    return allocate(ptr, size, true);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags)
{
    GPUSIM_ENTER();
    if (flags & ~(unsigned)(cudaHostAllocPortable | cudaHostAllocWriteCombined))
        return gpusim_refuse(cudaErrorNotSupported, "flags %#x are not modelled", flags);
    return allocate(pHost, size, true);
}

cudaError_t cudaFree(void *devPtr)
{
    GPUSIM_ENTER();
    return release(devPtr, false);
}

cudaError_t cudaFreeHost(void *ptr)
{
    GPUSIM_ENTER();
    return release(ptr, true);
}

int64_t gpusim_live_allocations(void)
{
    int64_t count = 0;
    for (const gpusim_allocation *each = allocations; each; each = each->next)
        count++;
    return count;
}

void gpusim_reset_allocations(void)
{
    while (allocations)
        unmap(&allocations);
}
