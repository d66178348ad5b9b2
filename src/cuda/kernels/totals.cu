/* totals.cu - sums of products down to one number: a metric, or the gradient's norm.
 *
 * Each block sums one part; a second launch of one block sums the parts, in a fixed order. */
#include "cuda/kernels/values.cuh"

namespace
{

struct Dot {
    Operand a, b;
    int64_t count;
    mt_split split;
    float *parts;
    void *result;
    const mt_control *control; /* null for a metric, which is always summed */
    mt_adamw adamw;
};

/* The sum over the block. Only thread 0 gets it; the others get 0. */
__device__ float block_sum(float value)
{
    __shared__ float of_warp[BLOCK / WARP];
    value = group_sum(value, WARP);
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    float total = 0;
    for (int warp = 0; threadIdx.x == 0 && warp < BLOCK / WARP; warp++)
        total += of_warp[warp];
    return total;
}

__global__ void __launch_bounds__(BLOCK) dot_parts_kernel(Dot k)
{
    if (k.control && !k.control->apply)
        return;
    int64_t begin = blockIdx.x * k.split.per_part;
    int64_t end = mt_min(begin + k.split.per_part, k.count);
    float sum = 0;
    for (int64_t at = begin + threadIdx.x * VECTOR; at < end; at += BLOCK * VECTOR) {
        Vector a = load_vector(k.a, at, end - at);
        Vector b = load_vector(k.b, at, end - at);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum += a.at[i] * b.at[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        k.parts[blockIdx.x] = sum;
}

__global__ void __launch_bounds__(BLOCK) dot_finish_kernel(Dot k)
{
    if (k.control && !k.control->apply)
        return;
    float sum = 0;
    for (int64_t part = threadIdx.x; part < k.split.parts; part += BLOCK)
        sum += k.parts[part];
    sum = block_sum(sum);
    if (threadIdx.x != 0)
        return;
    if (k.control)
        mt_update_begin(static_cast<mt_update *>(k.result), &k.adamw, sum);
    else
        *static_cast<float *>(k.result) = sum;
}

void launch_dot(mt_queue *queue, const mt_call *call, const mt_view &a, const mt_control *control)
{
    int64_t count = mt_values(&a);
    Dot k = {operand_of(a),
             operand_of(call->in[1]),
             count,
             mt_split_sum(count, BLOCK * VECTOR, call->out[1].tokens),
             data_of<float>(call->out[1]),
             call->out[0].data,
             control,
             call->attributes.adamw};
    launch_blocks(queue, dot_parts_kernel, k.split.parts, k);
    launch_blocks(queue, dot_finish_kernel, 1, k);
}

} // namespace

void mt_launch_weighted_sum(mt_queue *queue, const mt_call *call)
{
    launch_dot(queue, call, call->in[0], nullptr);
}

void mt_launch_gradient_norm(mt_queue *queue, const mt_call *call)
{
    launch_dot(queue, call, call->in[1], data_of<const mt_control>(call->in[0]));
}
