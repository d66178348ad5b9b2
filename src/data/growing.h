/* growing.h - arrays that grow while a data set is being listed. */
#ifndef MT_DATA_GROWING_H
#define MT_DATA_GROWING_H

#include "base/error.h"

#include <stdlib.h>

/* Makes `array`, which is NULL or comes from malloc, hold at least `count` items. `room` is the variable that
 * counts the items it can hold. If memory runs out, returns MT_NO_MEMORY from the calling function. */
#define MT_GROW(array, room, count, err)                                                            \
    do {                                                                                            \
        const size_t needed_ = (size_t)(count);                                                     \
        if (!(array) || needed_ > (room)) {                                                         \
            void *larger_ = realloc(array, 2 * needed_ * sizeof *(array));                          \
            if (!larger_)                                                                           \
                return mt_fail(err, MT_NO_MEMORY, "out of host memory while listing the data set"); \
            (array) = larger_;                                                                      \
            (room) = 2 * needed_;                                                                   \
        }                                                                                           \
    } while (0)

#endif
