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
    SAMPLE_ADE, /* this and all later ones need num_samples above 0 */
    SAMPLE_FDE,
    MIN_ADE,
    MIN_FDE,
    NEIGHBOR_MIN_ADE,
    NEIGHBOR_MIN_FDE,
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
    [SAMPLE_ADE] = {"sample_ade"},
    [SAMPLE_FDE] = {"sample_fde"},
    [MIN_ADE] = {"min_ade"},
    [MIN_FDE] = {"min_fde"},
    [NEIGHBOR_MIN_ADE] = {"neighbor_min_ade"},
    [NEIGHBOR_MIN_FDE] = {"neighbor_min_fde"},
};

typedef struct mean {
    double sum, count;
} mean;

static void add(mean *to, double value)
{
    to->sum += value;
    to->count++;
}

static void join(mean *to, mean more)
{
    to->sum += more.sum;
    to->count += more.count;
}

static int metric_count(const mt_planner *m)
{
    return m->config.num_samples > 0 ? METRICS : SAMPLE_ADE;
}

bool mt_is_metric_of_samples(const char *name)
{
    for (int i = SAMPLE_ADE; i < METRICS; i++)
        if (strcmp(metrics[i].name, name) == 0)
            return true;
    return false;
}

void mt_declare_path_metrics(mt_scope s, const mt_planner *m)
{
    for (int i = 0; i < metric_count(m); i++)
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

/* Adds the least ADE and the least FDE of an agent's samples, which may be those of different samples. Unless
 * `all` is NULL, it gets those of every sample. */
static void measure_samples(const mt_planner *m, const mt_sample_outputs *sample, int64_t agent,
                            mean least[2], mean all[2])
{
    const int64_t last = m->config.scene.future_len;
    mean best[2] = {{0}};
    for (int64_t which = 0; which < m->config.num_samples; which++) {
        const float *pose = mt_sampled_future(m, sample, agent, which);
        mean own[2] = {{0}};
        for (int64_t step = 1; step <= last; step++, pose += MT_POSE) {
            mt_pose truth;
            if (mt_find_truth(m, sample, agent, step, &truth))
                add_miss(own, mt_complex_at(pose) - truth.place, step == last);
        }
        for (int i = 0; i < 2; i++) {
            if (which == 0 || own[i].sum < best[i].sum || isnan(own[i].sum))
                best[i] = own[i];
            if (all)
                join(&all[i], own[i]);
        }
    }
    join(&least[0], best[0]);
    join(&least[1], best[1]);
}

void mt_measure_paths(const mt_planner *m, const mt_sample_outputs *sample, double *numbers)
{
    const float *ego = sample->outputs[MT_OUTPUT_PATHS] + mt_pose_offset(m, 0, 1);
    mean means[METRICS] = {{0}};
    add(&means[JERK], mt_mean_jerk(ego, m->config.scene.future_len));
    add(&means[CURVATURE_RATE], mt_mean_curvature_rate(ego, m->config.scene.future_len));
    if (mt_knows_egos_future(m, sample)) {
        measure_acceleration(m, sample, 0, &means[EGO_ACCELERATION]);
        measure_samples(m, sample, 0, &means[MIN_ADE], &means[SAMPLE_ADE]);
    }
    for (int64_t present = 1; present < sample->counts.of[m->agents.present]; present++) {
        const int64_t agent = mt_present_agent(m, sample, present);
        measure_neighbor(m, sample, agent, means);
        measure_acceleration(m, sample, agent, &means[NEIGHBOR_ACCELERATION]);
        measure_samples(m, sample, agent, &means[NEIGHBOR_MIN_ADE], NULL);
    }
    memcpy(numbers, means, (size_t)metric_count(m) * sizeof *means);
}
