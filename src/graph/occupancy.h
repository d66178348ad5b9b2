/* occupancy.h - which bytes of a block are taken at which steps, and the lowest that are still free. */
#ifndef MT_GRAPH_OCCUPANCY_H
#define MT_GRAPH_OCCUPANCY_H

#include "base/memory.h"

typedef struct mt_occupancy mt_occupancy;

/* An empty block of unlimited size, over the steps from 0 to steps - 1. It lasts as long as `heap`. */
mt_status mt_occupancy_create(mt_occupancy **out, int steps, mt_heap *heap, mt_error *err);
/* Takes `bytes` from step `first` to step `last`, both included, at the lowest offset where they are free. */
mt_status mt_occupancy_take(mt_occupancy *occupancy, int first, int last, int64_t bytes, int64_t *offset,
                            mt_error *err);

#endif
