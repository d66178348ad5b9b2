/* losses.cu - the loss of each fp32 value against its target, and its gradient. A thread takes one value. */
#include "cuda/kernels/values.cuh"

namespace
{

struct PointwiseLoss {
    int64_t count;
    const float *x, *target;
    const float *dy; /* for the gradient */
    float *out;
    mt_loss_kind kind;
};

__device__ float loss_of(mt_loss_kind kind, float x, float target)
{
    if (kind == MT_BINARY_CROSS_ENTROPY)
        return fmaxf(x, 0) - x * target + logf(1 + expf(-fabsf(x)));
    return kind == MT_SQUARED_ERROR ? (x - target) * (x - target) : fabsf(x - target);
}

__device__ float slope_of(mt_loss_kind kind, float x, float target)
{
    if (kind == MT_BINARY_CROSS_ENTROPY) {
        float small = expf(-fabsf(x));
        return (x < 0 ? small : 1) / (1 + small) - target;
    }
    return kind == MT_SQUARED_ERROR ? 2 * (x - target) : x > target ? 1.0F : x < target ? -1.0F : 0.0F;
}

template <bool GRADIENT> __global__ void __launch_bounds__(BLOCK) pointwise_loss_kernel(PointwiseLoss k)
{
    int64_t i = thread_number();
    if (i < k.count)
        k.out[i] =
            GRADIENT ? k.dy[i] * slope_of(k.kind, k.x[i], k.target[i]) : loss_of(k.kind, k.x[i], k.target[i]);
}

template <bool GRADIENT> void launch_pointwise_loss(mt_queue *queue, const mt_call *call)
{
    const mt_view *values = call->in + (GRADIENT ? 1 : 0);
    PointwiseLoss k = {mt_values(values),
                       data_of<const float>(values[0]),
                       data_of<const float>(values[1]),
                       data_of<const float>(call->in[0]),
                       data_of<float>(call->out[0]),
                       call->attributes.loss};
    launch_threads(queue, pointwise_loss_kernel<GRADIENT>, k.count, k);
}

} // namespace

void mt_launch_pointwise_loss(mt_queue *queue, const mt_call *call)
{
    launch_pointwise_loss<false>(queue, call);
}

void mt_launch_pointwise_loss_grad(mt_queue *queue, const mt_call *call)
{
    launch_pointwise_loss<true>(queue, call);
}
