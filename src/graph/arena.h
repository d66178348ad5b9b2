/* arena.h - assign each transient tensor an offset in one block.
 *
 * Tensors are placed largest first, each in the lowest aligned gap that stays free for its whole
 * life. Lifetimes include both ends, and the whole of a group, so a node's output never lands on
 * its input or on another member's tensor. Ties go to the lower id: one graph, one layout. No device is
 * needed. */
#ifndef MT_GRAPH_ARENA_H
#define MT_GRAPH_ARENA_H

#include "graph/graph.h"

/* Where one tensor lies among the transients, and when it is alive. */
typedef struct mt_placement {
    int first_node, last_node; /* the first and last nodes that use it; node_count for a graph's output */
    int64_t bytes;             /* 0 if the tensor is not transient, or is unused */
    int64_t offset;            /* in bytes, from the start of the block */
} mt_placement;

/* Fill placements[id] for each of the graph's tensors, and set *total_bytes to the block's size. The
 * offsets also serve every smaller capacity. */
mt_status mt_arena_place(const mt_graph *graph, const mt_counts *capacity, mt_placement *placements,
                         int64_t *total_bytes, mt_error *err);
/* The most bytes that are alive at once. No placement needs less, and this takes far less time to find. */
mt_status mt_arena_least_bytes(const mt_graph *graph, const mt_counts *capacity, int64_t *bytes,
                               mt_error *err);

#endif
