/* residual.cu - dropout, drop path, the residual sum and LayerNorm in one pass, and their gradient.
 *
 * A thread has one Vector of a row, so the row stays in registers: up to a whole block shares it. In the
 * gradient a block takes one part of the rows, and a thread keeps the sums of its columns as it goes.
 * Threads without a Vector hold zeros and stay, since all must reach the shuffles and barriers. */
#include "cuda/kernels/column_sums.cuh"
#include "cuda/kernels/dropout.cuh"
#include "cuda/sizes.h"

namespace
{

static_assert(MT_WIDEST_RESIDUAL <= BLOCK * VECTOR, "a row must fit one block's registers");

/* How to load the parameters, which are always fp32 and aligned. Loading whole Vectors keeps nested
 * branches away from the shuffles. */
template <Vectorization ROWS>
constexpr Vectorization OF_PARAMETERS = ROWS == Vectorization::ANY ? ROWS : Vectorization::WHOLE_F32;

/* Dropout and drop path together, as applied to the branch and to its gradient. */
struct BranchDropper {
    Dropper values, path;
    int64_t tokens;

    __device__ void drop_from(Vector &vector, int64_t row, int64_t col, int64_t cols) const
    {
        Place place = place_of(row, col, tokens, cols);
        float kept = path.path_factor(place.element);
        if (values.threshold > 0) {
            values.drop_from(vector, values.seed_at(place), kept);
            return;
        }
#pragma unroll
        for (float &value : vector.at)
            value *= kept;
    }
};

/* A call's last two inputs are the control record and the identities. */
BranchDropper branch_dropper_of(const mt_call *call)
{
    const mt_view *control = &call->in[call->in_count - 2];
    mt_attributes path = call->attributes;
    path.rate = path.path_rate;
    path.salt = path.path_salt;
    return {dropper_of(call->attributes, control[0], control[1]), dropper_of(path, control[0], control[1]),
            call->in[0].tokens};
}

/* Sums each value over the `lanes` threads of a row. The whole block must call it. */
template <int COUNT>
__device__ __forceinline__ void sum_over_row(float (&values)[COUNT], int lanes,
                                             float (&of_warps)[COUNT][BLOCK / WARP])
{
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
#pragma unroll
        for (float &value : values) {
            float other = __shfl_xor_sync(WHOLE_WARP, value, distance);
            value += distance < lanes ? other : 0;
        }
    if (lanes <= WARP)
        return;
    unsigned warp = threadIdx.x / WARP;
    unsigned warps = lanes / WARP;
    if (threadIdx.x % WARP == 0)
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            of_warps[i][warp] = values[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        values[i] = 0;
        for (unsigned other = 0; other < warps; other++)
            values[i] += of_warps[i][warp / warps * warps + other];
    }
    __syncthreads();
}

struct Residual {
    int64_t rows, cols;
    int lanes;
    Operand skip, branch, weight, bias, sum, y;
    float2 *statistics;
    float epsilon;
    BranchDropper drop;
};

template <Vectorization VECTORIZATION> __global__ void __launch_bounds__(BLOCK) residual_kernel(Residual k)
{
    __shared__ float of_warps[1][BLOCK / WARP];
    int64_t row = int64_t{blockIdx.x} * (BLOCK / k.lanes) + threadIdx.x / k.lanes;
    int col = static_cast<int>(threadIdx.x % k.lanes * VECTOR);
    int count = row < k.rows ? static_cast<int>(k.cols) - col : 0;
    int64_t at = row * k.cols + col;
    Vector x = load_vector<VECTORIZATION>(k.skip, at, count);
    Vector branch = load_vector<VECTORIZATION>(k.branch, at, count);
    k.drop.drop_from(branch, mt_min(row, k.rows - 1), col, k.cols);
    float total[1] = {};
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        x.at[i] += branch.at[i];
        total[0] += x.at[i];
    }
    store_vector<VECTORIZATION>(k.sum, at, count, x);
    Vector weight = load_vector<OF_PARAMETERS<VECTORIZATION>>(k.weight, col, count);
    Vector bias = load_vector<OF_PARAMETERS<VECTORIZATION>>(k.bias, col, count);
    sum_over_row(total, k.lanes, of_warps);
    float mean = total[0] / static_cast<float>(k.cols);
    float squares[1] = {};
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        x.at[i] = i < count ? x.at[i] - mean : 0;
        squares[0] += x.at[i] * x.at[i];
    }
    sum_over_row(squares, k.lanes, of_warps);
    float scale = 1 / sqrtf(squares[0] / static_cast<float>(k.cols) + k.epsilon);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        x.at[i] = x.at[i] * scale * weight.at[i] + bias.at[i];
    store_vector<VECTORIZATION>(k.y, at, count, x);
    if (col == 0 && count > 0)
        k.statistics[row] = make_float2(mean, scale);
}

enum Group { NORM_WEIGHT, NORM_BIAS, BRANCH_BIAS, GROUPS };

struct ResidualGradient {
    SumLayout layout;
    Operand dy, sum, weight, dsum;
    Operand other, dbranch; /* either has null data if it is absent */
    const float2 *statistics;
    ToParts to;
    BranchDropper drop;
};

/* Differentiate this thread's Vector of one row, if the row is before `end`. With g = dy weight, and unit
 * the normalised sum:
 *   dsum = other + (g - mean(g) - unit mean(g unit)) / deviation */
