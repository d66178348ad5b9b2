/* agents.h - the decoder's share of a batch: the agents' paths, the road borders, and the loss's weights. */
#ifndef MT_DIFFUSION_PLANNER_AGENTS_H
#define MT_DIFFUSION_PLANNER_AGENTS_H

#include "diffusion_planner/config.h"
#include "scene/elements.h"
#include "scene/motion.h"
#include "scene/normalizer.h"

enum { MT_ROLE_EGO, MT_ROLE_NEIGHBOR, MT_AGENT_ROLES };
enum { MT_TURN_KEPT = 4, MT_TURN_CLASSES };

typedef struct mt_agents {
    /* Spaces. A neighbour that has only a future is an agent, but is not present, and so is no key. */
    int all, present, borders;
    int all_ranges, present_ranges, border_ranges;
    /* Inputs per agent. */
    int path; /* normalised; a missing step is zero */
    int role, has_prefix, neighbor_weights;
    int body; /* its length and width with their margins, which only the host reads */
    int noise, time, delay, time_share; /* given to a probe */
    /* Per present agent: which agent it is. Per road border: its segments. */
    int agent, segments;
    /* Per scene. */
    int ego, ego_weights, box, border_weights, turn, turn_weight;
    /* Tallies. */
    int neighbor_steps, turn_changes;
    mt_baseline baseline;
} mt_agents;

/* What preparing a scene loses. */
typedef struct mt_observed {
    mt_motion ego;
    int32_t turn;
    int64_t border_count;
    float *segments; /* per border */
    float *bodies;   /* per agent slot */
} mt_observed;

void mt_agents_declare(mt_agents *agents, const mt_planner_config *config, bool with_probe_inputs,
                       mt_layout *layout);

/* Before the scene is prepared. `room` is aligned for floats. Messages have no subject. */
size_t mt_observed_room(const mt_planner_config *config);
mt_status mt_agents_observe(mt_observed *out, const mt_planner_config *config, const mt_scene *scene,
                            void *room, mt_error *err);
/* After it. */
void mt_agents_count(const mt_agents *agents, const mt_planner_config *config, const mt_scene *scene,
                     const mt_observed *observed, mt_counts *counts);
void mt_agents_fill(const mt_agents *agents, const mt_planner_config *config, const mt_normalizer *normalizer,
                    const mt_scene *scene, const mt_observed *observed, mt_sample *sample);

/* The array whose entry normalises a role's future. */
static inline mt_scene_array_id mt_future_of(int role)
{
    return role == MT_ROLE_EGO ? MT_EGO_FUTURE : MT_NEIGHBORS_FUTURE;
}

#endif
