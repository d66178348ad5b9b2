/* allocations.h - count every host allocation in the process, on any thread, from outside the library.
 *
 * Those that the GPU stand-in makes for itself are left out. */
#ifndef MT_TESTS_ALLOCATIONS_H
#define MT_TESTS_ALLOCATIONS_H

#include <stdint.h>

typedef struct mt_allocations {
    int64_t mallocs; /* with calloc, realloc and the aligned forms */
    int64_t mappings;
} mt_allocations;

mt_allocations mt_allocations_so_far(void);

#endif
