#include "scene_encoder/head.h"

#include "layers/layers.h"

enum { PAIRS = MT_POSE / 2 }; /* distances per step: position, then heading */

void mt_head_declare(mt_head *head, const mt_scene_config *c, const mt_elements *elements, float unit,
                     mt_layout *layout)
{
    head->unit = unit;
    head->agents = mt_layout_axis(layout, "agents", 1 + c->agent_num);
    head->neighbor_steps = mt_layout_counter(layout);
    head->baseline = mt_baseline_declare(layout);
    head->token = mt_layout_indices(layout, head->agents, elements->tokens);
    head->target = mt_layout_data(layout, MT_F32, (mt_shape){head->agents, 1, MT_POSE * c->future_len});
    head->motion =
        mt_layout_data(layout, MT_F32, (mt_shape){head->agents, 1, sizeof(mt_motion) / sizeof(float)});
    head->neighbor_weights =
        mt_layout_weights(layout, (mt_shape){head->agents, 1, PAIRS * c->future_len}, head->neighbor_steps);
    mt_shape per_scene = {MT_SAMPLES, 1, PAIRS * c->future_len};
    head->ego = mt_layout_indices(layout, MT_SAMPLES, head->agents);
    head->ego_weights = mt_layout_weights(layout, per_scene, head->baseline.egos);
    head->ade_weights = mt_layout_weights(layout, per_scene, head->baseline.egos);
    head->fde_weights = mt_layout_weights(layout, per_scene, head->baseline.egos);
}

static mt_value offset_scales(mt_scope s, int64_t steps, float unit)
{
    float *fill = NULL;
    mt_value table = mt_table_value(s, "offset scales", 1, MT_POSE * steps, &fill);
    for (int64_t step = 1; fill && step <= steps; step++, fill += MT_POSE) {
        fill[0] = fill[1] = (float)step * unit;
        fill[2] = fill[3] = unit;
    }
    return table;
}

void mt_head_build(mt_scope s, const mt_head *head, const mt_scene_config *c, mt_value encoding)
{
    mt_value x = mt_gather(s, encoding, mt_batch_input(s, head->token));
    x = mt_gelu(s, mt_linear(mt_sub(s, "fc1"), x, (mt_linear_spec){c->hidden_dim, c->hidden_dim}));
    x = mt_linear(mt_sub(s, "fc2"), x,
                  (mt_linear_spec){c->hidden_dim, MT_POSE * c->future_len, MT_INIT_SMALL_NORMAL, true});
    mt_value offsets = mt_scale(s, x, 1, offset_scales(s, c->future_len, head->unit));
    if (s.graph->predicts)
        mt_mark_output(s, "poses", offsets, 1 + c->agent_num);

    mt_value target = mt_batch_input(s, head->target);
    mt_value ego = mt_batch_input(s, head->ego);
    mt_value ego_metres = mt_gather(s, mt_distance(s, offsets, target, 0), ego);
    mt_value errors = mt_distance(s, offsets, target, head->unit);
    mt_value ego_errors = mt_gather(s, errors, ego);
    mt_measure(s, "ego_loss", ego_errors, mt_batch_input(s, head->ego_weights), 1);
    mt_measure(s, "neighbor_loss", errors, mt_batch_input(s, head->neighbor_weights), c->alpha_neighbor_loss);
    mt_measure(s, "ade", ego_metres, mt_batch_input(s, head->ade_weights), 0);
    mt_measure(s, "fde", ego_metres, mt_batch_input(s, head->fde_weights), 0);
    mt_baseline_measure(s, head->baseline);
}

void mt_head_observe(const mt_scene *scene, mt_motion *motions)
{
    const mt_scene_array *neighbors = &scene->arrays[MT_NEIGHBORS_PAST];
    motions[0] = mt_motion_of(&scene->arrays[MT_EGO_PAST], 0);
    for (int64_t slot = 0; slot < neighbors->slots; slot++)
        if (neighbors->used[slot])
            motions[1 + slot] = mt_motion_of(neighbors, slot);
}

void mt_head_count(const mt_head *head, const mt_scene *scene, mt_counts *counts)
{
    const mt_scene_array *past = &scene->arrays[MT_NEIGHBORS_PAST];
    counts->of[head->agents] = 1;
    for (int64_t slot = 0; slot < past->slots; slot++)
        counts->of[head->agents] += mt_is_present(past, slot);
}

/* Zeroes a motion's step if the settings hide the previous pose from the encoder, since the head may not use
 * it either. */
