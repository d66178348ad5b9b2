/* graph.c - the planner's programs: the four terms of the loss and, in a program that predicts, the
 * sampler's outputs. */
#include "diffusion_planner/denoiser.h"

#include "layers/layers.h"
#include "scene/encoder.h"

enum { LONGEST_DELAY = 5, STEPS_PER_MARK = 10 };

typedef struct building {
    mt_scope s;
    const mt_planner *m;
    mt_denoiser denoiser;
    mt_value pooled; /* the mean of the encoding over all slots */
} building;

static mt_value input(const building *b, int which)
{
    return mt_batch_input(b->s, which);
}

static mt_value of_ego(const building *b, mt_value of_agents)
{
    return mt_gather(b->s, of_agents, input(b, b->m->agents.ego));
}

/* The normalised paths that the denoiser's states stand for. */
static mt_value paths_of(const building *b, mt_value states)
{
    return b->m->config.path_coefficients ? mt_offsets_to_paths(b->s, &b->m->offsets, states) : states;
}

/* A table with a row for each of the first `roles` roles, which repeats the role's statistics for every step
 * of a path. `of_array` is the normaliser's means or its deviations. */
static mt_value by_role(const building *b, const char *name, float *const of_array[MT_SCENE_ARRAYS],
                        int roles)
{
    int64_t cols = MT_POSE * mt_path_steps(&b->m->config);
    float *fill = NULL;
    mt_value table = mt_table_value(b->s, name, roles, cols, &fill);
    for (int64_t i = 0; fill && i < roles * cols; i++)
        fill[i] = of_array[mt_future_of((int)(i / cols))][i % MT_POSE];
    return table;
}

static mt_value in_metres(const building *b, mt_value paths)
{
    const mt_normalizer *n = &b->m->normalizer;
    mt_value roles = input(b, b->m->agents.role);
    mt_value deviations =
        mt_table_rows(b->s, by_role(b, "future deviations", n->deviation, MT_AGENT_ROLES), roles);
    mt_value means = mt_table_rows(b->s, by_role(b, "future means", n->mean, MT_AGENT_ROLES), roles);
    return mt_multiply(b->s, paths, deviations, 0, means);
}

static mt_value ego_in_metres(const building *b, mt_value ego_paths)
{
    const mt_normalizer *n = &b->m->normalizer;
    mt_value deviations = by_role(b, "ego's future deviations", n->deviation, MT_ROLE_EGO + 1);
    return mt_multiply(b->s, ego_paths, deviations, 0,
                       by_role(b, "ego's future means", n->mean, MT_ROLE_EGO + 1));
}

static mt_value border_intrusion(const building *b, mt_value ego_paths)
{
    const mt_planner *m = b->m;
    mt_intrusion_spec spec = {.margin = m->config.road_border_margin,
                              .edge_points = (int)m->config.road_border_n_interp + 1};
    spec.box = input(b, m->agents.box);
    spec.segments = input(b, m->agents.segments);
    spec.ranges = input(b, m->agents.border_ranges);
    return mt_box_intrusion(b->s, ego_in_metres(b, ego_paths), &spec);
}

/* The turn indicator's logits, from the ego's x and y at steps 1, 11, 21, ..., followed by the pooled
 * encoding. */
static mt_value turn_logits(const building *b, mt_value ego_paths)
{
    mt_scope s = mt_sub(b->s, "turn_indicator_predictor");
    mt_dtype type = s.graph->model_spec->activation;
    int64_t marks = b->m->config.scene.future_len / STEPS_PER_MARK;
    int64_t width = b->m->config.scene.hidden_dim;
    int64_t cols = mt_padded(2 * marks + width);
    mt_value x = mt_pick(s, b->pooled, (mt_picking){width, 1, .to = 2 * marks}, cols, type);
    if (marks > 0)
        x = mt_add(s, x,
                   mt_pick(s, ego_paths, (mt_picking){2, marks, MT_POSE, MT_POSE * STEPS_PER_MARK, 0, 2},
                           cols, type));
    return mt_linear(s, x, (mt_linear_spec){2 * marks + width, MT_TURN_CLASSES, .f32 = true});
}

