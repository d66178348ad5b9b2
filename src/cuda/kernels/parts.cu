/* parts.cu - add partial sums to the parameters' gradients, in a fixed order.
 *
 * A sum over rows takes no atomics: its first launch leaves a partial sum for each part of the rows, and this
 * kernel adds those up. One launch serves many gradients. */
#include "cuda/kernels/group.cuh"
#include "cuda/kernels/values.cuh"

namespace
{

/* gradient[i] += parts[p * stride + i], for p below `count` and i below `values`. */
struct PartSum {
    const float *parts;
    float *gradient;
    uint32_t count, values, stride; /* narrow, so that many fit a kernel's arguments */
};

using PartSums = Group<PartSum, MT_MAX_GROUPED_SUMS>;

/* A thread adds up four adjacent values. This many threads lie along a part, and the rest take other parts:
 * enough of them that each waits for only a few loads. */
__host__ __device__ constexpr unsigned lanes_along_part(int64_t count)
{
    return count > 64 ? 8 : count > 16 ? 32 : 128;
}

/* The first `count` of four values, and zeros after them. */
template <bool ALIGNED> __device__ __forceinline__ float4 load_four(const float *from, int64_t count)
{
    if constexpr (ALIGNED)
        return *reinterpret_cast<const float4 *>(from);
    return {from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

template <bool ALIGNED>
__device__ __forceinline__ float4 sum_of_my_parts(const PartSum &k, int64_t at, unsigned lanes)
{
    unsigned count = at < k.values ? k.count : 0;
    float4 sum = {};
#pragma unroll 4
    for (unsigned part = threadIdx.x / lanes; part < count; part += BLOCK / lanes) {
        float4 term = load_four<ALIGNED>(k.parts + part * int64_t{k.stride} + at, k.values - at);
        sum = {sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w};
    }
    return sum;
}

template <unsigned LANES>
__device__ __forceinline__ void add_parts(const PartSum &k, unsigned block, float4 *sums)
{
    int64_t first = int64_t{block} * LANES * 4;
    int64_t at = first + int64_t{threadIdx.x % LANES} * 4;
    bool is_aligned = (reinterpret_cast<uintptr_t>(k.parts) / sizeof(float) | k.stride | k.values) % 4 == 0;
    sums[threadIdx.x] =
        is_aligned ? sum_of_my_parts<true>(k, at, LANES) : sum_of_my_parts<false>(k, at, LANES);
    __syncthreads();
    for (unsigned value = threadIdx.x; value < 4 * LANES && first + value < k.values; value += BLOCK) {
        float total = 0;
#pragma unroll
        for (unsigned i = 0; i < BLOCK / LANES; i++)
            total += reinterpret_cast<const float *>(sums)[i * 4 * LANES + value];
        k.gradient[first + value] += total;
    }
}

__global__ void __launch_bounds__(BLOCK) add_parts_kernel(const __grid_constant__ PartSums group)
{
    __shared__ float4 sums[BLOCK];
    Share<PartSum> share = group.my_share();
    unsigned lanes = lanes_along_part(share.arguments.count);
    if (lanes == 8)
        add_parts<8>(share.arguments, share.block, sums);
    else if (lanes == 32)
        add_parts<32>(share.arguments, share.block, sums);
    else
        add_parts<128>(share.arguments, share.block, sums);
}

void add_sum(mt_queue *queue, PartSums &sums, const mt_view &summed, const mt_view &parts, int64_t first_col,
             const mt_view &gradient)
{
    int64_t count = mt_part_count(&summed, &parts);
    int64_t values = mt_values(&gradient);
    if (parts.cols > UINT32_MAX && queue->error == cudaSuccess)
        queue->error = cudaErrorInvalidConfiguration;
    sums.add(queue, {mt_ceil_div(values, int64_t{4} * lanes_along_part(count)),
                     {data_of<const float>(parts) + first_col, data_of<float>(gradient),
                      static_cast<uint32_t>(count), static_cast<uint32_t>(values),
                      static_cast<uint32_t>(parts.cols)}});
}

} // namespace

void mt_launch_add_parts(mt_queue *queue, const mt_call *call)
{
    PartSums sums = {};
    for (const mt_call *member = call; member; member = member->next)
        add_sum(queue, sums, member->in[0], member->in[1], member->attributes.first_col, member->out[0]);
    sums.launch(queue, add_parts_kernel);
}

void mt_launch_finish_sums(mt_queue *queue, const mt_call *call)
{
    static_assert(MT_MAX_GROUP * MT_MAX_RESULTS <= MT_MAX_GROUPED_SUMS, "one launch must serve a group");
    PartSums sums = {};
    for (const mt_call *member = call; member && !member->attributes.leaves_parts; member = member->next) {
        int64_t first_col = 0;
        for (int i = 0; i < member->out_count; i++) {
            if ((mt_ops[member->op].row_sums >> i & 1) == 0)
                continue;
            add_sum(queue, sums, member->in[0], member->out[member->out_count - 1], first_col,
                    member->out[i]);
            first_col += mt_values(&member->out[i]);
        }
    }
    sums.launch(queue, add_parts_kernel);
}
