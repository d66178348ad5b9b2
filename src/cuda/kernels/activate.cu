/* activate.cu - dropout, alone or after GELU, and the gradient of an activation and its dropout together with
 * that of the preceding Linear layer's bias. */
#include "cuda/kernels/activations.cuh"
#include "cuda/kernels/column_sums.cuh"
#include "cuda/kernels/row_dropout.cuh"

namespace
{

/* The rows of each thread in the forward kernels, over which it spreads the cost of starting. */
constexpr int PASSES = 12;

struct Dropped {
    Tiling tiling;
    Operand x, y;
    RowDropout dropout;
};

/* y = dropout(activation(x)). The activation must take 0 to 0, since values are dropped before it. */
template <Vectorization V, class Activation>
__device__ __forceinline__ void drop_rows(const Group<Dropped> &group, RowMasks &masks, Activation activation)
{
    Share<Dropped> share = group.my_share();
    const Dropped k = share.arguments;
    Tile tile(k.tiling, share.block);
    for_each_pass<batch_of(V)>(
        tile, [&](Spot spot) { return Loaded<V>::from(k.x, spot.at, spot.count); },
        [&](Spot spot, Loaded<V> x) {
            VectorMask mask = k.dropout.at(tile, spot, masks);
            Vector y = mask.kept(x);
#pragma unroll
            for (float &value : y.at)
                value = activation(value) * mask.factor;
            store_vector<V>(k.y, spot.at, spot.count, y);
        });
}

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    dropout_kernel(const __grid_constant__ Group<Dropped> group)
{
    __shared__ RowMasks masks;
    drop_rows<V>(group, masks, [](float x) { return x; });
}

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    activate_kernel(const __grid_constant__ Group<Dropped> group)
{
    __shared__ RowMasks masks;
    drop_rows<V>(group, masks,
                 [](float x) { return V == Vectorization::WHOLE_BF16 ? gelu_for_bf16(x) : gelu(x); });
}

Work<Dropped> dropped_of(const mt_call *call)
{
    const mt_view &x = call->in[0];
    Dropped k = {tiling_of(x, chunk_lanes(x.cols, BLOCK), PASSES), operand_of(x), operand_of(call->out[0]),
                 row_dropout_of(call)};
    return {k.tiling.blocks, k};
}

struct ActivateGradient {
    Tiling tiling;
    Operand dy, x, dx;
    Swish swish; /* the activation, or GELU if its factor is 0 */
    RowDropout dropout;
    Parts parts;

    /* `d` times the activation's derivative at `input`, times `factor`. */
    __device__ Vector times_derivative(Vector d, const Vector &input, float factor) const
    {
        if (swish.factor == 0) {
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                d.at[i] *= gelu_derivative(input.at[i], factor);
            return d;
        }
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            d.at[i] *= swish.derivative(input.at[i]) * factor;
        return d;
    }
};

template <Vectorization V> struct ActivateGradientRow {
    Loaded<V> dy, x;
};

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    activate_grad_kernel(const __grid_constant__ Group<ActivateGradient> group)
{
    __shared__ BlockSums sums;
    __shared__ RowMasks masks;
    Share<ActivateGradient> share = group.my_share();
    const ActivateGradient k = share.arguments;
    Tile tile(k.tiling, share.block);
    Vector sum = {};
    for_each_pass<batch_of(V)>(
        tile,
        [&](Spot spot) {
            return ActivateGradientRow<V>{Loaded<V>::from(k.dy, spot.at, spot.count),
                                          Loaded<V>::from(k.x, spot.at, spot.count)};
        },
        [&](Spot spot, const ActivateGradientRow<V> &row) {
            VectorMask mask = k.dropout.at(tile, spot, masks);
            Vector dx = k.times_derivative(mask.kept(row.dy), row.x.values(), mask.factor);
            store_vector<V>(k.dx, spot.at, spot.count, dx);
            accumulate(sum, dx);
        });
    sums.set(sum);
    __syncthreads();
    k.parts.put(tile, 0, sums);
}

Work<ActivateGradient> activate_gradient_of(const mt_call *call)
{
    ActivateGradient k = {tiling_of_parts(call, chunk_lanes(call->in[0].cols, 2 * WARP)),
                          operand_of(call->in[0]),
                          operand_of(call->in[1]),
                          operand_of(call->out[0]),
                          swish_of(call->attributes),
                          row_dropout_of(call),
                          parts_of(call)};
    return {k.tiling.blocks, k};
}

} // namespace

void mt_launch_dropout(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_firsts(call);
    launch_group(queue, call, KERNEL_FOR(v, dropout_kernel), dropped_of);
}

void mt_launch_activate(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_firsts(call);
    launch_group(queue, call, KERNEL_FOR(v, activate_kernel), dropped_of);
}

void mt_launch_activate_grad(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_group(call, [](const mt_call *member) {
        return vectorization_of({member->in[0], member->in[1], member->out[0]});
    });
    launch_group(queue, call, KERNEL_FOR(v, activate_grad_kernel), activate_gradient_of);
    mt_launch_finish_sums(queue, call);
}