static void take_probe_draws(const building *b, mt_diffusion *draws)
{
    const mt_agents *a = &b->m->agents;
    mt_dims future = {2, {mt_state_rows(&b->m->config) - 1, MT_POSE}};
    draws->noise = mt_probe_input(b->s, "noise", a->noise, mt_agent_slots(&b->m->config), future);
    draws->time = mt_probe_input(b->s, "t", a->time, MT_ONE_PER_SAMPLE, (mt_dims){0});
    draws->prefix_end = mt_probe_input(b->s, "delay", a->delay, MT_ONE_PER_SAMPLE, (mt_dims){0});
    draws->time_share =
        mt_probe_input(b->s, "mask_coeff", a->time_share, MT_ONE_PER_BATCH, (mt_dims){1, {1}});
}

/* Draw the noise, the diffusion time, and the delay: the last step that stays clean. The delay is drawn as
 * a real number, of which only the whole part counts. */
static void draw(const building *b, mt_diffusion *draws)
{
    mt_shape one = {b->m->agents.all, 1, 1};
    mt_shape future = {b->m->agents.all, 1, MT_POSE * (mt_state_rows(&b->m->config) - 1)};
    draws->noise = mt_random_values(mt_sub(b->s, "noise"), future, MT_DRAW_NORMAL, 0, 1);
    draws->time =
        mt_random_values(mt_sub(b->s, "t"), one, MT_DRAW_PER_SAMPLE, MT_LEAST_TIME, 1 - MT_LEAST_TIME);
    draws->prefix_end =
        mt_random_values(mt_sub(b->s, "delay"), one, MT_DRAW_PER_SAMPLE, 0, LONGEST_DELAY + 1);
    draws->time_share = mt_random_values(mt_sub(b->s, "mask_coeff"), one, MT_DRAW_PER_STEP, 0, 1);
}

/* The skip connection of offsets.h: alpha x + sigma^2 y, which is y + alpha (x - alpha y). Each agent's alpha
 * is what the forward diffusion makes of ones, without noise. */
static mt_value add_skip(const building *b, mt_diffusion from, mt_shape of_times, mt_value x, mt_value y)
{
    mt_scope s = b->s;
    const int64_t cols = mt_shape_of(s, y).cols;
    float *fill = NULL;
    mt_value ones = mt_table_value(s, "a state of ones", 1, cols, &fill);
    for (int64_t i = 0; fill && i < cols; i++)
        fill[i] = 1;
    from.clean = mt_multiply(s, from.clean, ones, -1, ones);
    from.noise = mt_scale(s, from.noise, 0, MT_NONE);
    mt_value times;
    mt_value alpha = mt_convert(s, mt_diffuse(s, &from, cols, of_times, &times), MT_F32);
    x = mt_pick(s, x, (mt_picking){cols, 1}, cols, MT_F32);
    x = mt_multiply(s, y, mt_scale(s, alpha, -1, MT_NONE), 0, x);
    return mt_multiply(s, x, alpha, 0, y);
}

