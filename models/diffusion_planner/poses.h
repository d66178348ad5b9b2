/* poses.h - read one scene's predicted and true poses on the host, in metres. Step 0 is the present. */
#ifndef MT_DIFFUSION_PLANNER_POSES_H
#define MT_DIFFUSION_PLANNER_POSES_H

#include "diffusion_planner/boxes.h"
#include "diffusion_planner/planner.h"

typedef struct mt_pose {
    double complex place, heading;
} mt_pose;

/* Where a pose starts among the paths of a scene's agents. */
static inline int64_t mt_pose_offset(const mt_planner *m, int64_t agent, int64_t step)
{
    return (agent * mt_path_steps(&m->config) + step) * MT_POSE;
}

static inline mt_pose mt_predicted_pose(const mt_planner *m, const mt_sample_outputs *sample, int64_t agent,
                                        int64_t step)
{
    const float *values = sample->outputs[MT_OUTPUT_PATHS] + mt_pose_offset(m, agent, step);
    return (mt_pose){mt_complex_at(values), mt_complex_at(values + 2)};
}

/* An agent's future poses in one of its sampled paths, which count from 0. */
static inline const float *mt_sampled_future(const mt_planner *m, const mt_sample_outputs *sample,
                                             int64_t agent, int64_t which)
{
    return sample->outputs[MT_OUTPUT_SAMPLED_PATHS] +
           mt_pose_offset(m, agent * m->config.num_samples + which, 1);
}

/* Gives an agent's true pose at a future step. Returns false if that step of a neighbour is missing. */
static inline bool mt_find_truth(const mt_planner *m, const mt_sample_outputs *sample, int64_t agent,
                                 int64_t step, mt_pose *truth)
{
    const float *normalised = (const float *)sample->inputs[m->agents.path] + mt_pose_offset(m, agent, step);
    mt_scene_array_id id = mt_future_of(agent == 0 ? MT_ROLE_EGO : MT_ROLE_NEIGHBOR);
    float values[MT_POSE];
    for (int i = 0; i < MT_POSE; i++)
        values[i] = normalised[i] * m->normalizer.deviation[id][i] + m->normalizer.mean[id][i];
    *truth = (mt_pose){mt_complex_at(values), mt_complex_at(values + 2)};
    return agent == 0 || mt_any_nonzero(normalised, MT_POSE);
}

static inline bool mt_knows_egos_future(const mt_planner *m, const mt_sample_outputs *sample)
{
    return *(const float *)sample->inputs[m->agents.turn_weight] > 0;
}

/* The index among a scene's agents of its present agent number `present`. The ego is 0 in both. */
static inline int64_t mt_present_agent(const mt_planner *m, const mt_sample_outputs *sample, int64_t present)
{
    const int32_t *agents = sample->inputs[m->agents.agent];
    return agents[present] - agents[0];
}

#endif
