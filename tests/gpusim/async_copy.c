/* async_copy.c - cp.async: a copy completes only at the wait that must cover it.
 *
 * Until then any access to its destination is a fault, and so is a change to its source. */
#include "async_copy.h"

#include "block.h"
#include "hooks.h"
#include "shared.h"

#include <string.h>

enum { MAX_BYTES = 16 };

typedef struct pending_copy {
    void *shared;
    const void *global;
    size_t bytes;
    size_t source_bytes;
    int64_t group;
    unsigned char data[MAX_BYTES];
} pending_copy;

typedef struct copy_queue {
    pending_copy *copies; /* oldest first */
    size_t count;
    size_t capacity;
    int64_t committed_groups;
} copy_queue;

static copy_queue queues[GPUSIM_MAX_THREADS];
static size_t copies_in_flight;

void gpusim_drop_async_copies(void)
{
    for (int thread = 0; copies_in_flight > 0; thread++) {
        copies_in_flight -= queues[thread].count;
        queues[thread].count = 0;
    }
}

void gpusim_cp_async(void *shared, const void *global, int bytes, int source_bytes)
{
    if ((bytes != 4 && bytes != 8 && bytes != MAX_BYTES) || source_bytes < 0 || source_bytes > bytes)
        gpusim_kernel_fault(cudaErrorIllegalInstruction, "cp.async cannot copy %d bytes from a source of %d",
                            bytes, source_bytes);
    if (((uintptr_t)shared | (uintptr_t)global) % (unsigned)bytes)
        gpusim_kernel_fault(cudaErrorMisalignedAddress, "cp.async: %p and %p must both be %d-byte aligned",
                            shared, global, bytes);
    /* Even for an empty source: that the hardware then ignores the pointer is unconfirmed. */
    if (!gpusim_find_allocation(global))
        gpusim_kernel_fault(cudaErrorIllegalAddress, "cp.async: the source %p is not in global memory",
                            global);
    gpusim_read_range(global, (size_t)source_bytes);
    gpusim_shared_access_as(gpusim_thread % GPUSIM_WARP, shared, (size_t)bytes, GPUSIM_ASYNC_ISSUE);

    copy_queue *queue = &queues[gpusim_thread];
    if (queue->count == queue->capacity) {
        queue->capacity = 2 * queue->capacity + 8;
        queue->copies = gpusim_resize(queue->copies, queue->capacity * sizeof(pending_copy));
    }
    pending_copy *copy = &queue->copies[queue->count++];
    *copy = (pending_copy){shared, global, (size_t)bytes, (size_t)source_bytes, queue->committed_groups, {0}};
    memcpy(copy->data, global, copy->source_bytes);
    copies_in_flight++;
}

void gpusim_cp_async_commit(void)
{
    queues[gpusim_thread].committed_groups++;
}

void gpusim_cp_async_wait(int pending)
{
    if (pending < 0)
        gpusim_kernel_fault(cudaErrorIllegalInstruction, "cp.async cannot leave %d groups pending", pending);
    copy_queue *queue = &queues[gpusim_thread];
    size_t completed = 0;
    for (; completed < queue->count && queue->copies[completed].group < queue->committed_groups - pending;
         completed++) {
        const pending_copy *copy = &queue->copies[completed];
        if (memcmp(copy->data, copy->global, copy->source_bytes) != 0)
            gpusim_kernel_fault(cudaErrorLaunchFailure, "cp.async: the source %p changed before the wait",
                                copy->global);
        gpusim_shared_access_as(gpusim_thread % GPUSIM_WARP, copy->shared, copy->bytes, GPUSIM_ASYNC_LAND);
        memcpy(copy->shared, copy->data, copy->bytes);
    }
    if (completed == 0)
        return;
    queue->count -= completed;
    copies_in_flight -= completed;
    memmove(queue->copies, queue->copies + completed, queue->count * sizeof(pending_copy));
}
