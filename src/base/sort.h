/* sort.h - a stable sort that does not allocate, as the C library's qsort may. */
#ifndef MT_BASE_SORT_H
#define MT_BASE_SORT_H

#include <stdint.h>

/* Returns less than 0, 0 or more than 0, as for qsort_r. */
typedef int mt_comparison(const void *first, const void *second, void *owner);

/* Sorts `count` items of 8 bytes each, such as doubles or indices. `spare` has room for half of them. */
void mt_sort(void *items, int64_t count, void *spare, mt_comparison *compare, void *owner);

#endif
