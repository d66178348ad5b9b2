#include "diffusion_planner/kinematics.h"

#include "diffusion_planner/smoothing.h"

/* In m/s: the unit of a past velocity's difference from the present one. */
static const double usual_change = 2;

/* A pair of columns of a prepared array's row, with the normalisation undone. */
static double complex pair_in_metres(const mt_normalizer *n, mt_scene_array_id id, const float *row,
                                     int64_t pair)
{
    double values[] = {row[2 * pair], row[2 * pair + 1]};
    for (int i = 0; n->mean[id] && i < 2; i++)
        values[i] = values[i] * n->deviation[id][2 * pair + i] + n->mean[id][2 * pair + i];
    return values[0] + values[1] * I;
}

/* A row of zeros has not been normalised. */
mt_kinematics mt_kinematics_of(const mt_normalizer *n, const mt_scene *scene, int64_t agent_slot)
{
    const bool is_ego = agent_slot == 0;
    mt_kinematics t = {is_ego ? MT_EGO_PAST : MT_NEIGHBORS_PAST, is_ego ? MT_EGO_FUTURE : MT_NEIGHBORS_FUTURE,
                       is_ego ? 0 : agent_slot - 1};
    const mt_scene_array_id id = is_ego ? MT_EGO_STATE : MT_NEIGHBORS_PAST;
    const mt_scene_array *array = &scene->arrays[id];
    for (int pair = 0; pair <= MT_VELOCITY_PAIR && mt_is_present(array, t.slot); pair++)
        t.now[pair] = pair_in_metres(n, id, mt_scene_point(array, t.slot, array->points - 1), pair);
    double length = cabs(t.now[MT_HEADING_PAIR]);
    t.ahead = length > MT_LEAST_HEADING ? t.now[MT_HEADING_PAIR] / length : 1;
    return t;
}

void mt_write_velocities(const mt_normalizer *n, const mt_scene *scene, const mt_kinematics *t,
                         float *velocities)
{
    const mt_scene_array *past = &scene->arrays[t->past];
    mt_store_pair(velocities, 0, t->now[MT_VELOCITY_PAIR] * conj(t->ahead) / MT_USUAL_SPEED);
    for (int64_t i = 1; i < past->points; i++) {
        const float *from = mt_scene_point(past, t->slot, i - 1);
        const float *to = mt_scene_point(past, t->slot, i);
        if (!mt_any_nonzero(from, MT_POSE) || !mt_any_nonzero(to, MT_POSE))
            continue;
        double complex step = pair_in_metres(n, t->past, to, MT_POSITION_PAIR) -
                              pair_in_metres(n, t->past, from, MT_POSITION_PAIR);
        double complex change =
            (step / MT_STEP_SECONDS - t->now[MT_VELOCITY_PAIR]) * conj(t->ahead) / usual_change;
        mt_store_pair(velocities, i, tanh(creal(change)) + tanh(cimag(change)) * I);
    }
}
