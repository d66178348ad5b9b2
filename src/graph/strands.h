/* strands.h - find the independent chains of nodes in a graph, such as those of a model's element encoders.
 *
 * A strand is a set of nodes on one ragged axis that are connected by the tensors between them. A region is a
 * run of adjacent nodes that falls into such strands: it ends before a node that reads from another axis of
 * the same run. A node that writes weights, or belongs to the optimiser, is a region by itself. Within a
 * region, any order that keeps each strand's own order is right. It changes only the order in which strands
 * that share a parameter add to its gradient. */
#ifndef MT_GRAPH_STRANDS_H
#define MT_GRAPH_STRANDS_H

#include "graph/graph.h"

typedef struct mt_strands {
    int *first_of_strand; /* for each node, the index of its strand's first node */
    int *region_end;      /* for each node that starts a region, the index after that region's last node */
} mt_strands;

/* The arrays are allocated from `heap`. */
mt_status mt_find_strands(const mt_graph *graph, mt_heap *heap, mt_strands *strands, mt_error *err);

#endif