static void build_loss(const building *b)
{
    mt_scope s = b->s;
    const mt_planner_config *c = &b->m->config;
    const mt_agents *a = &b->m->agents;
    mt_diffusion from = {
        .clean = input(b, mt_state_input(b->m)), .first_beta = MT_FIRST_BETA, .last_beta = MT_LAST_BETA};
    from.has_prefix = input(b, a->has_prefix);
    (b->m->is_probed ? take_probe_draws : draw)(b, &from);
    /* A scene's agents share their draws of the time, and only its first, the ego, has a prefix. So the
     * second agent's times are those of all the neighbours. */
    from.ranges = input(b, a->all_ranges);
    mt_shape of_roles = {MT_SAMPLES, MT_AGENT_ROLES, mt_padded(mt_state_rows(c))};
    mt_value times;
    mt_value noised = mt_diffuse(s, &from, mt_padded(MT_POSE * mt_state_rows(c)), of_roles, &times);
    mt_conditioning conditioning = mt_condition_on(&b->denoiser, times);
    mt_value paths = mt_denoise(&b->denoiser, noised, &conditioning);
    mt_value truth = from.clean;
    if (c->path_coefficients) {
        paths = paths_of(b, add_skip(b, from, of_roles, noised, paths));
        truth = input(b, a->path);
    }

    mt_value errors = mt_pose_error(s, paths, truth);
    mt_value ego = of_ego(b, paths);
    mt_value true_ego = of_ego(b, truth);
    mt_value ego_errors = mt_pose_error(s, ego, true_ego);
    mt_value turn = mt_cross_entropy(s, turn_logits(b, true_ego), input(b, a->turn), NULL);
    mt_value border = border_intrusion(b, ego);
    mt_measure(s, "ego_planning_loss", ego_errors, input(b, a->ego_weights), c->alpha_planning_loss);
    mt_measure(s, "neighbor_prediction_loss", errors, input(b, a->neighbor_weights),
               c->scene.alpha_neighbor_loss);
    mt_measure(s, "turn_indicator_loss", turn, input(b, a->turn_weight), 1);
    mt_measure(s, "road_border_loss", border, input(b, a->border_weights), c->coeff_road_border_loss);
}

/* Each agent's paths from noise, one after another in a row, in metres. */
static mt_value sampled_paths(const building *b, const mt_conditioning *conditioning)
{
    const mt_planner_config *c = &b->m->config;
    const int64_t cols = MT_POSE * mt_path_steps(c);
    mt_value all = MT_NONE;
    for (int draw = 1; draw <= c->num_samples; draw++) {
        mt_value paths = in_metres(b, paths_of(b, mt_sample_paths(&b->denoiser, *conditioning, draw)));
        paths = mt_pick(b->s, paths, (mt_picking){cols, 1, .to = (draw - 1) * cols}, c->num_samples * cols,
                        MT_F32);
        all = all.id ? mt_add(b->s, all, paths) : paths;
    }
    return all;
}

static void build_prediction(const building *b)
{
    mt_scope s = b->s;
    const mt_planner_config *c = &b->m->config;
    const mt_conditioning conditioning = mt_condition_sampler(&b->denoiser);
    mt_value paths = paths_of(b, mt_sample_paths(&b->denoiser, conditioning, 0));
    mt_value ego = of_ego(b, paths);
    mt_value logits = turn_logits(b, ego);
    paths = in_metres(b, paths);
    if (b->m->is_probed) {
        int64_t cols = MT_POSE * c->scene.future_len;
        paths = mt_gather(s, paths, input(b, b->m->agents.agent));
        paths = mt_pick(s, paths, (mt_picking){cols, 1, MT_POSE}, cols, MT_F32);
        mt_mark_output_as(s, "prediction", paths, mt_agent_slots(c),
                          (mt_dims){2, {c->scene.future_len, MT_POSE}});
        mt_mark_output(s, "turn_indicator_logit", logits, MT_ONE_PER_SAMPLE);
        return;
    }
    mt_mark_output(s, "paths", paths, mt_agent_slots(c));
    mt_mark_output(s, "turn_indicator_logit", logits, MT_ONE_PER_SAMPLE);
    mt_mark_output(s, "border", border_intrusion(b, ego), MT_ONE_PER_SAMPLE);
    if (c->num_samples > 0)
        mt_mark_output(s, "sampled_paths", sampled_paths(b, &conditioning), mt_agent_slots(c));
    mt_planner_declare_metrics(s, b->m);
}

void mt_planner_build(const void *state, mt_scope root)
{
    const mt_planner *m = state;
    mt_value encoding = mt_encode_scene(mt_sub(root, "encoder"), &m->config.scene, &m->elements);
    building b = {mt_sub(root, "decoder"), m};
    b.pooled = mt_sample_sum(b.s, encoding, input(&b, m->elements.ranges), 1 / (float)m->elements.slots);
    mt_denoiser_start(&b.denoiser, mt_sub(b.s, "dit"), m, encoding);
    build_loss(&b);
    if (root.graph->predicts || m->is_probed)
        build_prediction(&b);
}