static mt_motion as_seen(mt_motion motion, const mt_scene_array *prepared_past, int64_t slot)
{
    if (!mt_any_nonzero(mt_scene_point(prepared_past, slot, prepared_past->points - 2), MT_POSE))
        motion.step[0] = motion.step[1] = 0;
    return motion;
}

static void fill_ego(const mt_head *head, const mt_scene *scene, const mt_motion *motion, bool knows_future,
                     mt_sample *sample)
{
    const mt_scene_array *future = &scene->arrays[MT_EGO_FUTURE];
    mt_motion seen = as_seen(*motion, &scene->arrays[MT_EGO_PAST], 0);
    memcpy(mt_sample_floats(sample, head->motion, 0), &seen, sizeof seen);
    if (!knows_future)
        return;
    mt_baseline_fill(head->baseline, motion, scene, sample);
    float share = 1.0F / (float)future->points;
    for (int64_t t = 0; t < future->points; t++) {
        mt_motion_offset(&seen, mt_scene_point(future, 0, t), t + 1,
                         mt_sample_floats(sample, head->target, 0) + t * MT_POSE);
        mt_sample_floats(sample, head->ego_weights, 0)[t * PAIRS] = share;
        mt_sample_floats(sample, head->ego_weights, 0)[t * PAIRS + 1] = share;
        mt_sample_floats(sample, head->ade_weights, 0)[t * PAIRS] = share;
    }
    mt_sample_floats(sample, head->fde_weights, 0)[(future->points - 1) * PAIRS] = 1;
}

static void fill_neighbor(const mt_head *head, const mt_scene *scene, const mt_motion *motion, int64_t slot,
                          mt_sample *sample, int64_t agent)
{
    const mt_scene_array *future = &scene->arrays[MT_NEIGHBORS_FUTURE];
    mt_motion seen = as_seen(*motion, &scene->arrays[MT_NEIGHBORS_PAST], slot);
    memcpy(mt_sample_floats(sample, head->motion, agent), &seen, sizeof seen);
    float *weights = mt_sample_floats(sample, head->neighbor_weights, agent);
    float *target = mt_sample_floats(sample, head->target, agent);
    int64_t known_steps = 0;
    for (int64_t t = 0; mt_scene_uses(future, slot) && t < future->points; t++) {
        const float *truth = mt_scene_point(future, slot, t);
        if (!mt_any_nonzero(truth, MT_POSE))
            continue;
        mt_motion_offset(&seen, truth, t + 1, target + t * MT_POSE);
        weights[t * PAIRS] = weights[t * PAIRS + 1] = 1;
        known_steps++;
    }
    sample->counters[head->neighbor_steps] += (double)known_steps;
}

/* The ego is a sample's agent 0 and token 0, as its zeroed indices already say. */
void mt_head_fill(const mt_head *head, const mt_elements *elements, const mt_scene *scene,
                  const mt_motion *motions, bool knows_future, mt_sample *sample)
{
    const mt_scene_array *past = &scene->arrays[MT_NEIGHBORS_PAST];
    fill_ego(head, scene, &motions[0], knows_future, sample);
    int32_t token = 0;
    int64_t agent = 0;
    for (int64_t slot = 0; slot < past->slots; slot++) {
        token += mt_element_is_valid(elements, scene, MT_KIND_NEIGHBOR, slot);
        if (!mt_is_present(past, slot))
            continue;
        *mt_sample_integer(sample, head->token, ++agent) = token;
        mt_sample_set_slot(sample, head->agents, agent, 1 + slot);
        fill_neighbor(head, scene, &motions[1 + slot], slot, sample, agent);
    }
}

void mt_head_finish(const mt_head *head, int64_t steps, const mt_sample_outputs *sample,
                    mt_prediction_buffer *buffer)
{
    const mt_motion *m = sample->inputs[head->motion];
    const float *offset = sample->outputs[0];
    float *pose = buffer->values;
    buffer->elements = sample->counts.of[head->agents];
    for (int64_t agent = 0; agent < buffer->elements; agent++, m++) {
        buffer->slots[agent] = sample->identities[head->agents][2 * agent + 1];
        for (int64_t step = 1; step <= steps; step++, pose += MT_POSE, offset += MT_POSE) {
            for (int i = 0; i < MT_POSE; i++)
                pose[i] = offset[i] + (m->pose[i] + (i < 2 ? (float)step * m->step[i] : 0));
            float length = fmaxf(hypotf(pose[2], pose[3]), 1e-12F);
            pose[2] /= length;
            pose[3] /= length;
        }
    }
}
