/* geometry.cu - errors of poses, with a thread for each; graph/geometry.h has the arithmetic. */
#include "cuda/kernels/values.cuh"

namespace
{

struct PoseError {
    int64_t poses;
    const float *pose, *target;
    const float *dy; /* for the gradient */
    float *out;
};

template <bool GRADIENT> __global__ void __launch_bounds__(BLOCK) pose_error_kernel(PoseError k)
{
    int64_t i = thread_number();
    if (i >= k.poses)
        return;
    if constexpr (GRADIENT)
        mt_pose_error_grads(k.dy + i * MT_POSE_ERRORS, k.pose + i * MT_POSE, k.target + i * MT_POSE,
                            k.out + i * MT_POSE);
    else
        mt_pose_errors(k.pose + i * MT_POSE, k.target + i * MT_POSE, k.out + i * MT_POSE_ERRORS);
}

template <bool GRADIENT> void launch_pose_error(mt_queue *queue, const mt_call *call)
{
    const mt_view *poses = call->in + (GRADIENT ? 1 : 0);
    PoseError k = {mt_values(poses) / MT_POSE, data_of<const float>(poses[0]), data_of<const float>(poses[1]),
                   data_of<const float>(call->in[0]), data_of<float>(call->out[0])};
    launch_threads(queue, pose_error_kernel<GRADIENT>, k.poses, k);
}

struct Intrusion {
    int64_t steps, blocks_per_sample, segments_per_element;
    const float *poses, *boxes, *segments;
    const int32_t *ranges;
    float margin;
    int edge_points;
    float *y, *grads;
};

/* A block is one warp of one sample, so its lanes walk the same segments together. */
__global__ void __launch_bounds__(WARP) intrusion_kernel(Intrusion k)
{
    int64_t sample = blockIdx.x / k.blocks_per_sample;
    int64_t step = blockIdx.x % k.blocks_per_sample * WARP + threadIdx.x;
    if (step >= k.steps)
        return;
    int64_t first = k.ranges[2 * sample] * k.segments_per_element;
    int64_t end = k.ranges[2 * sample + 1] * k.segments_per_element;
    int64_t i = sample * k.steps + step;
    k.y[i] =
        mt_intrusion(k.poses + i * MT_POSE, k.boxes + sample * MT_BOX_SIZES, k.segments + first * MT_SEGMENT,
                     end - first, k.margin, k.edge_points, k.grads + i * MT_POSE);
}

struct IntrusionGrad {
    int64_t values;
    const float *dy, *grads;
    float *dx;
};

__global__ void __launch_bounds__(BLOCK) intrusion_grad_kernel(IntrusionGrad k)
{
    int64_t i = thread_number();
    if (i < k.values)
        k.dx[i] = k.dy[i / MT_POSE] * k.grads[i];
}

} // namespace

void mt_launch_pose_error(mt_queue *queue, const mt_call *call)
{
    launch_pose_error<false>(queue, call);
}

void mt_launch_pose_error_grad(mt_queue *queue, const mt_call *call)
{
    launch_pose_error<true>(queue, call);
}

void mt_launch_intrusion(mt_queue *queue, const mt_call *call)
{
    const mt_view &y = call->out[0];
    Intrusion k = {y.cols,
                   mt_ceil_div(y.cols, WARP),
                   call->in[2].tokens,
                   data_of<const float>(call->in[0]),
                   data_of<const float>(call->in[1]),
                   data_of<const float>(call->in[2]),
                   data_of<const int32_t>(call->in[3]),
                   call->attributes.offset,
                   call->attributes.edge_points,
                   data_of<float>(y),
                   data_of<float>(call->out[1])};
    launch_blocks(queue, intrusion_kernel, y.elements * k.blocks_per_sample, k, WARP);
}

void mt_launch_intrusion_grad(mt_queue *queue, const mt_call *call)
{
    IntrusionGrad k = {mt_values(&call->out[0]), data_of<const float>(call->in[0]),
                       data_of<const float>(call->in[1]), data_of<float>(call->out[0])};
    launch_threads(queue, intrusion_grad_kernel, k.values, k);
}
