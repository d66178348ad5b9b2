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

/* The least bounds that hold those of all lanes. The whole warp must call it. */
__device__ __forceinline__ mt_bounds bounds_of_warp(mt_bounds b)
{
    return {{-group_max(-b.low.x, WARP), -group_max(-b.low.y, WARP)},
            {group_max(b.high.x, WARP), group_max(b.high.y, WARP)}};
}

/* A block is one warp, with consecutive poses of one sample. Most segments are far from all of them, so each
 * lane first tests another segment against the whole warp's bounds. The lanes then walk those that remain
 * together, in order. Lanes past the last pose repeat it, since all must reach the votes. */
__global__ void __launch_bounds__(WARP) intrusion_kernel(Intrusion k)
{
    int64_t sample = blockIdx.x / k.blocks_per_sample;
    int64_t step = blockIdx.x % k.blocks_per_sample * WARP + threadIdx.x;
    int64_t i = sample * k.steps + mt_min(step, k.steps - 1);
    mt_nearest nearest = mt_start_search(k.poses + i * MT_POSE, k.boxes + sample * MT_BOX_SIZES, k.margin);
    mt_bounds bounds = bounds_of_warp(mt_bounds_of_search(&nearest));
    int64_t end = k.ranges[2 * sample + 1] * k.segments_per_element;
    for (int64_t first = k.ranges[2 * sample] * k.segments_per_element; first < end; first += WARP) {
        float4 mine = reinterpret_cast<const float4 *>(k.segments)[mt_min(first + threadIdx.x, end - 1)];
        const float segment[MT_SEGMENT] = {mine.x, mine.y, mine.z, mine.w};
        unsigned near =
            __ballot_sync(WHOLE_WARP, first + threadIdx.x < end && mt_may_touch(&bounds, segment));
        for (; near != 0; near &= near - 1) {
            int lane = __ffs(static_cast<int>(near)) - 1;
            mt_try_segment(&nearest, k.segments + (first + lane) * MT_SEGMENT, k.edge_points);
        }
    }
    if (step < k.steps)
        k.y[i] = mt_intrusion(&nearest, k.grads + i * MT_POSE);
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
