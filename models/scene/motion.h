/* motion.h - the constant-velocity baseline, which repeats an agent's last step. Every model of scenes
 * reports its error. */
#ifndef MT_SCENE_MOTION_H
#define MT_SCENE_MOTION_H

#include "data/sample.h"
#include "graph/ops.h"
#include "scene/scene.h"

/* An agent's present pose and its last step, in metres. */
typedef struct mt_motion {
    float pose[MT_POSE], step[2];
} mt_motion;

/* Reads the motion of one slot of an array of past steps. Call it before mt_scene_prepare, while the scene is
 * in metres. The step is 0 if the pose before the present one is missing. */
mt_motion mt_motion_of(const mt_scene_array *past, int64_t slot);
/* Writes the pose `truth` minus the constant-velocity pose `step` steps ahead. */
static inline void mt_motion_offset(const mt_motion *motion, const float *truth, int64_t step, float *offset)
{
    mt_quad ahead = {(float)step * motion->step[0], (float)step * motion->step[1], 0, 0};
    *(mt_quad *)offset = *(const mt_quad *)truth - *(const mt_quad *)motion->pose - ahead;
}

/* The layout's counters for the baseline's average and final displacement error (ADE, FDE) on the ego. */
typedef struct mt_baseline {
    int ade, fde;
    int egos; /* the egos whose future is known, by which both are divided, as are a model's own errors */
} mt_baseline;

/* These declare the counters, report them as constant_velocity_ade and _fde, and set them for one sample
 * whose ego's future is known. */
mt_baseline mt_baseline_declare(mt_layout *layout);
void mt_baseline_measure(mt_scope s, mt_baseline baseline);
void mt_baseline_fill(mt_baseline baseline, const mt_motion *ego, const mt_scene *scene, mt_sample *sample);

#endif
