/* fusion_check.h - before a run relies on its fused kernels, compare them with the plain ones.
 *
 * Each fused node's twin runs whole on the device, once fused and once plain, with the same dropout
 * masks. Its result and all its gradients must agree, as far as rounding lets them. */
#ifndef MT_OPCHECK_FUSION_CHECK_H
#define MT_OPCHECK_FUSION_CHECK_H

#include "graph/backend.h"
#include "graph/graph.h"

typedef struct mt_fusion_verdict {
    int cases;          /* compared; the check stops at the first mismatch */
    double error;       /* the largest, as compare.h measures it */
    char mismatch[256]; /* "" if there was none */
} mt_fusion_verdict;

/* The graphs were built with the back end's fusion. A device has one arena, so this opens one of
 * its own, unless nothing is fused. A mismatch is a verdict; only a device that fails is an error. */
mt_status mt_check_fusion(const mt_graph *graphs, int graph_count, const mt_backend *backend,
                          const mt_device_options *options, mt_fusion_verdict *verdict, mt_error *err);

#endif
