/* copy.c - copies, memsets and poison, in stream order.
 *
 * A pageable source is read at the call but written to the device late. A pinned one is read only when the
 * copy runs, and must not change until then: it is hashed at both moments. A pinned destination holds poison
 * until the copy has run, so that reading it too early shows. */
#include "capture.h"
#include "race.h"

#include <stdlib.h>
#include <string.h>

typedef enum place { PAGEABLE, PINNED, DEVICE } place;

typedef struct copy_work {
    gpusim_work work;
    void *to;
    const void *from;
    size_t bytes;
    place to_place;
    place from_place;
    unsigned char staged[]; /* a pageable source's bytes */
} copy_work;

typedef struct watch_work {
    gpusim_work work;
    const void *address;
    size_t bytes;
    uint64_t hash;
    int64_t device_writes;
} watch_work;

typedef struct fill_work {
    gpusim_work work;
    void *address;
    size_t bytes;
    uint32_t word;
} fill_work;

static uint64_t hash_bytes(const void *address, size_t bytes)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t word = 0;
        if (bytes - at >= sizeof word)
            memcpy(&word, (const char *)address + at, sizeof word);
        else
            memcpy(&word, (const char *)address + at, bytes - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

/* NULL if the memory has been freed, as it can have been by the time a graph is replayed. */
static gpusim_allocation *find_pinned(const void *address, size_t bytes)
{
    gpusim_allocation *found = gpusim_find_allocation(address);
    return found && found->pinned && gpusim_span_holds(found->span, (uintptr_t)address, bytes) ? found : NULL;
}

static void run_watch(gpusim_work *work)
{
    const watch_work *watch = (watch_work *)work;
    gpusim_allocation *pinned = find_pinned(watch->address, watch->bytes);
    pinned->queued_reads--;
    /* If a copy has written to this allocation meanwhile, a change need not be the host's. */
    if (pinned->device_writes == watch->device_writes &&
        hash_bytes(watch->address, watch->bytes) != watch->hash)
        gpusim_fatal(cudaErrorLaunchFailure,
                     "copy of %zu bytes from %p: the pinned buffer was reused before its queued copy ran",
                     watch->bytes, watch->address);
}

static void announce_copy(gpusim_work *work, gpusim_stream *stream)
{
    static const gpusim_work_type watch_type = {.node_type = GPUSIM_HIDDEN_NODE, .run = run_watch};
    const copy_work *copy = (copy_work *)work;
    gpusim_tally.copies_to_device += copy->from_place != DEVICE;
    gpusim_tally.copies_to_host += copy->to_place != DEVICE;
    gpusim_tally.copies_on_device += copy->from_place == copy->to_place;
    gpusim_tally.overlapped_copies += copy->from_place != DEVICE && gpusim_may_overlap_a_graph(stream);

    const gpusim_allocation *destination = find_pinned(copy->to, copy->bytes);
    if (destination && destination->queued_reads == 0)
        gpusim_write_pattern(copy->to, copy->bytes, GPUSIM_POISON);

    gpusim_allocation *source = find_pinned(copy->from, copy->bytes);
    if (!source)
        return;
    watch_work *watch = gpusim_new_work(&watch_type, sizeof *watch);
    *watch = (watch_work){watch->work, copy->from, copy->bytes, hash_bytes(copy->from, copy->bytes),
                          source->device_writes};
    source->queued_reads++;
    gpusim_submit(stream, &watch->work);
}

static bool claim_end(place where, const void *address, size_t bytes, bool write)
{
    if (where != PINNED)
        return where == PAGEABLE || gpusim_claim(NULL, "copy", address, bytes, write);
    gpusim_allocation *pinned = find_pinned(address, bytes);
    if (pinned)
        pinned->device_writes += write;
    else
        gpusim_fatal(cudaErrorIllegalAddress, "copy: the pinned memory at %p has been freed", address);
    return pinned != NULL;
}

static void run_copy(gpusim_work *work)
{
    const copy_work *copy = (copy_work *)work;
    if (claim_end(copy->from_place, copy->from, copy->bytes, false) &&
        claim_end(copy->to_place, copy->to, copy->bytes, true))
        memcpy(copy->to, copy->from, copy->bytes);
}

static bool range_of_copy(const gpusim_work *work, int index, gpusim_range *out)
{
    const copy_work *copy = (const copy_work *)work;
    *out = (gpusim_range){index == 0 ? copy->from : copy->to, copy->bytes, index != 0};
    return index < 2;
}

static cudaError_t locate(const void *address, size_t bytes, place *where)
{
    const gpusim_allocation *allocation = gpusim_find_allocation(address);
    *where = PAGEABLE;
    if (!address)
        return gpusim_refuse(cudaErrorInvalidValue, "a pointer is NULL");
    if (!allocation)
        return cudaSuccess;
    if (!gpusim_span_holds(allocation->span, (uintptr_t)address, bytes))
        return gpusim_refuse(cudaErrorInvalidValue, "%zu bytes at %p run past the end of their allocation",
                             bytes, address);
    *where = allocation->pinned ? PINNED : DEVICE;
    return cudaSuccess;
}

static cudaError_t check_copy(copy_work *copy, enum cudaMemcpyKind kind, bool capturing)
{
    GPUSIM_TRY(locate(copy->to, copy->bytes, &copy->to_place));
    GPUSIM_TRY(locate(copy->from, copy->bytes, &copy->from_place));
    if (copy->to_place != DEVICE && copy->from_place != DEVICE)
        return gpusim_refuse(cudaErrorInvalidValue, "neither pointer is in device memory");
    enum cudaMemcpyKind actual = copy->to_place != DEVICE ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice;
    if (copy->to_place == copy->from_place)
        actual = cudaMemcpyDeviceToDevice;
    if (kind != cudaMemcpyDefault && kind != actual)
        return gpusim_refuse(cudaErrorInvalidValue, "the direction does not match the pointers");
    uintptr_t gap = (uintptr_t)copy->to - (uintptr_t)copy->from;
    if (gap < copy->bytes || -gap < copy->bytes)
        return gpusim_refuse(cudaErrorInvalidValue, "the source and the destination overlap");
    if (capturing && (copy->to_place == PAGEABLE || copy->from_place == PAGEABLE))
        return gpusim_refuse(cudaErrorStreamCaptureUnsupported, "a captured copy needs pinned memory");
    return cudaSuccess;
}

static cudaError_t start_copy(copy_work wanted, enum cudaMemcpyKind kind, cudaStream_t handle, bool blocking)
{
    static const gpusim_work_type type = {.node_type = cudaGraphNodeTypeMemcpy,
                                          .run = run_copy,
                                          .announce = announce_copy,
                                          .range = range_of_copy};
    gpusim_stream *stream = NULL;
    GPUSIM_TRY(gpusim_open_stream(handle, &stream));
    if (wanted.bytes == 0)
        return cudaSuccess;
    cudaError_t error = check_copy(&wanted, kind, stream->capture != NULL);
    if (error) {
        gpusim_invalidate_capture(stream->capture);
        return error;
    }
    bool staged = wanted.from_place == PAGEABLE;
    if (staged && blocking)
        GPUSIM_TRY(gpusim_finish_stream(stream));

    copy_work *copy = gpusim_new_work(&type, sizeof *copy + (staged ? wanted.bytes : 0));
    wanted.work = copy->work;
    *copy = wanted;
    if (staged)
        copy->from = memcpy(copy->staged, wanted.from, wanted.bytes);
    gpusim_submit(stream, &copy->work);

    gpusim_tally.blocking_copies += blocking || staged || wanted.to_place == PAGEABLE;
    bool pinned = wanted.to_place == PINNED || wanted.from_place == PINNED;
    return wanted.to_place == PAGEABLE || (blocking && pinned) ? gpusim_finish_stream(stream) : cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    GPUSIM_ENTER();
    return start_copy((copy_work){.to = dst, .from = src, .bytes = count}, kind, stream, false);
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    GPUSIM_ENTER();
    gpusim_stream *legacy = NULL;
    GPUSIM_TRY(gpusim_open_stream(NULL, &legacy));
    GPUSIM_TRY(gpusim_forbid_in_capture());
    return start_copy((copy_work){.to = dst, .from = src, .bytes = count}, kind, NULL, true);
}

static void run_fill(gpusim_work *work)
{
    const fill_work *fill = (fill_work *)work;
    gpusim_span allowed;
    const char *broken = gpusim_check_access(work->guard, fill->address, fill->bytes, true, &allowed);
    if (broken)
        gpusim_fatal(cudaErrorIllegalAddress, "memset of %zu bytes at %p: %s", fill->bytes, fill->address,
                     broken);
    else
        gpusim_fill(gpusim_find_allocation(fill->address), fill->address, fill->bytes, fill->word);
}

static void run_memset(gpusim_work *work)
{
    run_fill(work);
    gpusim_tally.fills_run++;
}

static bool range_of_fill(const gpusim_work *work, int index, gpusim_range *out)
{
    const fill_work *fill = (const fill_work *)work;
    *out = (gpusim_range){fill->address, fill->bytes, true};
    return index == 0;
}

static cudaError_t start_fill(const gpusim_work_type *type, cudaStream_t handle, void *address, size_t bytes,
                              uint32_t word)
{
    gpusim_stream *stream = NULL;
    GPUSIM_TRY(gpusim_open_stream(handle, &stream));
    if (bytes == 0)
        return cudaSuccess;
    gpusim_span allowed;
    const char *broken = gpusim_check_access(NULL, address, bytes, true, &allowed);
    if (broken)
        return gpusim_break_capture(stream->capture, cudaErrorInvalidValue, "fill of %zu bytes at %p: %s",
                                    bytes, address, broken);
    fill_work *fill = gpusim_new_work(type, sizeof *fill);
    *fill = (fill_work){fill->work, address, bytes, word};
    gpusim_submit(stream, &fill->work);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    static const gpusim_work_type type = {
        .node_type = cudaGraphNodeTypeMemset, .guarded = true, .run = run_memset, .range = range_of_fill};
    GPUSIM_ENTER();
    return start_fill(&type, stream, devPtr, count, (unsigned char)value * 0x01010101U);
}

cudaError_t gpusim_enqueue_poison(cudaStream_t stream, void *pointer, size_t bytes)
{
    static const gpusim_work_type type = {
        .node_type = GPUSIM_HIDDEN_NODE, .run = run_fill, .range = range_of_fill};
    GPUSIM_LOCK();
    GPUSIM_TRY(gpusim_sticky_error());
    return start_fill(&type, stream, pointer, bytes, GPUSIM_POISON);
}
