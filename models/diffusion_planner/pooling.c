#include "diffusion_planner/pooling.h"

#include "layers/layers.h"

/* In metres: how far ahead of the agent a region's centre is, and how far the region reaches from there along
 * the agent's heading and across it. */
static const struct region {
    float centre, along, across;
} regions[MT_POOLED_REGIONS] = {
    {-30, 50, 4}, {-30, 50, 25}, {20, 40, 4}, {20, 40, 25}, {70, 90, 4}, {70, 90, 25},
};

/* In m/s: the bound on a difference of two agents' velocities, and the unit that it is given in. */
static const float largest_difference = 5, usual_difference = 2;
/* Each region's mean includes zeros of this weight, so that it fades as the last agent leaves the region. */
static const float weight_of_none = 0.05F;

/* What is pooled of one agent. */
typedef struct member {
    mt_kinematics motion;
    float gain; /* positive if it is faster now than over its past */
} member;

int mt_pooling_declare(const mt_offsets *o, mt_model_spec *model_spec)
{
    return mt_layout_data(&model_spec->layout, model_spec->activation,
                          (mt_shape){o->agents->all, 1, mt_padded(MT_POOLED_FEATURES)});
}

size_t mt_pooling_room(const mt_planner_config *c)
{
    return mt_pools_traffic(c) ? (size_t)mt_agent_slots(c) * sizeof(member) : 0;
}

/* The biweight kernel: 1 at 0, and 0 beyond -1 and 1. */
static float biweight(float u)
{
    return u * u < 1 ? (1 - u * u) * (1 - u * u) : 0;
}

static float bounded(double difference)
{
    return largest_difference / usual_difference * tanhf((float)difference / largest_difference);
}

/* Twice the mean of the present speed less each past one. `velocities` are those of mt_write_velocities. */
static float gain_in_speed(const float *velocities, int64_t steps)
{
    double sum = 0;
    for (int64_t i = 1; i < steps; i++)
        sum -= velocities[2 * i];
    return (float)(2 * sum / (double)mt_max(steps - 1, 1));
}

/* Adds another agent to the weighted sums of each region around `own`. */
static void add_member(mt_quad *sums, const mt_kinematics *own, const member *other)
{
    const double complex *now = other->motion.now;
    const double complex to_own_frame = conj(own->ahead);
    const float alignment = (float)creal(other->motion.ahead * to_own_frame);
    if (alignment <= 0)
        return;
    const double complex place = (now[MT_POSITION_PAIR] - own->now[MT_POSITION_PAIR]) * to_own_frame;
    const double complex velocity = (now[MT_VELOCITY_PAIR] - own->now[MT_VELOCITY_PAIR]) * to_own_frame;
    const mt_quad features = {1, bounded(creal(velocity)), bounded(cimag(velocity)), other->gain};
    for (int i = 0; i < MT_POOLED_REGIONS; i++) {
        const struct region *r = &regions[i];
        sums[i] += alignment * biweight(((float)creal(place) - r->centre) / r->along) *
                   biweight((float)cimag(place) / r->across) * features;
    }
}

void mt_pool_traffic(const mt_offsets *o, int traffic, const mt_scene *scene, const mt_sample *sample,
                     void *room)
{
    const int64_t count = sample->counts.of[o->agents->all];
    member *members = room;
    for (int64_t agent = 0; agent < count; agent++) {
        const float *velocities = mt_sample_floats(sample, o->velocities, agent);
        members[agent] = (member){mt_kinematics_of_agent(o, scene, sample, agent),
                                  gain_in_speed(velocities, o->config->scene.time_len)};
    }
    for (int64_t agent = 0; agent < count; agent++) {
        mt_quad *sums = (mt_quad *)mt_sample_floats(sample, traffic, agent);
        for (int64_t other = 0; other < count; other++)
            if (other != agent)
                add_member(sums, &members[agent].motion, &members[other]);
        for (int i = 0; i < MT_POOLED_REGIONS; i++)
            sums[i] /= sums[i][0] + weight_of_none;
    }
}
