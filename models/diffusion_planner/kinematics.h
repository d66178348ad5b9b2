/* kinematics.h - an agent's observed motion in metres, read back from a scene that has been normalised. */
#ifndef MT_DIFFUSION_PLANNER_KINEMATICS_H
#define MT_DIFFUSION_PLANNER_KINEMATICS_H

#include "diffusion_planner/boxes.h"
#include "scene/normalizer.h"

/* The pairs of columns in a pose. The ego's state and a neighbour's past have the velocity as a third. */
enum { MT_POSITION_PAIR, MT_HEADING_PAIR, MT_POSE_PAIRS, MT_VELOCITY_PAIR = MT_POSE_PAIRS };

/* In m/s: the unit of an agent's present velocity in the denoiser's input. */
#define MT_USUAL_SPEED 10.0

typedef struct mt_kinematics {
    mt_scene_array_id past, future; /* the scene's arrays that have the agent */
    int64_t slot;                   /* its slot in those arrays */
    /* Its present position, heading and velocity in the scene's frame, each as x + iy. */
    double complex now[MT_VELOCITY_PAIR + 1];
    double complex ahead; /* its heading, of length 1: the x axis of its own frame */
} mt_kinematics;

static inline void mt_store_pair(float *row, int64_t pair, double complex value)
{
    row[2 * pair] = (float)creal(value);
    row[2 * pair + 1] = (float)cimag(value);
}

/* Agent slot 0 is the ego's, and the neighbours' follow. An agent without a heading faces along x. */
mt_kinematics mt_kinematics_of(const mt_normalizer *n, const mt_scene *scene, int64_t agent_slot);

/* Writes a pair in the agent's own frame for each step of its past, over zeros. The first is the present
 * velocity. Pair i is the velocity from past step i - 1 to step i, less the present one; it stays 0 if either
 * step is missing. tanh bounds the jumps that a tracker makes. */
void mt_write_velocities(const mt_normalizer *n, const mt_scene *scene, const mt_kinematics *t,
                         float *velocities);

#endif
