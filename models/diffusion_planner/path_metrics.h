/* path_metrics.h - the validation metrics that tell whether paths can be used: the neighbours' errors beside
 * their baseline's, how smooth the paths are beside the truth, and the errors of the sampled futures. */
#ifndef MT_DIFFUSION_PLANNER_PATH_METRICS_H
#define MT_DIFFUSION_PLANNER_PATH_METRICS_H

#include "diffusion_planner/planner.h"

void mt_declare_path_metrics(mt_scope s, const mt_planner *m);
/* Whether the metric of that name judges the sampled futures, and so exists only with num_samples. */
bool mt_is_metric_of_samples(const char *name);
/* Writes one scene's numerator and denominator for each of those metrics. */
void mt_measure_paths(const mt_planner *m, const mt_sample_outputs *sample, double *numbers);

#endif
