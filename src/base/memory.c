#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* Linux 5.14; older kernels refuse it, which does no harm */
#endif

/* A block's header. It takes the MT_ALIGNMENT bytes before the memory that the caller gets. */
struct mt_heap_block {
    struct mt_heap_block *older;
    size_t mapped_bytes; /* the size to unmap; 0 if the block came from malloc */
    void *file;          /* a mapped file of `file_bytes` that the block stands for; else NULL */
    size_t file_bytes;
};

struct mt_heap_room {
    char *start;
    size_t size, used;
    size_t dirty; /* the most that has ever been used. Beyond that, the memory is still zero */
};

/* Blocks of this many bytes or more come from mmap. AddressSanitizer guards only memory from malloc, so its
 * limit is higher. */
#ifdef __SANITIZE_ADDRESS__
static const size_t map_from = (size_t)64 << 20;
#else
static const size_t map_from = (size_t)128 << 10;
#endif

static struct mt_heap_block *new_block(size_t bytes)
{
    void *memory = NULL;
    if (bytes < map_from)
        return posix_memalign(&memory, MT_ALIGNMENT, bytes) == 0 ? memset(memory, 0, bytes) : NULL;
    memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    struct mt_heap_block *block = memory;
    block->mapped_bytes = bytes;
    return block;
}

static void *take_part(struct mt_heap_room *room, size_t bytes)
{
    const size_t first = room->used;
    bytes = (bytes + MT_ALIGNMENT - 1) / MT_ALIGNMENT * MT_ALIGNMENT;
    if (bytes > room->size - first)
        return NULL;
    room->used += bytes;
    memset(room->start + first, 0, (room->used < room->dirty ? room->used : room->dirty) - first);
    room->dirty = room->used > room->dirty ? room->used : room->dirty;
    return room->start + first;
}

static void *take_block(mt_heap *heap, size_t bytes)
{
    struct mt_heap_block *block = new_block(bytes + MT_ALIGNMENT);
    if (!block)
        return NULL;
    block->older = heap->newest;
    heap->newest = block;
    return (char *)block + MT_ALIGNMENT;
}

void *mt_heap_alloc(mt_heap *heap, size_t count, size_t item_bytes, mt_error *err)
{
    size_t bytes = 0;
    bool too_large = __builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2;
    void *memory = NULL;
    if (!too_large)
        memory = heap->room ? take_part(heap->room, bytes) : take_block(heap, bytes);
    if (!memory)
        mt_error_set(err, MT_NO_MEMORY, "out of host memory for %.1f MiB: raise the process's memory limit",
                     (double)count * (double)item_bytes / (1 << 20));
    return memory;
}

const void *mt_heap_map(mt_heap *heap, int fd, size_t bytes, mt_error *err)
{
    if (!mt_heap_alloc(heap, 0, 1, err))
        return NULL;
    void *file = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (file != MAP_FAILED) {
        heap->newest->file_bytes = bytes;
        return heap->newest->file = file;
    }
    if (errno == ENOMEM)
        mt_error_set(err, MT_NO_MEMORY, "no address space to map its %zu bytes: raise `ulimit -v`", bytes);
    else
        mt_error_set(err, MT_BAD_INPUT, "cannot map: %s; copy it to a local disk", strerror(errno));
    return NULL;
}

bool mt_prefault(const void *start, size_t bytes)
{
    const size_t into_page = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    char *first_page = (char *)start - into_page;
    madvise(first_page, into_page + bytes, MADV_WILLNEED);
    return madvise(first_page, into_page + bytes, MADV_POPULATE_READ) == 0 || errno != EFAULT;
}

mt_status mt_heap_reserve(mt_heap *heap, mt_heap *owner, size_t bytes, mt_error *err)
{
    *heap = (mt_heap){0};
    MT_NEW(owner, heap->room, 1, err);
    MT_NEW(owner, heap->room->start, bytes, err);
    heap->room->size = bytes;
    return MT_OK;
}

void mt_heap_rewind(mt_heap *heap)
{
    if (heap->room)
        heap->room->used = 0;
}

char *mt_heap_format(mt_heap *heap, mt_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = mt_heap_alloc(heap, bytes, 1, err);
    if (text) {
        va_start(args, format);
        vsnprintf(text, bytes, format, args);
        va_end(args);
    }
    return text;
}

void mt_prefer_huge_pages(void *block, size_t bytes)
{
    const size_t huge_page = (size_t)2 << 20;
    size_t skipped = -(uintptr_t)block % huge_page;
    if (bytes >= skipped + huge_page)
        madvise((char *)block + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
}

void mt_heap_free(mt_heap *heap)
{
    /* Read the list's head first, since *heap may lie inside one of the blocks. */
    struct mt_heap_block *block = heap->newest;
    heap->newest = NULL;
    while (block) {
        struct mt_heap_block *older = block->older;
        if (block->file)
            munmap(block->file, block->file_bytes);
        if (block->mapped_bytes)
            munmap(block, block->mapped_bytes);
        else
            free(block);
        block = older;
    }
}
