#include "diffusion_planner/agents.h"

enum { BORDER_MARK = 3, EGO_SPEED = 4, NEIGHBOR_WIDTH = 6, NEIGHBOR_LENGTH, NEIGHBOR_TYPE }; /* columns */

static const float weight_of_kept_turn = 0.05F;

static int64_t segments_per_border(const mt_planner_config *c)
{
    return mt_max(c->scene.line_string_len - 1, 1);
}

static int declare_probe_input(mt_layout *layout, int axis, int64_t cols)
{
    return mt_layout_input(layout, (mt_input){MT_ROLE_PROBE_INPUT, MT_F32, {axis, 1, cols}});
}

void mt_agents_declare(mt_agents *a, const mt_planner_config *c, bool with_probe_inputs, mt_layout *layout)
{
    int64_t steps = mt_path_steps(c);
    a->all = mt_layout_axis(layout, "agents", mt_agent_slots(c));
    a->present = mt_layout_axis(layout, "present_agents", mt_agent_slots(c));
    a->borders = mt_layout_axis(layout, "road_borders", c->scene.line_string_num);
    a->all_ranges = mt_layout_ranges(layout, a->all);
    a->present_ranges = mt_layout_ranges(layout, a->present);
    a->border_ranges = mt_layout_ranges(layout, a->borders);
    a->neighbor_steps = mt_layout_counter(layout);
    a->turn_changes = mt_layout_counter(layout);
    a->baseline = mt_baseline_declare(layout);

    a->path = mt_layout_data(layout, MT_F32, (mt_shape){a->all, 1, MT_POSE * steps});
    a->role = mt_layout_labels(layout, a->all);
    a->has_prefix = mt_layout_data(layout, MT_F32, (mt_shape){a->all, 1, 1});
    a->neighbor_weights =
        mt_layout_weights(layout, (mt_shape){a->all, 1, MT_POSE_ERRORS * steps}, a->neighbor_steps);
    a->body = mt_layout_data(layout, MT_F32, (mt_shape){a->all, 1, 2});
    a->motion = mt_layout_data(layout, MT_F32, (mt_shape){a->all, 1, sizeof(mt_motion) / sizeof(float)});
    a->agent = mt_layout_indices(layout, a->present, a->all);
    a->segments = mt_layout_data(layout, MT_F32, (mt_shape){a->borders, segments_per_border(c), MT_SEGMENT});

    a->ego = mt_layout_indices(layout, MT_SAMPLES, a->all);
    a->ego_weights =
        mt_layout_weights(layout, (mt_shape){MT_SAMPLES, 1, MT_POSE_ERRORS * steps}, a->baseline.egos);
    a->box = mt_layout_data(layout, MT_F32, (mt_shape){MT_SAMPLES, 1, MT_BOX_SIZES});
    a->border_weights = mt_layout_weights(layout, (mt_shape){MT_SAMPLES, 1, steps}, a->baseline.egos);
    a->turn = mt_layout_labels(layout, MT_SAMPLES);
    a->turn_weight = mt_layout_weights(layout, (mt_shape){MT_SAMPLES, 1, 1}, a->baseline.egos);
    if (!with_probe_inputs)
        return;
    a->noise = declare_probe_input(layout, a->all, MT_POSE * (mt_state_rows(c) - 1));
    a->time = declare_probe_input(layout, a->all, 1);
    a->delay = declare_probe_input(layout, a->all, 1);
    a->time_share = declare_probe_input(layout, a->all, 1);
}

size_t mt_observed_room(const mt_planner_config *c)
{
    int64_t segments = c->scene.line_string_num * segments_per_border(c);
    return (size_t)(segments * MT_SEGMENT + 2 * mt_agent_slots(c)) * sizeof(float) +
           (size_t)mt_agent_slots(c) * sizeof(mt_motion);
}

/* Writes a road border's segments, padded with repeats, which change no distance. Returns false if the line
 * string is no border or has no segment. */
static bool write_border(const mt_scene_array *lines, int64_t slot, float *segments)
{
    const int64_t points = lines->points;
    const int64_t cols = lines->cols;
    const float *first = mt_scene_point(lines, slot, 0);
    int64_t marked = 0;
    while (marked < points && !(first[marked * cols + BORDER_MARK] > 0.5F))
        marked++;
    int64_t count = 0;
    for (const float *end = first + cols; marked < points && end < first + points * cols; end += cols) {
        const float *start = end - cols;
        if (mt_any_nonzero(start, 2) && mt_any_nonzero(end, 2))
            *(mt_quad *)(segments + MT_SEGMENT * count++) = (mt_quad){start[0], start[1], end[0], end[1]};
    }
    for (int64_t i = count; count > 0 && i < points - 1; i++)
        mt_copy_row(segments + MT_SEGMENT * i, segments, MT_SEGMENT);
    return count > 0;
}

