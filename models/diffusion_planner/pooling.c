#include "diffusion_planner/pooling.h"

#include "layers/layers.h"

/* In metres: how far ahead of the agent a region's centre is, and how far the region reaches from there along
 * the agent's heading and across it. */
static const struct region {
    double centre, along, across;
} regions[MT_POOLED_REGIONS] = {
    {-30, 50, 4}, {-30, 50, 25}, {20, 40, 4}, {20, 40, 25}, {70, 90, 4}, {70, 90, 25},
};

/* In m/s: a difference of two agents' velocities is bounded to this, and then measured in the second. */
static const double largest_difference = 5, usual_difference = 2;
/* Each region's mean includes zeros of this weight, so that it fades as the last agent leaves the region. */
static const float weight_of_none = 0.05F;

int mt_pooling_declare(const mt_offsets *o, mt_model_spec *model_spec)
{
    return mt_layout_data(&model_spec->layout, model_spec->activation,
                          (mt_shape){o->agents->all, 1, mt_padded(MT_POOLED_FEATURES)});
}

/* The biweight kernel: 1 at 0, and 0 beyond -1 and 1. */
static double biweight(double u)
{
    return fabs(u) < 1 ? (1 - u * u) * (1 - u * u) : 0;
}

static float bounded(double difference)
{
    return (float)(largest_difference / usual_difference * tanh(difference / largest_difference));
}

/* Positive if an agent is faster now than it was on average. `velocities` are of mt_write_velocities. */
static float gain_in_speed(const float *velocities, int64_t steps)
{
    double sum = 0;
    for (int64_t i = 1; i < steps; i++)
        sum -= velocities[2 * i];
    return (float)(2 * sum / (double)mt_max(steps - 1, 1));
}

/* Adds `other` to the weighted sums of each region around `own`. */
static void add_agent(mt_quad *sums, const mt_track *own, const mt_track *other, float gain)
{
    const double complex to_own_frame = conj(own->ahead);
    const double complex place = (other->now[MT_POSITION_PAIR] - own->now[MT_POSITION_PAIR]) * to_own_frame;
    const double complex velocity =
        (other->now[MT_VELOCITY_PAIR] - own->now[MT_VELOCITY_PAIR]) * to_own_frame;
    const double alignment = fmax(creal(other->ahead * to_own_frame), 0);
    const mt_quad features = {1, bounded(creal(velocity)), bounded(cimag(velocity)), gain};
    for (int i = 0; i < MT_POOLED_REGIONS; i++) {
        const struct region *r = &regions[i];
        double weight = biweight((creal(place) - r->centre) / r->along) * biweight(cimag(place) / r->across);
        sums[i] += (float)(alignment * weight) * features;
    }
}

void mt_pool_traffic(const mt_offsets *o, int traffic, const mt_scene *scene, const mt_sample *sample)
{
    const int64_t count = sample->counts.of[o->agents->all];
    for (int64_t other = 0; other < count; other++) {
        const mt_track seen = mt_track_of_agent(o, scene, sample, other);
        float gain = gain_in_speed(mt_sample_floats(sample, o->velocities, other), o->config->scene.time_len);
        for (int64_t agent = 0; agent < count; agent++) {
            const mt_track own = mt_track_of_agent(o, scene, sample, agent);
            if (agent != other)
                add_agent((mt_quad *)mt_sample_floats(sample, traffic, agent), &own, &seen, gain);
        }
    }
    for (int64_t agent = 0; agent < count; agent++) {
        mt_quad *sums = (mt_quad *)mt_sample_floats(sample, traffic, agent);
        for (int i = 0; i < MT_POOLED_REGIONS; i++)
            sums[i] /= sums[i][0] + weight_of_none;
    }
}
