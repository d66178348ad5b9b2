/* smoothing.h - refit a path to a unicycle, whose acceleration and curvature change smoothly. */
#ifndef MT_DIFFUSION_PLANNER_SMOOTHING_H
#define MT_DIFFUSION_PLANNER_SMOOTHING_H

#include "diffusion_planner/boxes.h"

#include <stddef.h>
#include <stdint.h>

#define MT_STEP_SECONDS 0.1

typedef struct mt_waypoint {
    double complex place; /* x + iy, in metres */
    double heading;
} mt_waypoint;

size_t mt_smoothing_room(int64_t steps);
/* Replaces the path by a smooth one. `before` is taken as the position before its first step, and the
 * unicycle starts at the origin, along x, at `speed`. `room` has mt_smoothing_room bytes. */
void mt_smooth(mt_waypoint *path, int64_t steps, double complex before, double speed, void *room);

#endif
