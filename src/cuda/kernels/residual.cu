/* residual.cu - dropout, drop path, the residual sum and LayerNorm in one pass, and their gradient. */
#include "cuda/kernels/norm_rows.cuh"
#include "cuda/sizes.h"

namespace
{

static_assert(MT_WIDEST_RESIDUAL <= WIDEST_ROW_IN_REGISTERS, "a row must fit one block's registers");

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM - SPARES_REGISTERS)
    residual_kernel(const __grid_constant__ Group<Norm> group)
{
    __shared__ WarpTotals totals;
    __shared__ RowMasks masks;
    normalise_rows<V, true>(group, totals, &masks);
}

Work<Norm> residual_of(const mt_call *call)
{
    Norm k = norm_of(call, &call->in[2], &call->out[1]);
    k.branch = operand_of(call->in[1]);
    k.sum = operand_of(call->out[0]);
    k.dropout = row_dropout_of(call);
    return {k.tiling.blocks, k};
}

/* With two blocks on each SM, the largest cards run all the parts at once. */
template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, 2)
    residual_grad_kernel(const __grid_constant__ Group<NormGradient> group)
{
    __shared__ WarpTotals totals;
    __shared__ BlockSums of_threads[NORM_SUMS];
    __shared__ RowMasks masks;
    differentiate_rows<V, true>(group, totals, of_threads, &masks);
}

Work<NormGradient> residual_gradient_of(const mt_call *call)
{
    NormGradient k = norm_gradient_of(call);
    for (int i = 0; i < OTHER_GRADIENTS; i++)
        if (mt_values(&call->in[4 + i]) > 0)
            k.others[k.other_count++] = operand_of(call->in[4 + i]);
    k.dbranch = operand_of(call->out[4]);
    k.stores_dbranch = mt_values(&call->out[4]) > 0;
    k.sums_dbranch = mt_values(&call->out[3]) > 0;
    k.dropout = row_dropout_of(call);
    return {k.tiling.blocks, k};
}

} // namespace

void mt_launch_residual(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_group(call, [](const mt_call *member) {
        return vectorization_of({member->in[0], member->in[1], member->out[0], member->out[1]});
    });
    launch_group(queue, call, KERNEL_FOR(v, residual_kernel), residual_of);
}

void mt_launch_residual_grad(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_group(call, [](const mt_call *member) {
        const mt_view *in = member->in;
        return vectorization_of({in[0], in[1], in[4], in[5], member->out[0], member->out[4]});
    });
    launch_group(queue, call, KERNEL_FOR(v, residual_grad_kernel), residual_gradient_of);
    mt_launch_finish_sums(queue, call);
}
