/* offsets.h - the target of a planner with path_coefficients: each agent's smooth offset from constant
 * velocity, in the agent's own frame.
 *
 * The denoiser's state then has the form of a short path: the present pose, and path_coefficients rows of
 * coefficients for x, y, cos and sin. Over a future of T seconds, the rows of x and y weigh these velocities:
 *
 *   1,   t,   sin(w t) / w  for w = pi / T, 2 pi / T, ...
 *
 * So the first row corrects the present velocity, in m/s, and the others are a cosine series of the
 * acceleration, in m/s^2. A heading turns with the velocity, so cos and sin take the same curves, without
 * integrating them. The state has them in the `units` of offsets.c.
 *
 * The denoiser has a skip connection: for the noised state x and the network's output y, it gives
 * alpha x + sigma^2 y. That is exact if the state is normal around y with a variance of 1, so the network has
 * only to learn what differs from that. Without it, the sampler's last steps add up the network's bias. */
#ifndef MT_DIFFUSION_PLANNER_OFFSETS_H
#define MT_DIFFUSION_PLANNER_OFFSETS_H

#include "diffusion_planner/agents.h"
#include "diffusion_planner/kinematics.h"

typedef struct mt_offsets {
    const mt_planner_config *config;
    const mt_normalizer *normalizer;
    const mt_agents *agents;
    /* [position or heading, step of a path, row of the state]: the basis. The present pose's curve is 1. */
    double *curves;
    /* Inputs per agent. */
    int state;      /* the present pose, and the coefficients that fit the true future best */
    int velocities; /* what the denoiser is told of the agent's own velocity, now and at each past step */
    /* With the shape of a state: the affine map that turns its coefficients into the scene's frame,
     * normalises them, and adds the constant velocity. See mt_offsets_to_paths. */
    int cosines, sines, anchor;
} mt_offsets;

/* The number of values in the input `velocities`: an x and a y for each step of the past. */
static inline int64_t mt_velocity_features(const mt_planner_config *c)
{
    return 2 * c->scene.time_len;
}

/* Computes the basis, and adds the inputs to the batch layout. Set the first three members beforehand. */
mt_status mt_offsets_declare(mt_offsets *offsets, mt_model_spec *model_spec, mt_error *err);
/* The kinematics of the sample's agent with this index. Call it after mt_agents_fill. */
mt_kinematics mt_kinematics_of_agent(const mt_offsets *offsets, const mt_scene *scene,
                                     const mt_sample *sample, int64_t agent);
/* Call it after mt_agents_fill. It reads the prepared scene, and so no step that the settings hide. */
void mt_offsets_fill(const mt_offsets *offsets, const mt_scene *scene, const mt_sample *sample);
/* Turns all agents' fp32 states into normalised paths in the scene's frame, like those of mt_agents.path. */
mt_value mt_offsets_to_paths(mt_scope s, const mt_offsets *offsets, mt_value states);

#endif
