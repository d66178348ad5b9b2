/* agents.h - the decoder's part of a batch: the agents' paths, the road borders, and the loss's weights. */
#ifndef MT_DIFFUSION_PLANNER_AGENTS_H
#define MT_DIFFUSION_PLANNER_AGENTS_H

#include "diffusion_planner/config.h"
#include "scene/elements.h"
#include "scene/motion.h"
#include "scene/normalizer.h"

enum { MT_ROLE_EGO, MT_ROLE_NEIGHBOR, MT_AGENT_ROLES };
/* The classes of the turn indicator: its four states, for when it changes to one, and "it stays as it is". */
enum { MT_TURN_KEPT = 4, MT_TURN_CLASSES };

typedef struct mt_agents {
    /* Ragged axes: all agents, those of them that are present now, and road borders. A neighbour that has
     * only a future is not present, so attention does not use it as a key. */
    int all, present, borders;
    int all_ranges, present_ranges, border_ranges; /* inputs per scene: its range on each of those axes */
    /* Inputs per agent. */
    int path; /* its true poses, normalised; a missing step is zero */
    /* Its MT_ROLE_ label; 1 if its path may start with steps that stay free of noise, as the ego's does; and
     * the weights of a neighbour's errors in the loss. */
    int role, has_prefix, neighbor_weights;
    int body;   /* its length and width with their margins, which only the host reads */
    int motion; /* a present neighbour's mt_motion, in metres, from which the host works out the baseline */
    int noise, time, delay, time_share; /* the random draws, which only `probe --given` supplies */
    /* An input per present agent, its index among all agents; and one per road border, its segments. */
    int agent, segments;
    /* Inputs per scene: the ego's index, the weights of its errors, its box's sizes, the weights of the
     * border penalty, and the turn indicator's class and weight. That weight is 0 only if the ego's future is
     * not known. */
    int ego, ego_weights, box, border_weights, turn, turn_weight;
    /* Counters: the neighbours' known future steps, the scenes whose turn indicator changes, and the
     * baseline's errors. */
    int neighbor_steps, turn_changes;
    mt_baseline baseline;
} mt_agents;

/* What the decoder needs of a scene in metres, taken before mt_scene_prepare normalises it. */
typedef struct mt_observed {
    mt_motion ego;
    int32_t turn; /* the turn indicator's class */
    int64_t border_count;
    float *segments;    /* of each road border */
    float *bodies;      /* each agent slot's length and width, with their margins */
    mt_motion *motions; /* each agent slot's; set only for the neighbours that have a past */
} mt_observed;

/* Adds the decoder's axes, inputs and counters to the batch layout. */
void mt_agents_declare(mt_agents *agents, const mt_planner_config *config, bool with_probe_inputs,
                       mt_layout *layout);

/* Call mt_agents_observe before mt_scene_prepare. `room` has mt_observed_room bytes, aligned for floats. The
 * caller puts the scene's name before an error's message. */
size_t mt_observed_room(const mt_planner_config *config);
mt_status mt_agents_observe(mt_observed *out, const mt_planner_config *config, const mt_scene *scene,
                            void *room, mt_error *err);
/* Call these two after mt_scene_prepare, and on either side of mt_sample_start. */
void mt_agents_count(const mt_agents *agents, const mt_planner_config *config, const mt_scene *scene,
                     const mt_observed *observed, mt_counts *counts);
void mt_agents_fill(const mt_agents *agents, const mt_planner_config *config, const mt_normalizer *normalizer,
                    const mt_scene *scene, const mt_observed *observed, mt_sample *sample);

/* The array whose mean and deviation normalise the future of an agent with this role. */
static inline mt_scene_array_id mt_future_of(int role)
{
    return role == MT_ROLE_EGO ? MT_EGO_FUTURE : MT_NEIGHBORS_FUTURE;
}

#endif
