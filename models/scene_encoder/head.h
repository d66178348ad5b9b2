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
    int agents; /* the ragged axis of each scene's ego, followed by its neighbours that are present */
    /* Inputs per agent: the index of its token, its true offsets, and the weights of a neighbour's steps in
     * the loss. */
    int token, target, neighbor_weights;
    int motion; /* an mt_motion, which only the host reads */
    /* Inputs per scene: the index of its ego among the agents, and the weights of the ego's steps in the
     * loss, the ADE and the FDE. */
    int ego, ego_weights, ade_weights, fde_weights;
    /* Counters: the neighbours' known future steps, and the baseline's. */
    int neighbor_steps;
    mt_baseline baseline;
    float unit; /* the length that scales the offsets: MT_DRIVING_UNIT, or for tracks one from the data */
} mt_head;

/* Adds the head's axis, inputs and counters to the batch layout. */
void mt_head_declare(mt_head *head, const mt_scene_config *config, const mt_elements *elements, float unit,
                     mt_layout *layout);
/* Builds the head, its loss and its metrics on the encoder's tokens. */
void mt_head_build(mt_scope s, const mt_head *head, const mt_scene_config *config, mt_value encoding);

/* Call it before mt_scene_prepare. Writes one motion for the ego, then one for each neighbour slot. */
void mt_head_observe(const mt_scene *scene, mt_motion *motions);
/* Call these two after mt_scene_prepare, and on either side of mt_sample_start. Unless `knows_future`, the
 * ego counts in no loss or metric. */
void mt_head_count(const mt_head *head, const mt_scene *scene, mt_counts *counts);
void mt_head_fill(const mt_head *head, const mt_elements *elements, const mt_scene *scene,
                  const mt_motion *motions, bool knows_future, mt_sample *sample);

/* Writes the agents' predicted poses, from the offsets that the graph gives. */
void mt_head_finish(const mt_head *head, int64_t steps, const mt_sample_outputs *sample,
                    mt_prediction_buffer *buffer);

#endif
