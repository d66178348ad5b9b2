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
    int64_t elements, size;     /* of the clean paths */
    int64_t x_cols, times_cols; /* an element has a thread for each column of the wider */
    const float *clean, *noise, *time, *prefix_end, *time_share, *has_prefix;
    Operand x, times;
    mt_noise_schedule schedule;
};

__global__ void __launch_bounds__(BLOCK) diffuse_kernel(Diffuse k)
{
    int64_t cols = mt_max(k.x_cols, k.times_cols);
    int64_t e = thread_number() / cols;
    int64_t i = thread_number() - e * cols;
    if (e >= k.elements)
        return;
    mt_noising n = mt_noising_of(k.schedule, k.time[e], k.prefix_end[e], k.time_share[e], k.has_prefix[e]);
    float clean = i < k.size ? k.clean[e * k.size + i] : 0;
    float noise = i >= MT_POSE && i < k.size ? k.noise[e * (k.size - MT_POSE) + i - MT_POSE] : 0;
    if (i < k.x_cols)
        store_value(k.x, e * k.x_cols + i, mt_noised(&n, i / MT_POSE, clean, noise));
    if (i < k.times_cols)
        store_value(k.times, e * k.times_cols + i, i < k.size / MT_POSE ? mt_time_of_step(&n, i) : 0);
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
                 call->out[1].cols,
                 data_of<const float>(in[MT_DIFFUSE_CLEAN]),
                 data_of<const float>(in[MT_DIFFUSE_NOISE]),
                 data_of<const float>(in[MT_DIFFUSE_TIME]),
                 data_of<const float>(in[MT_DIFFUSE_PREFIX_END]),
                 data_of<const float>(in[MT_DIFFUSE_TIME_SHARE]),
                 data_of<const float>(in[MT_DIFFUSE_HAS_PREFIX]),
                 operand_of(call->out[0]),
                 operand_of(call->out[1]),
                 call->attributes.schedule};
    launch_threads(queue, diffuse_kernel, k.elements * mt_max(k.x_cols, k.times_cols), k);
}
