/* memory.h - start-up allocation.
 *
 * A heap owns many blocks and frees them together, so an object that fails half built needs no
 * unwinding. Large blocks are mapped: a page takes memory only once it is written. */
#ifndef MT_BASE_MEMORY_H
#define MT_BASE_MEMORY_H

#include "base/error.h"

enum { MT_ALIGNMENT = 256 };

typedef struct mt_heap {
    struct mt_heap_block *newest; /* a zeroed mt_heap is an empty one */
} mt_heap;

/* `count` zeroed items, aligned to MT_ALIGNMENT. On failure: NULL, and MT_NO_MEMORY in *err. */
void *mt_heap_alloc(mt_heap *heap, size_t count, size_t item_bytes, mt_error *err);
char *mt_heap_format(mt_heap *heap, mt_error *err, const char *format, ...) MT_PRINTF(3, 4);
/* Ask for huge pages under a block that will be used in full. Only speed depends on the answer. */
void mt_prefer_huge_pages(void *block, size_t bytes);
void mt_heap_free(mt_heap *heap);

/* Point `pointer` at `count` new items, or return MT_NO_MEMORY from the caller. */
#define MT_NEW(heap, pointer, count, err)                                                      \
    do {                                                                                       \
        (pointer) = mt_heap_alloc(heap, (size_t)(count), sizeof(__typeof__(*(pointer))), err); \
        if (!(pointer))                                                                        \
            return MT_NO_MEMORY;                                                               \
    } while (0)

#endif
