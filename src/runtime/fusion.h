/* fusion.h - fit a back end's fusion to its device, and tell the user what a planned job has fused. */
#ifndef MT_RUNTIME_FUSION_H
#define MT_RUNTIME_FUSION_H

#include "base/figures.h"
#include "runtime/setup.h"

/* The back end's fusion, for the multiprocessors of `device`. If that is NULL, it is for `multiprocessors`,
 * unless that is 0. */
mt_fusion mt_fusion_for(const mt_backend *backend, const mt_device *device, int64_t multiprocessors);

/* Log how many Mixer layers are fused, and a line for each reason why some are not. A model without Mixer
 * layers logs nothing. */
void mt_log_fusion(const mt_setup *setup);
/* Add the counts of Mixer layers, and of those that are fused. */
void mt_add_fusion_figures(const mt_setup *setup, mt_figure_list *figures);
/* All of that, and the start-up check's verdict, as a new JSON object for the run's record. */
json_t *mt_describe_fusion(const mt_setup *setup);

#endif
