/* totals.cu - sums of products down to one number: a metric, or the gradient's norm.
 *
 * Each block sums one part; a second launch of one block sums the parts, in a fixed order. */
#include "cuda/kernels/tiling.cuh"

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

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK) dot_parts_kernel(const __grid_constant__ Group<Dot> group)
{
    Share<Dot> share = group.my_share();
    const Dot &k = share.arguments;
    if (k.control && !k.control->apply)
        return;
    int64_t begin = share.block * k.split.per_part;
    int64_t end = mt_min(begin + k.split.per_part, k.count);
    float sum = 0;
#pragma unroll 2
    for (int64_t at = begin + threadIdx.x * VECTOR; at < end; at += BLOCK * VECTOR) {
        Vector a = load_vector<V>(k.a, at, end - at);
        Vector b = load_vector<V>(k.b, at, end - at);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum += a.at[i] * b.at[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        k.parts[share.block] = sum;
}

__global__ void __launch_bounds__(BLOCK) dot_finish_kernel(const __grid_constant__ Group<Dot> group)
{
    const Dot &k = group.my_share().arguments;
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

/* The gradient's norm is that of input 1, and a metric is the product of inputs 0 and 1. */
Dot dot_of(const mt_call *call)
{
    bool is_norm = call->op == MT_OP_GRADIENT_NORM;
    int64_t count = mt_values(&call->in[1]);
    return {operand_of(call->in[is_norm ? 1 : 0]),
            operand_of(call->in[1]),
            count,
            mt_split_sum(count, BLOCK * VECTOR, call->out[1].tokens),
            data_of<float>(call->out[1]),
            call->out[0].data,
            is_norm ? data_of<const mt_control>(call->in[0]) : nullptr,
            call->attributes.adamw};
}

Vectorization vectorization_of_dot(const mt_call *call)
{
    Dot k = dot_of(call);
    auto row = [&](Operand x) { return mt_view{x.data, 1, 1, k.count, x.type, false}; };
    return vectorization_of({row(k.a), row(k.b)});
}

void launch_dots(mt_queue *queue, const mt_call *call)
{
    bool is_whole = vectorization_of_group(call, vectorization_of_dot) == Vectorization::WHOLE_F32;
    launch_group(queue, call,
                 is_whole ? dot_parts_kernel<Vectorization::WHOLE_F32> : dot_parts_kernel<Vectorization::ANY>,
                 [](const mt_call *member) {
                     return Work<Dot>{dot_of(member).split.parts, dot_of(member)};
                 });
    launch_group(queue, call, dot_finish_kernel, [](const mt_call *member) {
        return Work<Dot>{1, dot_of(member)};
    });
}

} // namespace

void mt_launch_weighted_sum(mt_queue *queue, const mt_call *call)
{
    launch_dots(queue, call);
}

void mt_launch_gradient_norm(mt_queue *queue, const mt_call *call)
{
    launch_dots(queue, call);
}
