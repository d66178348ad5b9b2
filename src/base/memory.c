#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A block's header. It takes the MT_ALIGNMENT bytes before the memory that the caller gets. */
struct mt_heap_block {
    struct mt_heap_block *older;
    size_t mapped_bytes; /* the size to unmap; 0 if the block came from malloc */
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

void *mt_heap_alloc(mt_heap *heap, size_t count, size_t item_bytes, mt_error *err)
{
    size_t bytes = 0;
    bool too_large = __builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2;
    struct mt_heap_block *block = too_large ? NULL : new_block(bytes + MT_ALIGNMENT);
    if (!block) {
        mt_error_set(err, MT_NO_MEMORY, "out of host memory for %.1f MiB: raise the process's memory limit",
                     (double)count * (double)item_bytes / (1 << 20));
        return NULL;
    }
    block->older = heap->newest;
    heap->newest = block;
    return (char *)block + MT_ALIGNMENT;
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
        if (block->mapped_bytes)
            munmap(block, block->mapped_bytes);
        else
            free(block);
        block = older;
    }
}
