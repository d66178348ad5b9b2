/* smoothness.h - Diffusion Planner's two measures of how smooth one path is.
 *
 * Both take derivatives with a Savitzky-Golay filter: those of the cubic that best fits the 11 positions
 * around a step. The path's ends are repeated to fill that window, and the steps whose window needs that are
 * left out unless the path is too short. A path of fewer than 11 steps has a shorter window, and one of fewer
 * than 5 scores 0. */
#ifndef MT_DIFFUSION_PLANNER_SMOOTHNESS_H
#define MT_DIFFUSION_PLANNER_SMOOTHNESS_H

#include <stdint.h>

/* `poses` is [steps, MT_POSE], in metres. The mean length of the jerk, in m/s^3. */
double mt_mean_jerk(const float *poses, int64_t steps);
/* The mean absolute change of the curvature, in 1/m per second. */
double mt_mean_curvature_rate(const float *poses, int64_t steps);

#endif
