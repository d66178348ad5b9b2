/* column_sums.cu - sums over rows: the gradients of biases and embeddings.
 *
 * An embedding has one group of sums for each row of its table, and each group has blocks of its own. */
#include "cuda/kernels/column_sums.cuh"

namespace
{

struct ColumnSum {
    Tiling tiling;
    Operand dy;
    const int32_t *labels; /* each row's group; if null, every row is in group 0 */
    Divisor groups;
    Parts parts;
};

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    column_sum_kernel(const __grid_constant__ Group<ColumnSum> group)
{
    __shared__ BlockSums sums;
    Share<ColumnSum> share = group.my_share();
    const ColumnSum k = share.arguments;
    Tile tile(k.tiling, k.groups.quotient(share.block));
    auto label = static_cast<int32_t>(k.groups.remainder(share.block));
    Vector sum = {};
    for_each_pass<batch_of(V)>(
        tile,
        [&](Spot spot) {
            int32_t its_label = k.labels && spot.count > 0 ? k.labels[spot.row] : label;
            return Loaded<V>::from(k.dy, spot.at, its_label == label ? spot.count : 0);
        },
        [&](Spot, Loaded<V> dy) { accumulate(sum, dy.values()); });
    sums.set(sum);
    __syncthreads();
    k.parts.put(tile, label, sums);
}

Work<ColumnSum> column_sum_of(const mt_call *call)
{
    const mt_view &dy = call->in[0];
    int64_t groups = mt_values(&call->out[0]) / dy.cols;
    ColumnSum k = {tiling_of_parts(call, chunk_lanes(dy.cols, WARP)), operand_of(dy),
                   call->in_count > 1 ? data_of<const int32_t>(call->in[1]) : nullptr, divisor_of(groups),
                   parts_of(call)};
    return {k.tiling.blocks * groups, k};
}

} // namespace

void mt_launch_column_sum(mt_queue *queue, const mt_call *call)
{
    Vectorization v =
        vectorization_of_group(call, [](const mt_call *member) { return vectorization_of({member->in[0]}); });
    launch_group(queue, call, KERNEL_FOR(v, column_sum_kernel), column_sum_of);
    mt_launch_finish_sums(queue, call);
}
