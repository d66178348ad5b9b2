/* ranges.h - find which of a set's consecutive parts, such as its files, holds a sample. */
#ifndef MT_DATA_RANGES_H
#define MT_DATA_RANGES_H

#include <stddef.h>
#include <stdint.h>

/* Returns the number of the last part that starts at or before `index`. The `count` parts are an array of
 * structs of `part_bytes` each, with rising starts, and `first_start` points to the start in the first. */
static inline int64_t mt_find_range(const int64_t *first_start, size_t part_bytes, int64_t count,
                                    int64_t index)
{
    int64_t low = 0;
    for (int64_t high = count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        const void *start = (const char *)first_start + (size_t)middle * part_bytes;
        *(*(const int64_t *)start <= index ? &low : &high) = middle;
    }
    return low;
}

#endif
