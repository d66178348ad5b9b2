/* traffic.h - the launches that a call takes on a GPU, and the device memory that they move.
 *
 * A launch is charged once for the whole of each tensor that it reads, and once for each that it writes,
 * as if the caches served every repeated read. cuBLASLt's workspace is not counted. Each op's launches
 * come from ops.def, and the tests compare them with what the kernels touch under the GPU stand-in. */
#ifndef MT_GRAPH_TRAFFIC_H
#define MT_GRAPH_TRAFFIC_H

#include "graph/call.h"

/* cuBLASLt adds a GEMM's bias only if it has this alignment in bytes. Otherwise a second launch adds it. */
enum { MT_LEAST_BIAS_ALIGNMENT = 16 };

typedef struct mt_traffic {
    int64_t launches; /* kernels, GEMMs and fills */
    double bytes;
    /* The bytes in a micro-batch that does not end its step, where the optimiser does nothing. */
    double idle_bytes;
} mt_traffic;

/* A bit for each input that a GPU does not read in this call: the op's `dropout_inputs`, unless it hashes
 * dropout decisions. */
uint32_t mt_unread_inputs(const mt_call *call);

/* Add the traffic of a call and the rest of its group to *sum. For MT_OP_LINEAR, `bias_offset` is the bias's
 * byte offset in the arena; other ops ignore it. */
void mt_traffic_add(mt_traffic *sum, const mt_call *call, int64_t bias_offset);

#endif
