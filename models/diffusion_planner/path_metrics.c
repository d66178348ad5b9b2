#include "diffusion_planner/path_metrics.h"

#include "diffusion_planner/poses.h"
#include "diffusion_planner/smoothing.h"
#include "diffusion_planner/smoothness.h"

/* Each FDE follows its ADE, and each true acceleration its predicted one. */
enum {
    NEIGHBOR_ADE,
    NEIGHBOR_FDE,
    BASELINE_ADE,
    BASELINE_FDE,
    EGO_ACCELERATION,
    EGO_TRUE_ACCELERATION,
    NEIGHBOR_ACCELERATION,
    NEIGHBOR_TRUE_ACCELERATION,
    JERK,
    CURVATURE_RATE,
    METRICS
};

static const struct metric {
    const char *name;
    bool is_of_data; /* the weights play no part in it */
} metrics[METRICS] = {
    [NEIGHBOR_ADE] = {"neighbor_ade"},
    [NEIGHBOR_FDE] = {"neighbor_fde"},
    [BASELINE_ADE] = {"neighbor_constant_velocity_ade", true},
    [BASELINE_FDE] = {"neighbor_constant_velocity_fde", true},
    [EGO_ACCELERATION] = {"ego_acceleration"},
    [EGO_TRUE_ACCELERATION] = {"ego_true_acceleration", true},
    [NEIGHBOR_ACCELERATION] = {"neighbor_acceleration"},
    [NEIGHBOR_TRUE_ACCELERATION] = {"neighbor_true_acceleration", true},
    [JERK] = {"ego_mean_abs_jerk"},
    [CURVATURE_RATE] = {"ego_curvature_rate"},
};

typedef struct mean {
    double sum, count;
} mean;

static void add(mean *to, double value)
{
    to->sum += value;
    to->count++;
}

void mt_declare_path_metrics(mt_scope s)
{
    for (int i = 0; i < METRICS; i++)
        mt_measure_on_host(s, metrics[i].name,
                           metrics[i].is_of_data ? MT_COUNTED_ON_HOST_FROM_DATA : MT_COUNTED_ON_HOST);
}

static void add_miss(mean ade_and_fde[2], double complex miss, bool is_last_step)
{
    const double distance = cabs(miss);
    add(&ade_and_fde[0], distance);
    if (is_last_step)
        add(&ade_and_fde[1], distance);
}

static void measure_neighbor(const mt_planner *m, const mt_sample_outputs *sample, int64_t agent, mean *means)
{
    const mt_motion *motion = (const mt_motion *)sample->inputs[m->agents.motion] + agent;
    const int64_t last = m->config.scene.future_len;
    for (int64_t step = 1; step <= last; step++) {
        mt_pose truth;
        if (!mt_find_truth(m, sample, agent, step, &truth))
            continue;
        double complex straight = mt_complex_at(motion->pose) + (double)step * mt_complex_at(motion->step);
        add_miss(&means[NEIGHBOR_ADE], mt_predicted_pose(m, sample, agent, step).place - truth.place,
                 step == last);
        add_miss(&means[BASELINE_ADE], straight - truth.place, step == last);
    }
}

static double acceleration_of(const mt_pose poses[3])
{
    return cabs(poses[0].place - 2 * poses[1].place + poses[2].place) / (MT_STEP_SECONDS * MT_STEP_SECONDS);
}

/* Measures the prediction and the truth over the same steps: any three in a row whose truth is known. */
static void measure_acceleration(const mt_planner *m, const mt_sample_outputs *sample, int64_t agent,
                                 mean predicted_and_true[2])
{
    for (int64_t first = 1; first + 2 <= m->config.scene.future_len; first++) {
        mt_pose got[3];
        mt_pose truth[3];
        int known = 0;
        for (int i = 0; i < 3; i++) {
            got[i] = mt_predicted_pose(m, sample, agent, first + i);
            known += mt_find_truth(m, sample, agent, first + i, &truth[i]);
        }
        if (known < 3)
            continue;
        add(&predicted_and_true[0], acceleration_of(got));
        add(&predicted_and_true[1], acceleration_of(truth));
    }
}

void mt_measure_paths(const mt_planner *m, const mt_sample_outputs *sample, double *numbers)
{
    const float *ego = sample->outputs[MT_OUTPUT_PATHS] + mt_pose_offset(m, 0, 1);
    mean means[METRICS] = {{0}};
    add(&means[JERK], mt_mean_jerk(ego, m->config.scene.future_len));
    add(&means[CURVATURE_RATE], mt_mean_curvature_rate(ego, m->config.scene.future_len));
    if (mt_knows_egos_future(m, sample))
        measure_acceleration(m, sample, 0, &means[EGO_ACCELERATION]);
    for (int64_t present = 1; present < sample->counts.of[m->agents.present]; present++) {
        const int64_t agent = mt_present_agent(m, sample, present);
        measure_neighbor(m, sample, agent, means);
        measure_acceleration(m, sample, agent, &means[NEIGHBOR_ACCELERATION]);
    }
    memcpy(numbers, means, sizeof means);
}