template <Vectorization VECTORIZATION>
__device__ __forceinline__ void differentiate(const ResidualGradient &k, int64_t row, int64_t end, int col,
                                              const Vector &weight, Vector (&sums)[GROUPS],
                                              float (&of_warps)[2][BLOCK / WARP])
{
    const SumLayout &l = k.layout;
    int count = row < end ? static_cast<int>(l.cols) - col : 0;
    int64_t at = row * l.cols + col;
    int64_t real_row = mt_min(row, end - 1);
    float2 statistics = k.statistics[real_row];
    Vector g = load_vector<VECTORIZATION>(k.dy, at, count);
    Vector unit = load_vector<VECTORIZATION>(k.sum, at, count);
    Vector d = load_vector<VECTORIZATION>(k.other, at, k.other.data ? count : 0);
    float totals[2] = {};
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        unit.at[i] = (unit.at[i] - statistics.x) * statistics.y;
        sums[NORM_WEIGHT].at[i] += g.at[i] * unit.at[i];
        sums[NORM_BIAS].at[i] += g.at[i];
        g.at[i] *= weight.at[i];
        totals[0] += g.at[i];
        totals[1] += g.at[i] * unit.at[i];
    }
    sum_over_row(totals, l.lanes, of_warps);
    float g_mean = totals[0] / static_cast<float>(l.cols);
    float gu_mean = totals[1] / static_cast<float>(l.cols);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        d.at[i] += (g.at[i] - g_mean - unit.at[i] * gu_mean) * statistics.y;
    store_vector<VECTORIZATION>(k.dsum, at, count, d);
    k.drop.drop_from(d, real_row, col, l.cols);
    store_vector<VECTORIZATION>(k.dbranch, at, k.dbranch.data ? count : 0, d);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        sums[BRANCH_BIAS].at[i] += d.at[i];
}

/* With two blocks on each SM, the largest cards run all the parts at once. */
template <Vectorization VECTORIZATION>
__global__ void __launch_bounds__(BLOCK, 2) residual_grad_kernel(ResidualGradient k)
{
    __shared__ float of_warps[2][BLOCK / WARP];
    __shared__ BlockSums of_threads[GROUPS];
    const SumLayout &l = k.layout;
    int col = static_cast<int>(threadIdx.x % l.lanes * VECTOR);
    int64_t begin = blockIdx.x * l.split.per_part;
    int64_t end = mt_min(begin + l.split.per_part, l.rows);
    Vector weight = load_vector<OF_PARAMETERS<VECTORIZATION>>(k.weight, col, l.cols - col);
    Vector sums[GROUPS] = {};
    for (int64_t top = begin; top < end; top += BLOCK / l.lanes)
        differentiate<VECTORIZATION>(k, top + threadIdx.x / l.lanes, end, col, weight, sums, of_warps);
#pragma unroll
    for (int group = 0; group < GROUPS; group++)
        of_threads[group].set(sums[group]);
    __syncthreads();
    for (int group = 0; group < l.groups; group++)
        for (int column = static_cast<int>(threadIdx.x); column < l.cols; column += BLOCK)
            k.to.put(l, blockIdx.x, group, column, of_threads[group].of_column(column, l.lanes));
}

Operand operand_if_present(const mt_view &view)
{
    return {mt_values(&view) > 0 ? view.data : nullptr, view.type};
}

} // namespace

void mt_launch_residual(mt_queue *queue, const mt_call *call)
{
    static void (*const by_vectorization[])(Residual) = {residual_kernel<Vectorization::ANY>,
                                                         residual_kernel<Vectorization::WHOLE_F32>,
                                                         residual_kernel<Vectorization::WHOLE_BF16>};
    const mt_view *in = call->in;
    const mt_view *out = call->out;
    Residual k = {mt_rows(&in[0]),
                  in[0].cols,
                  lanes_for(in[0].cols, BLOCK),
                  operand_of(in[0]),
                  operand_of(in[1]),
                  operand_of(in[2]),
                  operand_of(in[3]),
                  operand_of(out[0]),
                  operand_of(out[1]),
                  data_of<float2>(out[2]),
                  call->attributes.epsilon,
                  branch_dropper_of(call)};
    launch_threads(queue,
                   by_vectorization[static_cast<int>(vectorization_of({in[0], in[1], out[0], out[1]}))],
                   k.rows * k.lanes, k);
}

void mt_launch_residual_grad(mt_queue *queue, const mt_call *call)
{
    static void (*const by_vectorization[])(ResidualGradient) = {
        residual_grad_kernel<Vectorization::ANY>, residual_grad_kernel<Vectorization::WHOLE_F32>,
        residual_grad_kernel<Vectorization::WHOLE_BF16>};
    const mt_view *in = call->in;
    const mt_view *out = call->out;
    int64_t cols = in[0].cols;
    ResidualGradient k = {sum_layout(in[0], out[5], lanes_for(cols, BLOCK)),
                          operand_of(in[0]),
                          operand_of(in[1]),
                          operand_of(in[3]),
                          operand_of(out[0]),
                          operand_if_present(in[4]),
                          operand_if_present(out[4]),
                          data_of<const float2>(in[2]),
                          {data_of<float>(out[5])},
                          branch_dropper_of(call)};
    launch_blocks(queue,
                  by_vectorization[static_cast<int>(vectorization_of({in[0], in[1], in[4], out[0], out[4]}))],
                  k.layout.split.parts, k);
    mt_launch_finish_sums(queue, call);
}
