/* adamw.cu - one pass over the flat buffers: update the weights, their bf16 copy and their EMA, and clear
 * the gradients. */
#include "cuda/kernels/values.cuh"

namespace
{

/* The buffers are aligned, and every parameter is padded to whole Vectors. */
constexpr Vectorization F32 = Vectorization::WHOLE_F32;

struct AdamW {
    int64_t count;
    const mt_control *control;
    const mt_update *update;
    mt_adamw adamw;
    Operand weights, gradients, first, second;
    Operand rounded, ema; /* the bf16 weights and the EMA; either may have null data */
};

__global__ void __launch_bounds__(BLOCK) adamw_kernel(AdamW k)
{
    int64_t at = thread_number() * VECTOR;
    int64_t count = k.count - at;
    if (count <= 0 || !k.control->apply)
        return;
    Vector g = load_vector<F32>(k.gradients, at, count);
    store_vector<F32>(k.gradients, at, count, Vector{});
    if (!mt_is_finite(k.update->gradient_norm))
        return;
    mt_update_factors f = mt_update_factors_of(k.update, &k.adamw, k.control->learning_rate);
    Vector w = load_vector<F32>(k.weights, at, count);
    Vector m = load_vector<F32>(k.first, at, count);
    Vector v = load_vector<F32>(k.second, at, count);
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        float clipped = f.clip_scale * g.at[i];
        m.at[i] += f.first_rate * (clipped - m.at[i]);
        v.at[i] += f.second_rate * (clipped * clipped - v.at[i]);
        w.at[i] = f.decay * w.at[i] - f.step * m.at[i] / (sqrtf(f.second_correction * v.at[i]) + f.epsilon);
    }
    store_vector<F32>(k.first, at, count, m);
    store_vector<F32>(k.second, at, count, v);
    store_vector<F32>(k.weights, at, count, w);
    store_vector<Vectorization::WHOLE_BF16>(k.rounded, at, k.rounded.data ? count : 0, w);
    if (!k.ema.data)
        return;
    Vector ema = load_vector<F32>(k.ema, at, count);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        ema.at[i] += f.ema_rate * (w.at[i] - ema.at[i]);
    store_vector<F32>(k.ema, at, count, ema);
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
    launch_threads(queue, adamw_kernel, mt_ceil_div(k.count, VECTOR), k);
}
