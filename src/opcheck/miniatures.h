/* miniatures.h - a small case for each distinct fused kernel and size in some graphs.
 *
 * A miniature has the widths and the dropouts of its node, which select the kernel, but only a few
 * elements. So the number of miniatures does not grow with a model's depth, nor their cost with the batch. */
#ifndef MT_OPCHECK_MINIATURES_H
#define MT_OPCHECK_MINIATURES_H

#include "opcheck/case.h"

/* Set *miniatures to an array of *count cases. The array and the cases' names belong to `heap`. */
mt_status mt_miniatures_of(const mt_graph *graphs, int graph_count, mt_heap *heap, mt_case **miniatures,
                           int *count, mt_error *err);

#endif
