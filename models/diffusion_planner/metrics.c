/* metrics.c - Diffusion Planner's validation metrics, under its names, from one scene's zero-noise paths. */
#include "diffusion_planner/path_metrics.h"
#include "diffusion_planner/poses.h"

/* Those from LATERAL to ROAD_BORDER also go into each scene's own file. */
enum {
    ADE,
    FDE,
    EGO,
    NEIGHBOR,
    LATERAL,
    LONGITUDINAL,
    SIMPLE_L2,
    POSITION_L2,
    HEADING_L2,
    COSINE,
    NEIGHBOR_MARGIN,
    ROAD_BORDER,
    TURN,
    TURN_CHANGE,
    METRICS
};

static const char *const names[METRICS] = {
    [ADE] = "ade",
    [FDE] = "fde",
    [EGO] = "avg_loss_ego",
    [NEIGHBOR] = "avg_loss_neighbor",
    [LATERAL] = "ego_position_lat_loss",
    [LONGITUDINAL] = "ego_position_lon_loss",
    [SIMPLE_L2] = "ego_simple_l2_loss",
    [POSITION_L2] = "ego_position_l2_loss",
    [HEADING_L2] = "ego_heading_l2_loss",
    [COSINE] = "ego_cosine_similarity_loss",
    [NEIGHBOR_MARGIN] = "ego_neighbor_margin_loss",
    [ROAD_BORDER] = "ego_road_border_loss",
    [TURN] = "turn_indicator_accuracy",
    [TURN_CHANGE] = "turn_indicator_change_accuracy",
};

static const int64_t margin_steps[] = {1, 21, 41, 61, 80};

static const struct horizon {
    const char *name;
    int64_t step;
} horizons[] = {{"loss_ego_3sec", 30}, {"loss_ego_5sec", 50}, {"loss_ego_8sec", 80}};

static bool needs_egos_future(int metric)
{
    return metric != NEIGHBOR && metric < ROAD_BORDER;
}

void mt_planner_declare_metrics(mt_scope s, const mt_planner *m)
{
    const mt_agents *a = &m->agents;
    for (int i = 0; i < METRICS; i++)
        mt_measure_on_host(s, names[i],
                           i == NEIGHBOR          ? a->neighbor_steps
                           : i == TURN_CHANGE     ? a->turn_changes
                           : needs_egos_future(i) ? a->baseline.egos
                                                  : MT_COUNTER_SAMPLES);
    mt_measure_counter(s, "turn_indicator_change_total", a->turn_changes, -1);
    mt_baseline_measure(s, a->baseline);
    mt_declare_path_metrics(s, m);
}

