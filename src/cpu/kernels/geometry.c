/* geometry.c - errors of poses; graph/geometry.h has the arithmetic. */
#include "cpu/kernels/kernels.h"

static void over_poses(const mt_cpu_job *job, const mt_view *poses, mt_range_body *body)
{
    mt_cpu_for(job, mt_values(poses) / MT_POSE, mt_cpu_grain(MT_POSE), body);
}

static void measure_poses(const mt_cpu_job *job, mt_range r)
{
    const float *poses = job->call->in[0].data;
    const float *target = job->call->in[1].data;
    float *errors = job->call->out[0].data;
    for (int64_t i = r.begin; i < r.end; i++)
        mt_pose_errors(poses + i * MT_POSE, target + i * MT_POSE, errors + i * MT_POSE_ERRORS);
}

void ISA(pose_error)(const mt_cpu_job *job)
{
    over_poses(job, &job->call->in[0], measure_poses);
}

static void differentiate_poses(const mt_cpu_job *job, mt_range r)
{
    const float *dy = job->call->in[0].data;
    const float *poses = job->call->in[1].data;
    const float *target = job->call->in[2].data;
    float *grads = job->call->out[0].data;
    for (int64_t i = r.begin; i < r.end; i++)
        mt_pose_error_grads(dy + i * MT_POSE_ERRORS, poses + i * MT_POSE, target + i * MT_POSE,
                            grads + i * MT_POSE);
}

void ISA(pose_error_grad)(const mt_cpu_job *job)
{
    over_poses(job, &job->call->out[0], differentiate_poses);
}

static void measure_samples(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const int64_t steps = call->out[0].cols;
    const int64_t per_element = call->in[2].tokens;
    const int32_t *ranges = call->in[3].data;
    for (int64_t sample = r.begin; sample < r.end; sample++) {
        const float *box = (const float *)call->in[1].data + sample * MT_BOX_SIZES;
        const float *segments =
            (const float *)call->in[2].data + ranges[2 * sample] * per_element * MT_SEGMENT;
        int64_t count = (ranges[2 * sample + 1] - ranges[2 * sample]) * per_element;
        for (int64_t i = sample * steps; i < (sample + 1) * steps; i++) {
            mt_nearest nearest =
                mt_start_search((const float *)call->in[0].data + i * MT_POSE, box, call->attributes.offset);
            mt_bounds bounds = mt_bounds_of_search(&nearest);
            for (const float *s = segments; s < segments + count * MT_SEGMENT; s += MT_SEGMENT)
                if (mt_may_touch(&bounds, s))
                    mt_try_segment(&nearest, s, call->attributes.edge_points);
            ((float *)call->out[0].data)[i] =
                mt_intrusion(&nearest, (float *)call->out[1].data + i * MT_POSE);
        }
    }
}

void ISA(intrusion)(const mt_cpu_job *job)
{
    mt_cpu_for(job, job->call->out[0].elements, 1, measure_samples);
}

static void scale_grads(const mt_cpu_job *job, mt_range r)
{
    const float *dy = job->call->in[0].data;
    const float *grads = job->call->in[1].data;
    float *dx = job->call->out[0].data;
    for (int64_t i = r.begin * MT_POSE; i < r.end * MT_POSE; i++)
        dx[i] = dy[i / MT_POSE] * grads[i];
}

void ISA(intrusion_grad)(const mt_cpu_job *job)
{
    over_poses(job, &job->call->out[0], scale_grads);
}