static void write_body(const mt_planner_config *c, const mt_scene_array *past, int64_t slot, float *body)
{
    static const float unseen[NEIGHBOR_TYPE + MT_NEIGHBOR_TYPES];
    const double margins[MT_NEIGHBOR_TYPES] = {c->neighbor_collision_margin_vehicle,
                                               c->neighbor_collision_margin_pedestrian,
                                               c->neighbor_collision_margin_bicycle};
    const float *now = mt_scene_uses(past, slot) ? mt_scene_point(past, slot, past->points - 1) : unseen;
    int type = 0;
    for (int other = 1; other < MT_NEIGHBOR_TYPES; other++)
        type = now[NEIGHBOR_TYPE + other] > now[NEIGHBOR_TYPE + type] ? other : type;
    body[0] = fmaxf(now[NEIGHBOR_LENGTH], 1e-3F) + 2 * (float)margins[type];
    body[1] = fmaxf(now[NEIGHBOR_WIDTH], 1e-3F) + 2 * (float)margins[type];
}

static mt_status observe_turn(const mt_scene_array *indicators, int32_t *turn, mt_error *err)
{
    const float *last = indicators->values + indicators->cols - 1;
    bool changes = truncf(last[0]) != truncf(last[-1]);
    if (changes && !(*last >= 0 && *last < MT_TURN_KEPT))
        return mt_fail(err, MT_BAD_INPUT, "%s[%lld] is %g; expected 0 to 3: mend the scene or leave it out",
                       indicators->name, (long long)indicators->cols - 1, (double)*last);
    *turn = changes ? (int32_t)*last : MT_TURN_KEPT;
    return MT_OK;
}

mt_status mt_agents_observe(mt_observed *out, const mt_planner_config *c, const mt_scene *scene, void *room,
                            mt_error *err)
{
    const mt_scene_array *lines = &scene->arrays[MT_LINE_STRINGS];
    *out = (mt_observed){mt_motion_of(&scene->arrays[MT_EGO_PAST], 0), .motions = room};
    out->bodies = (float *)(out->motions + mt_agent_slots(c));
    out->segments = out->bodies + 2 * mt_agent_slots(c);
    for (int64_t slot = 0; slot < lines->slots; slot++)
        if (lines->used[slot])
            out->border_count += write_border(
                lines, slot, out->segments + out->border_count * segments_per_border(c) * MT_SEGMENT);
    for (int64_t slot = 1; slot < mt_agent_slots(c); slot++) {
        if (mt_scene_uses(&scene->arrays[MT_NEIGHBORS_FUTURE], slot - 1))
            write_body(c, &scene->arrays[MT_NEIGHBORS_PAST], slot - 1, out->bodies + 2 * slot);
        if (mt_scene_uses(&scene->arrays[MT_NEIGHBORS_PAST], slot - 1))
            out->motions[slot] = mt_motion_of(&scene->arrays[MT_NEIGHBORS_PAST], slot - 1);
    }
    return observe_turn(&scene->arrays[MT_TURN_INDICATORS], &out->turn, err);
}

/* A neighbour that has only a future counts in the loss too, unless it would need a frame for its offsets. */
static bool is_agent(const mt_planner_config *c, const mt_scene *scene, int64_t slot)
{
    const mt_scene_array *future = &scene->arrays[MT_NEIGHBORS_FUTURE];
    if (mt_is_present(&scene->arrays[MT_NEIGHBORS_PAST], slot))
        return true;
    return !c->path_coefficients && mt_scene_uses(future, slot) &&
           mt_any_nonzero(mt_scene_point(future, slot, 0), future->points * future->cols);
}

void mt_agents_count(const mt_agents *a, const mt_planner_config *c, const mt_scene *scene,
                     const mt_observed *observed, mt_counts *counts)
{
    counts->of[a->borders] = observed->border_count;
    counts->of[a->all] = counts->of[a->present] = 1;
    for (int64_t slot = 0; slot < mt_agent_slots(c) - 1; slot++) {
        counts->of[a->present] += mt_is_present(&scene->arrays[MT_NEIGHBORS_PAST], slot);
        counts->of[a->all] += is_agent(c, scene, slot);
    }
}

/* Writes the weights of each future step's errors, not yet divided for a mean. */
static void write_step_weights(const mt_planner_config *c, const mt_scene *scene, float *weights)
{
    double speed = fmax(fabs(c->coeff_velocity * scene->arrays[MT_EGO_STATE].values[EGO_SPEED]), 1);
    for (int64_t t = 0; t < c->scene.future_len; t++) {
        double part = c->coeff_timestep.of[t * c->coeff_timestep.count / c->scene.future_len];
        weights += MT_POSE_ERRORS;
        weights[MT_ALONG] = (float)(part * c->coeff_position_lon_loss / speed);
        weights[MT_ACROSS] = (float)(part * c->coeff_position_lat_loss);
        weights[MT_TURNED] = (float)(part * c->coeff_heading_l2_loss);
    }
}

static void write_step(const mt_normalizer *n, int role, const float *pose, float *out)
{
    *(mt_quad *)out = (*(const mt_quad *)pose - *(const mt_quad *)n->mean[mt_future_of(role)]) /
                      *(const mt_quad *)n->deviation[mt_future_of(role)];
}