static double square_of(double complex z)
{
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

static double complex direction_of(double complex heading)
{
    return heading / fmax(sqrt(square_of(heading)), MT_LEAST_HEADING);
}

static double miss_at(const mt_planner *m, const mt_sample_outputs *sample, int64_t step)
{
    mt_pose truth;
    mt_find_truth(m, sample, 0, step, &truth);
    return sqrt(square_of(mt_predicted_pose(m, sample, 0, step).place - truth.place));
}

static void measure_ego(const mt_planner *m, const mt_sample_outputs *sample, double *numbers)
{
    double share = 1 / (double)m->config.scene.future_len;
    for (int64_t step = 1; step <= m->config.scene.future_len; step++) {
        mt_pose truth;
        mt_pose got = mt_predicted_pose(m, sample, 0, step);
        mt_find_truth(m, sample, 0, step, &truth);
        double complex gap = (got.place - truth.place) * conj(truth.heading);
        numbers[FDE] = miss_at(m, sample, step);
        numbers[ADE] += share * numbers[FDE];
        numbers[LATERAL] += share * fabs(cimag(gap));
        numbers[LONGITUDINAL] += share * fabs(creal(gap));
        numbers[POSITION_L2] += share * square_of(got.place - truth.place);
        numbers[HEADING_L2] += share * square_of(got.heading - truth.heading);
        numbers[COSINE] += share * (1 - creal(got.heading * conj(truth.heading)));
        numbers[ROAD_BORDER] += share * sample->outputs[MT_OUTPUT_BORDER][step];
    }
    numbers[EGO] = numbers[SIMPLE_L2] = (numbers[POSITION_L2] + numbers[HEADING_L2]) / MT_POSE;
}

static double neighbor_squares(const mt_planner *m, const mt_sample_outputs *sample)
{
    double sum = 0;
    for (int64_t agent = 1; agent < sample->counts.of[m->agents.all]; agent++) {
        for (int64_t step = 1; step <= m->config.scene.future_len; step++) {
            mt_pose truth;
            mt_pose got = mt_predicted_pose(m, sample, agent, step);
            if (mt_find_truth(m, sample, agent, step, &truth))
                sum += square_of(got.place - truth.place) + square_of(got.heading - truth.heading);
        }
    }
    return sum / MT_POSE;
}

/* The deepest overlap of the ego's predicted box with any neighbour's true box, margin included. */
static double deepest_overlap(const mt_planner *m, const mt_sample_outputs *sample, int64_t step)
{
    const float *sizes = sample->inputs[m->agents.box];
    mt_pose ego = mt_predicted_pose(m, sample, 0, step);
    double complex ahead = direction_of(ego.heading);
    mt_box own = mt_box_around(ego.place + ahead * (sizes[MT_WHEELBASE] / 2), ahead, sizes[MT_BOX_LENGTH],
                               sizes[MT_BOX_WIDTH]);
    double deepest = 0;
    for (int64_t agent = 1; agent < sample->counts.of[m->agents.all]; agent++) {
        const float *body = (const float *)sample->inputs[m->agents.body] + 2 * agent;
        mt_pose truth;
        if (!mt_find_truth(m, sample, agent, step, &truth))
            continue;
        mt_box other = mt_box_around(truth.place, direction_of(truth.heading), body[0], body[1]);
        deepest = fmax(deepest, mt_boxes_overlap(&own, &other));
    }
    return deepest;
}

static int predicted_turn(const mt_sample_outputs *sample)
{
    const float *logits = sample->outputs[MT_OUTPUT_TURN_LOGITS];
    int best = 0;
    for (int turn = 1; turn < MT_TURN_CLASSES; turn++)
        best = logits[turn] > logits[best] ? turn : best;
    return best;
}

static void measure_as_upstream(const mt_planner *m, const mt_sample_outputs *sample, double numbers[METRICS])
{
    int64_t steps = m->config.scene.future_len;
    int32_t turn = *(const int32_t *)sample->inputs[m->agents.turn];
    measure_ego(m, sample, numbers);
    numbers[NEIGHBOR] = neighbor_squares(m, sample);
    for (int i = 0; i < MT_COUNT(margin_steps) && margin_steps[i] <= steps; i++)
        numbers[NEIGHBOR_MARGIN] += deepest_overlap(m, sample, margin_steps[i]) / (double)steps;
    numbers[TURN] = predicted_turn(sample) == turn;
    numbers[TURN_CHANGE] = turn == MT_TURN_KEPT ? 0 : numbers[TURN];
    for (int i = 0; !mt_knows_egos_future(m, sample) && i < METRICS; i++)
        numbers[i] = needs_egos_future(i) ? 0 : numbers[i];
}

void mt_planner_measure(const void *state, const mt_sample_outputs *sample, double *numbers)
{
    measure_as_upstream(state, sample, numbers);
    mt_measure_paths(state, sample, numbers + METRICS);
}

static void list_figures(const mt_planner *m, const mt_sample_outputs *sample, mt_figure_list *figures)
{
    double numbers[METRICS] = {0};
    const bool is_known = mt_knows_egos_future(m, sample);
    measure_as_upstream(m, sample, numbers);
    mt_figure_add(figures, MT_TURN_FIGURE, predicted_turn(sample));
    mt_figure_add(figures, "loss_ego_total", is_known ? numbers[EGO] : NAN);
    for (int i = 0; i < MT_COUNT(horizons) && horizons[i].step <= m->config.scene.future_len; i++)
        mt_figure_add(figures, horizons[i].name, is_known ? miss_at(m, sample, horizons[i].step) : NAN);
    for (int i = LATERAL; i <= ROAD_BORDER; i++)
        mt_figure_add(figures, names[i], is_known || !needs_egos_future(i) ? numbers[i] : NAN);
}

void mt_planner_finish(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer)
{
    const mt_planner *m = state;
    int64_t size = MT_POSE * m->config.scene.future_len;
    buffer->elements = sample->counts.of[m->agents.present];
    for (int64_t e = 0; e < buffer->elements; e++) {
        const int64_t agent = mt_present_agent(m, sample, e);
        buffer->slots[e] = sample->identities[m->agents.present][2 * e + 1];
        memcpy(buffer->values + e * size, sample->outputs[MT_OUTPUT_PATHS] + mt_pose_offset(m, agent, 1),
               (size_t)size * sizeof(float));
        for (int64_t i = 0; i < m->config.num_samples; i++)
            memcpy(buffer->sampled + (e * m->config.num_samples + i) * size,
                   mt_sampled_future(m, sample, agent, i), (size_t)size * sizeof(float));
    }
    list_figures(m, sample, &buffer->figures);
}
