/* sort.c - merge sort. Halves that are in order already are not merged, so sorted items take linear time. */
#include "base/sort.h"

#include <string.h>

enum { ITEM_BYTES = 8 };

void mt_sort(void *items, int64_t count, void *spare, mt_comparison *compare, void *owner)
{
    if (count < 2)
        return;
    const size_t half_bytes = (size_t)(count / 2) * ITEM_BYTES;
    char *to = items;
    char *right = to + half_bytes;
    const char *right_end = to + count * ITEM_BYTES;
    mt_sort(to, count / 2, spare, compare, owner);
    mt_sort(right, count - count / 2, spare, compare, owner);
    if (compare(right - ITEM_BYTES, right, owner) <= 0)
        return;
    char *left = memcpy(spare, to, half_bytes);
    for (const char *left_end = left + half_bytes; left < left_end; to += ITEM_BYTES) {
        char **from = right < right_end && compare(left, right, owner) > 0 ? &right : &left;
        memcpy(to, *from, ITEM_BYTES);
        *from += ITEM_BYTES;
    }
}
