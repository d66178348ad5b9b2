/* adamw.cu - one pass over the flat buffers: update, round, average, and clear the gradients. */
#include "cuda/kernels/values.cuh"

namespace
{

struct AdamW {
    int64_t count;
    const mt_control *control;
    const mt_update *update;
    mt_adamw adamw;
    Operand weights, gradients, first, second;
    Operand rounded, averages; /* either may be null */
};

__global__ void __launch_bounds__(BLOCK) adamw_kernel(AdamW k)
{
    int64_t at = thread_number() * PACK;
    int64_t count = k.count - at;
    if (count <= 0 || !k.control->apply)
        return;
    Pack g = load_pack(k.gradients, at, count);
    store_pack(k.gradients, at, count, Pack{});
    if (!mt_is_finite(k.update->gradient_norm))
        return;
    mt_update_factors f = mt_update_factors_of(k.update, &k.adamw, k.control->learning_rate);
    Pack w = load_pack(k.weights, at, count);
    Pack m = load_pack(k.first, at, count);
    Pack v = load_pack(k.second, at, count);
#pragma unroll
    for (int i = 0; i < PACK; i++) {
        float clipped = f.clip_scale * g.at[i];
        m.at[i] += f.first_rate * (clipped - m.at[i]);
        v.at[i] += f.second_rate * (clipped * clipped - v.at[i]);
        w.at[i] = f.decay * w.at[i] - f.step * m.at[i] / (sqrtf(f.second_correction * v.at[i]) + f.epsilon);
    }
    store_pack(k.first, at, count, m);
    store_pack(k.second, at, count, v);
    store_pack(k.weights, at, count, w);
    store_pack(k.rounded, at, k.rounded.data ? count : 0, w);
    if (!k.averages.data)
        return;
    Pack average = load_pack(k.averages, at, count);
#pragma unroll
    for (int i = 0; i < PACK; i++)
        average.at[i] += f.average_rate * (w.at[i] - average.at[i]);
    store_pack(k.averages, at, count, average);
}

} // namespace

void mt_launch_adamw(mt_queue *queue, const mt_call *call)
{
    const mt_view *out = call->out;
    AdamW k = {mt_values(out),
               data_of<const mt_control>(call->in[0]),
               data_of<const mt_update>(call->in[1]),
               call->attributes.adamw,
               operand_of(out[0]),
               operand_of(out[1]),
               operand_of(out[2]),
               operand_of(out[3]),
               out[4].cols > 0 ? operand_of(out[4]) : Operand{nullptr, MT_BF16},
               out[5].cols > 0 ? operand_of(out[5]) : Operand{nullptr, MT_F32}};
    launch_threads(queue, adamw_kernel, mt_ceil_div(k.count, PACK), k);
}
