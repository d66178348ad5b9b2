/* noise.cu - random values and the forward diffusion; graph/noise.h has the arithmetic. */
#include "cuda/kernels/values.cuh"

namespace
{

struct Draw {
    Cut cut;
    Operand y;
    const mt_control *control;
    const int32_t *identity;
    mt_draw_kind kind;
    uint32_t salt;
    float offset, factor;
};

__global__ void __launch_bounds__(BLOCK) draw_kernel(Draw k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    uint32_t step_key = k.control->step_key;
    int32_t identity[] = {k.identity[2 * p.row], k.identity[2 * p.row + 1]};
    Vector y;
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        y.at[i] = k.offset + k.factor * mt_drawn_value(k.kind, step_key, k.salt, identity,
                                                       static_cast<uint32_t>(p.col + i));
    store_vector(k.y, p.at, p.count, y);
}

struct Diffuse {
    int64_t elements, size, x_cols; /* the paths, and the values in one before and after padding */
    int64_t time_rows, time_tokens, time_cols;
    const float *clean, *noise, *time, *prefix_end, *time_share, *has_prefix;
    const int32_t *ranges;
    Operand x, times;
    mt_noise_schedule schedule;

    __device__ mt_noising noising_of(int64_t e) const
    {
        return mt_noising_of(schedule, time[e], prefix_end[e], time_share[e], has_prefix[e]);
    }
};

/* A lane takes a pose at a time. Rows of whole poses keep the loads aligned. */
__device__ __forceinline__ void noise_path(const Diffuse &k, int64_t e)
{
    mt_noising n = k.noising_of(e);
    int64_t steps = k.size / MT_POSE;
    const float4 *poses = reinterpret_cast<const float4 *>(k.clean) + e * steps;
    const float4 *draws = reinterpret_cast<const float4 *>(k.noise) + e * (steps - 1);
    for (int64_t step = threadIdx.x % WARP; step * MT_POSE < k.x_cols; step += WARP) {
        float4 clean = step < steps ? poses[step] : float4{};
        float4 noise = step > 0 && step < steps ? draws[step - 1] : float4{};
        const float x[MT_POSE] = {
            mt_noised(&n, step, clean.x, noise.x), mt_noised(&n, step, clean.y, noise.y),
            mt_noised(&n, step, clean.z, noise.z), mt_noised(&n, step, clean.w, noise.w)};
#pragma unroll
        for (int i = 0; i < MT_POSE; i++)
            if (step * MT_POSE + i < k.x_cols)
                store_value(k.x, e * k.x_cols + step * MT_POSE + i, x[i]);
    }
}

__device__ __forceinline__ void write_times(const Diffuse &k, int64_t row)
{
    int64_t e = mt_timed_path(k.ranges, k.time_tokens, row);
    mt_noising n = e < 0 ? mt_noising{} : k.noising_of(e); /* all times are 0 without a path */
    for (int64_t step = threadIdx.x % WARP; step < k.time_cols; step += WARP)
        store_value(k.times, row * k.time_cols + step,
                    step < k.size / MT_POSE ? mt_time_of_step(&n, step) : 0);
}

/* There is a warp for each path, and then one for each row of times. */
__global__ void __launch_bounds__(BLOCK) diffuse_kernel(Diffuse k)
{
    int64_t warp = thread_number() / WARP;
    if (warp < k.elements)
        noise_path(k, warp);
    else if (warp < k.elements + k.time_rows)
        write_times(k, warp - k.elements);
}

} // namespace

void mt_launch_draw(mt_queue *queue, const mt_call *call)
{
    const mt_attributes &a = call->attributes;
    Draw k = {by_element(call->out[0]),
              operand_of(call->out[0]),
              data_of<const mt_control>(call->in[0]),
              data_of<const int32_t>(call->in[1]),
              a.draw,
              a.salt,
              a.offset,
              a.factor};
    launch_threads(queue, draw_kernel, k.cut.threads(), k);
}

void mt_launch_diffuse(mt_queue *queue, const mt_call *call)
{
    const mt_view *in = call->in;
    Diffuse k = {in[MT_DIFFUSE_CLEAN].elements,
                 in[MT_DIFFUSE_CLEAN].cols,
                 call->out[0].cols,
                 mt_rows(&call->out[1]),
                 call->out[1].tokens,
                 call->out[1].cols,
                 data_of<const float>(in[MT_DIFFUSE_CLEAN]),
                 data_of<const float>(in[MT_DIFFUSE_NOISE]),
                 data_of<const float>(in[MT_DIFFUSE_TIME]),
                 data_of<const float>(in[MT_DIFFUSE_PREFIX_END]),
                 data_of<const float>(in[MT_DIFFUSE_TIME_SHARE]),
                 data_of<const float>(in[MT_DIFFUSE_HAS_PREFIX]),
                 data_of<const int32_t>(in[MT_DIFFUSE_RANGES]),
                 operand_of(call->out[0]),
                 operand_of(call->out[1]),
                 call->attributes.schedule};
    launch_threads(queue, diffuse_kernel, (k.elements + k.time_rows) * WARP, k);
}
