/* motion.h - constant velocity: an agent's last step, repeated. Every model of scenes reports its error. */
#ifndef MT_SCENE_MOTION_H
#define MT_SCENE_MOTION_H

#include "data/sample.h"
#include "graph/ops.h"
#include "scene/scene.h"

/* An agent's present pose and its last step, in metres. */
typedef struct mt_motion {
    float pose[MT_POSE], step[2];
} mt_motion;

/* Before the scene is prepared. */
mt_motion mt_motion_of(const mt_scene_array *past, int64_t slot);
/* What is left of the pose `truth` after constant velocity, `step` steps ahead. */
void mt_motion_offset(const mt_motion *motion, const float *truth, int64_t step, float *offset);

/* The tallies of the ego's errors. */
typedef struct mt_baseline {
    int ade, fde;
} mt_baseline;

mt_baseline mt_baseline_declare(mt_layout *layout);
void mt_baseline_measure(mt_scope s, mt_baseline baseline);
void mt_baseline_fill(mt_baseline baseline, const mt_motion *ego, const mt_scene *scene, mt_sample *sample);

#endif
