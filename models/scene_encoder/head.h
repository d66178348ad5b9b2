/* head.h - the forecasting head: future poses of the ego and of each neighbour that is present.
 *
 * An agent's pose at a future step is its constant-velocity pose plus an offset, which an MLP
 * gives from the agent's encoded token. A position's offset is scaled by the time ahead, so the
 * MLP speaks in metres per second; that of (cos, sin) by 0.1. The velocity is the agent's last step,
 * or zero if the encoder does not see the pose before the present one.
 *
 * A step's error is the smoothed distance, sqrt(d^2 + 0.1^2) - 0.1, of the position in metres plus
 * that of (cos, sin). The loss is its mean over the egos' steps, plus alpha_neighbor_loss times its
 * mean over the known steps of all the batch's neighbours.
 *
 * For tracks, whose units are not known, a length from the data takes the place of each 0.1. */
#ifndef MT_SCENE_ENCODER_HEAD_H
#define MT_SCENE_ENCODER_HEAD_H

#include "model/model.h"
#include "scene/elements.h"
#include "scene/motion.h"

#define MT_DRIVING_UNIT 0.1F

typedef struct mt_head {
    int agents; /* a space: the ego, then its neighbours */
    /* Inputs per agent. */
    int token, target, neighbor_weights;
    int motion; /* an mt_motion, which only the host reads */
    /* Inputs per scene. */
    int ego, ego_weights, ade_weights, fde_weights;
    /* Tallies. */
    int neighbor_steps;
    mt_baseline baseline;
    float unit; /* a length; see above */
} mt_head;

void mt_head_declare(mt_head *head, const mt_scene_config *config, const mt_elements *elements, float unit,
                     mt_layout *layout);
void mt_head_build(mt_scope s, const mt_head *head, const mt_scene_config *config, mt_value encoding);

/* Before the scene is prepared: one motion for the ego, then one per neighbour slot. */
void mt_head_observe(const mt_scene *scene, mt_motion *motions);
/* After it. */
void mt_head_count(const mt_head *head, const mt_scene *scene, mt_counts *counts);
void mt_head_fill(const mt_head *head, const mt_elements *elements, const mt_scene *scene,
                  const mt_motion *motions, mt_sample *sample);

/* The agents' poses, from the offsets that the graph gives. */
void mt_head_finish(const mt_head *head, int64_t steps, const mt_sample_outputs *sample,
                    mt_prediction_buffer *buffer);

#endif
