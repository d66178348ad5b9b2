/* traffic.h - the launches that a call takes on a GPU, and the device memory that they move.
 *
 * A launch is charged the whole of each tensor that it reads, and again of each that it writes:
 * once, as if the caches kept all that it reads twice. cuBLASLt's workspace is not counted. */
#ifndef MT_GRAPH_TRAFFIC_H
#define MT_GRAPH_TRAFFIC_H

#include "graph/call.h"

/* A product adds its own bias only at this alignment in bytes; else a second launch does. */
enum { MT_LEAST_BIAS_ALIGNMENT = 16 };

typedef struct mt_traffic {
    int64_t launches; /* kernels, products and fills */
    double bytes;
    double idle_bytes; /* in a micro-batch that does not end its step, so that the optimiser rests */
} mt_traffic;

/* Adds the call's. `bias_offset` is where a product's bias lies in the arena; other ops ignore it. */
void mt_traffic_add(mt_traffic *sum, const mt_call *call, int64_t bias_offset);

#endif
