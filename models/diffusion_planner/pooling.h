/* pooling.h - social pooling: a summary of the traffic around each agent, in that agent's own frame.
 *
 * Drivers take up the speed of the traffic ahead. Attention could learn that from the agents' absolute poses,
 * but not from a few scenes. So the other agents are averaged over six overlapping regions: behind, near
 * ahead and far ahead, each one lane wide and a road wide. An agent's weight falls smoothly from a region's
 * centre to 0 at its edge, and to 0 as its heading turns square to the agent's. Each region gives four
 * numbers:
 *
 *   0     its occupancy, from 0 if it is empty to nearly 1
 *   1, 2  the others' velocity less the agent's own, along its heading and across it
 *   3     the others' gain in speed over their past */
#ifndef MT_DIFFUSION_PLANNER_POOLING_H
#define MT_DIFFUSION_PLANNER_POOLING_H

#include "diffusion_planner/offsets.h"

enum { MT_POOLED_REGIONS = 6, MT_POOLED_FEATURES = 4 * MT_POOLED_REGIONS };

/* Adds an input of MT_POOLED_FEATURES for each agent to the batch layout, and returns it. */
int mt_pooling_declare(const mt_offsets *offsets, mt_model_spec *model_spec);
size_t mt_pooling_room(const mt_planner_config *config);
/* Writes that input, `traffic`. Call it after mt_offsets_fill, whose velocities it reads. `room` has
 * mt_pooling_room bytes, aligned for doubles. Its time grows with the square of the number of agents. */
void mt_pool_traffic(const mt_offsets *offsets, int traffic, const mt_scene *scene, const mt_sample *sample,
                     void *room);

#endif
