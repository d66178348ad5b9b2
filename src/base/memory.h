/* memory.h - host memory that is allocated at start-up and freed all at once.
 *
 * A heap owns many blocks and frees them together, so an object that fails half built needs no unwinding.
 * Large blocks come from mmap, so a page takes memory only once it is written. A heap is for one thread at a
 * time. */
#ifndef MT_BASE_MEMORY_H
#define MT_BASE_MEMORY_H

#include "base/error.h"

enum { MT_ALIGNMENT = 256 };

/* A zeroed mt_heap is empty and ready to use. */
typedef struct mt_heap {
    struct mt_heap_block *newest; /* the head of the list of blocks */
    struct mt_heap_room *room;    /* if not NULL, the heap hands out parts of this, and has no blocks */
} mt_heap;

/* Returns `count` zeroed items, aligned to MT_ALIGNMENT bytes. On failure, returns NULL and stores
 * MT_NO_MEMORY in *err. */
void *mt_heap_alloc(mt_heap *heap, size_t count, size_t item_bytes, mt_error *err);
/* Returns printf-formatted text that the heap owns. On failure, returns NULL and stores MT_NO_MEMORY in
 * *err. */
char *mt_heap_format(mt_heap *heap, mt_error *err, const char *format, ...) MT_PRINTF(3, 4);
/* Maps the first `bytes` of an open file read-only, until the heap is freed. Not for a reserved heap. On
 * failure, returns NULL and fills *err with a message that the caller puts the file's name before. */
const void *mt_heap_map(mt_heap *heap, int fd, size_t bytes, mt_error *err);
/* Has the kernel read some bytes of a mapped file with one request, instead of a page fault every few pages.
 * Returns false if touching them would raise SIGBUS. Does not allocate. */
bool mt_prefault(const void *start, size_t bytes);
/* Makes `heap` one that never allocates: it hands out parts of `bytes` that `owner` provides now, and fails
 * with MT_NO_MEMORY once those are used up. */
mt_status mt_heap_reserve(mt_heap *heap, mt_heap *owner, size_t bytes, mt_error *err);
/* Takes back all that a reserved heap has handed out. Does nothing to any other. */
void mt_heap_rewind(mt_heap *heap);
/* An empty heap for working memory, which the caller frees. It shares the room of a reserved `heap`. */
static inline mt_heap mt_work_heap(const mt_heap *heap)
{
    return (mt_heap){.room = heap->room};
}
/* Asks the kernel for huge pages under a block that will be used in full. A refusal costs only speed. */
void mt_prefer_huge_pages(void *block, size_t bytes);
/* Frees every block and leaves the heap empty. The mt_heap itself may lie inside one of its blocks. */
void mt_heap_free(mt_heap *heap);

/* Points `pointer` at `count` new zeroed items of its type, or returns MT_NO_MEMORY from the calling
 * function. */
#define MT_NEW(heap, pointer, count, err)                                                      \
    do {                                                                                       \
        (pointer) = mt_heap_alloc(heap, (size_t)(count), sizeof(__typeof__(*(pointer))), err); \
        if (!(pointer))                                                                        \
            return MT_NO_MEMORY;                                                               \
    } while (0)

#endif
