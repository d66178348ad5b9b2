/* statistics.h - work out a normalisation from scenes, for `trainer normalize`.
 *
 * The columns that Diffusion Planner scales are measured, and no others. All arrays share one mean and one
 * deviation for positions, since the models compare positions across arrays. They are those of the ego's
 * future: on the wider scale of the neighbours, a planner learns the ego's path far less exactly. Every other
 * pair of columns, such as vx and vy, is divided by its root mean square and keeps the mean 0, so that no
 * direction is turned. */
#ifndef MT_SCENE_STATISTICS_H
#define MT_SCENE_STATISTICS_H

#include "scene/normalizer.h"

enum { MT_MEASURED_COLS = 8, MT_SCENE_SUMS = MT_SCENE_ARRAYS * (1 + 2 * MT_MEASURED_COLS) };

/* Adds the points that a scene has to MT_SCENE_SUMS sums. Rows of zeros are padding, and do not count. */
void mt_scene_add_to_sums(const mt_scene *scene, double *sums);
/* Returns a normalisation file's contents. `config` is an mt_scene_config. A quantity that the scenes lack
 * keeps its usual deviation, with a notice. */
json_t *mt_normalization_of_sums(const void *config, const double *sums, const mt_logger *logger);

#endif
