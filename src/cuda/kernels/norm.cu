/* norm.cu - LayerNorm and its gradient, each in one launch.
 *
 * Rows that fit a block's registers go the way of norm_rows.cuh. Wider ones are read several times, by a warp
 * each. */
#include "cuda/kernels/norm_rows.cuh"

namespace
{

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    layer_norm_kernel(const __grid_constant__ Group<Norm> group)
{
    __shared__ WarpTotals totals;
    normalise_rows<V, false>(group, totals, nullptr);
}

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, 2)
    layer_norm_grad_kernel(const __grid_constant__ Group<NormGradient> group)
{
    __shared__ WarpTotals totals;
    __shared__ BlockSums of_threads[BRANCH_BIAS];
    differentiate_rows<V, false>(group, totals, of_threads, nullptr);
}

constexpr int WARPS = BLOCK / WARP;

/* Call visit(col, count) for this thread's Vectors of a row of `cols` that `threads` threads share. */
template <class Visit>
__device__ __forceinline__ void for_my_cols(int64_t cols, unsigned threads, Visit visit)
{
    for (int64_t col = int64_t{threadIdx.x % threads} * VECTOR; col < cols; col += int64_t{threads} * VECTOR)
        visit(col, cols - col);
}

__global__ void __launch_bounds__(BLOCK, 2) wide_norm_kernel(const __grid_constant__ Group<Norm> group)
{
    Share<Norm> share = group.my_share();
    const Norm &k = share.arguments;
    int64_t row = int64_t{share.block} * WARPS + threadIdx.x / WARP;
    if (row >= k.tiling.rows)
        return;
    int64_t cols = k.tiling.cols;
    int64_t start = row * cols;
    float sum = 0;
    for_my_cols(cols, WARP, [&](int64_t col, int64_t count) {
        Vector x = load_vector(k.x, start + col, count);
#pragma unroll
        for (float value : x.at)
            sum += value;
    });
    float mean = group_sum(sum, WARP) * k.per_col;
    sum = 0;
    for_my_cols(cols, WARP, [&](int64_t col, int64_t count) {
        Vector x = load_vector(k.x, start + col, count);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum += i < count ? (x.at[i] - mean) * (x.at[i] - mean) : 0;
    });
    float scale = rsqrtf(group_sum(sum, WARP) * k.per_col + k.epsilon);
    for_my_cols(cols, WARP, [&](int64_t col, int64_t count) {
        Vector x = load_vector(k.x, start + col, count);
        Vector weight = load_vector(k.weight, col, count);
        Vector bias = load_vector(k.bias, col, count);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            x.at[i] = (x.at[i] - mean) * scale * weight.at[i] + bias.at[i];
        store_vector(k.y, start + col, count, x);
    });
    if (threadIdx.x % WARP == 0)
        k.statistics[row] = make_float2(mean, scale);
}

struct Terms {
    Vector dy, unit; /* unit is the normalised x */
};

__device__ __forceinline__ Terms terms_at(const NormGradient &k, int64_t row, int64_t col, int64_t count)
{
    int64_t at = row * k.tiling.cols + col;
    float2 statistics = k.statistics[row];
    Terms t = {load_vector(k.dy, at, count), load_vector(k.x, at, count)};
#pragma unroll
    for (float &value : t.unit.at)
        value = (value - statistics.x) * statistics.y;
    return t;
}

/* With g = dy weight: dx = (g - mean(g) - unit mean(g unit)) / deviation. A whole warp must call it. */
__device__ __forceinline__ void differentiate_wide_row(const NormGradient &k, int64_t row)
{
    float g_sum = 0;
    float gu_sum = 0;
    for_my_cols(k.tiling.cols, WARP, [&](int64_t col, int64_t count) {
        Terms t = terms_at(k, row, col, count);
        Vector weight = load_vector(k.weight, col, count);
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            g_sum += t.dy.at[i] * weight.at[i];
            gu_sum += t.dy.at[i] * weight.at[i] * t.unit.at[i];
        }
    });
    float g_mean = group_sum(g_sum, WARP) * k.per_col;
    float gu_mean = group_sum(gu_sum, WARP) * k.per_col;
    float scale = k.statistics[row].y;
    for_my_cols(k.tiling.cols, WARP, [&](int64_t col, int64_t count) {
        Terms t = terms_at(k, row, col, count);
        Vector d = load_vector(k.weight, col, count);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            d.at[i] = (t.dy.at[i] * d.at[i] - g_mean - t.unit.at[i] * gu_mean) * scale;
        store_vector(k.dx, row * k.tiling.cols + col, count, d);
    });
}

/* A block takes one part of the rows. It finds their dx, and then reads them again for the sums. */
__global__ void __launch_bounds__(BLOCK, 2)
    wide_norm_grad_kernel(const __grid_constant__ Group<NormGradient> group)
{
    Share<NormGradient> share = group.my_share();
    const NormGradient &k = share.arguments;
    int64_t cols = k.tiling.cols;
    int64_t begin = int64_t{share.block} * k.tiling.band;
    int64_t end = mt_min(begin + k.tiling.band, k.tiling.rows);
    for (int64_t row = begin + threadIdx.x / WARP; row < end; row += WARPS)
        differentiate_wide_row(k, row);
    Operand part = {k.parts.data + share.block * k.parts.stride, MT_F32};
    for_my_cols(cols, BLOCK, [&](int64_t col, int64_t count) {
        Vector dweight = {};
        Vector dbias = {};
        for (int64_t row = begin; row < end; row++) {
            Terms t = terms_at(k, row, col, count);
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                dweight.at[i] += t.dy.at[i] * t.unit.at[i];
            accumulate(dbias, t.dy);
        }
        store_vector(part, NORM_WEIGHT * cols + col, count, dweight);
        store_vector(part, NORM_BIAS * cols + col, count, dbias);
    });
}

bool has_wide_rows(const mt_call *call)
{
    for (const mt_call *member = call; member; member = member->next)
        if (member->in[0].cols > WIDEST_ROW_IN_REGISTERS)
            return true;
    return false;
}

} // namespace

void mt_launch_layer_norm(mt_queue *queue, const mt_call *call)
{
    bool is_wide = has_wide_rows(call);
    Vectorization v = vectorization_of_firsts(call);
    launch_group(queue, call, is_wide ? wide_norm_kernel : KERNEL_FOR(v, layer_norm_kernel),
                 [&](const mt_call *member) {
                     Norm k = norm_of(member, &member->in[1], member->out);
                     return Work<Norm>{is_wide ? mt_ceil_div(k.tiling.rows, WARPS) : k.tiling.blocks, k};
                 });
}

void mt_launch_layer_norm_grad(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_group(call, [](const mt_call *member) {
        return vectorization_of({member->in[0], member->in[1], member->out[0]});
    });
    launch_group(
        queue, call, has_wide_rows(call) ? wide_norm_grad_kernel : KERNEL_FOR(v, layer_norm_grad_kernel),
        [](const mt_call *member) {
            return Work<NormGradient>{mt_part_count(member->in, &member->out[3]), norm_gradient_of(member)};
        });
    mt_launch_finish_sums(queue, call);
}