/* Writes a neighbour's known future steps to its path, with their weights. Returns how many there are. */
static int64_t write_future(const mt_normalizer *n, const mt_scene_array *future, int64_t slot,
                            const float *step_weights, float *path, float *weights)
{
    const int64_t steps = future->points;
    const float *pose = mt_scene_point(future, slot, 0);
    int64_t known = 0;
    for (int64_t step = 1; step <= steps; step++, pose += MT_POSE) {
        if (!mt_any_nonzero(pose, MT_POSE))
            continue;
        write_step(n, MT_ROLE_NEIGHBOR, pose, path + step * MT_POSE);
        mt_copy_row(weights + step * MT_POSE_ERRORS, step_weights + step * MT_POSE_ERRORS, MT_POSE_ERRORS);
        known++;
    }
    return known;
}

static void fill_neighbors(const mt_agents *a, const mt_planner_config *c, const mt_normalizer *n,
                           const mt_scene *scene, const mt_observed *observed, mt_sample *sample)
{
    const mt_scene_array *past = &scene->arrays[MT_NEIGHBORS_PAST];
    const mt_scene_array *future = &scene->arrays[MT_NEIGHBORS_FUTURE];
    const float *step_weights = mt_sample_floats(sample, a->ego_weights, 0);
    int32_t agent = 0;
    for (int64_t slot = 0, present = 0; slot < mt_agent_slots(c) - 1; slot++) {
        if (!is_agent(c, scene, slot))
            continue;
        float *path = mt_sample_floats(sample, a->path, ++agent);
        float *weights = mt_sample_floats(sample, a->neighbor_weights, agent);
        *mt_sample_integer(sample, a->role, agent) = MT_ROLE_NEIGHBOR;
        mt_sample_set_slot(sample, a->all, agent, 1 + slot);
        if (mt_is_present(past, slot)) {
            *mt_sample_integer(sample, a->agent, ++present) = agent;
            mt_sample_set_slot(sample, a->present, present, 1 + slot);
            mt_copy_row(path, mt_scene_point(past, slot, past->points - 1), MT_POSE);
            memcpy(mt_sample_floats(sample, a->motion, agent), &observed->motions[1 + slot],
                   sizeof(mt_motion));
        }
        if (!mt_scene_uses(future, slot))
            continue;
        mt_copy_row(mt_sample_floats(sample, a->body, agent), observed->bodies + 2 * (1 + slot), 2);
        sample->counters[a->neighbor_steps] +=
            (double)write_future(n, future, slot, step_weights, path, weights);
    }
}

/* The ego is a sample's agent 0, as its zeroed indices and role already say. */
static void fill_ego(const mt_agents *a, const mt_planner_config *c, const mt_normalizer *n,
                     const mt_scene *scene, mt_sample *sample)
{
    const mt_scene_array *future = &scene->arrays[MT_EGO_FUTURE];
    float *path = mt_sample_floats(sample, a->path, 0);
    float *weights = mt_sample_floats(sample, a->ego_weights, 0);
    int64_t horizon = mt_min(c->ego_prediction_horizon, future->points);
    mt_copy_row(path, scene->arrays[MT_EGO_STATE].values, MT_POSE);
    mt_copy_row(mt_sample_floats(sample, a->box, 0), scene->arrays[MT_EGO_SHAPE].values, MT_BOX_SIZES);
    /* A coefficient spans the whole future, so no first steps can be kept free of noise. */
    *mt_sample_floats(sample, a->has_prefix, 0) = c->path_coefficients ? 0 : 1;
    if (scene->lacks_future) {
        memset(weights, 0, (size_t)(MT_POSE_ERRORS * mt_path_steps(c)) * sizeof *weights);
        return;
    }
    for (int64_t step = 1; step <= future->points; step++) {
        write_step(n, MT_ROLE_EGO, mt_scene_point(future, 0, step - 1), path + step * MT_POSE);
        for (int i = 0; i < MT_POSE_ERRORS; i++)
            weights[step * MT_POSE_ERRORS + i] *= step <= horizon ? 1 / (float)horizon : 0;
        if (c->coeff_road_border_loss > 0)
            mt_sample_floats(sample, a->border_weights, 0)[step] = 1 / (float)future->points;
    }
}

void mt_agents_fill(const mt_agents *a, const mt_planner_config *c, const mt_normalizer *n,
                    const mt_scene *scene, const mt_observed *observed, mt_sample *sample)
{
    /* The neighbours copy the ego's weights before those become a mean. */
    write_step_weights(c, scene, mt_sample_floats(sample, a->ego_weights, 0));
    fill_neighbors(a, c, n, scene, observed, sample);
    fill_ego(a, c, n, scene, sample);
    memcpy(mt_sample_floats(sample, a->segments, 0), observed->segments,
           (size_t)(observed->border_count * segments_per_border(c) * MT_SEGMENT) * sizeof(float));
    *mt_sample_integer(sample, a->turn, 0) = observed->turn;
    sample->counters[a->turn_changes] = observed->turn != MT_TURN_KEPT;
    if (scene->lacks_future)
        return;
    *mt_sample_floats(sample, a->turn_weight, 0) = observed->turn == MT_TURN_KEPT ? weight_of_kept_turn : 1;
    mt_baseline_fill(a->baseline, &observed->ego, scene, sample);
}
