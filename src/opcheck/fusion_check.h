/* fusion_check.h - before a run relies on its fused kernels, compare them with the plain ones.
 *
 * The miniature of each fused node (see miniatures.h) runs on the device, once fused and once plain, with
 * the same dropout masks. Its result and all its gradients must agree, as far as rounding lets them. */
#ifndef MT_OPCHECK_FUSION_CHECK_H
#define MT_OPCHECK_FUSION_CHECK_H

#include "graph/backend.h"
#include "graph/graph.h"

typedef struct mt_fusion_verdict {
    int cases;          /* miniatures compared; the check stops at the first mismatch */
    double error;       /* the largest error, as compare.h measures it */
    char mismatch[256]; /* describes the mismatch; "" if there was none */
} mt_fusion_verdict;

/* Check the fused nodes of graphs that were built with the back end's fusion. If there are any, this opens
 * a device of its own, since a device has only one arena. A mismatch goes into the verdict; only a failing
 * device is an error. */
mt_status mt_check_fusion(const mt_graph *graphs, int graph_count, const mt_backend *backend,
                          const mt_device_options *options, mt_fusion_verdict *verdict, mt_error *err);

#endif
