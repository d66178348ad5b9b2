/* norm_rows.cuh - LayerNorm and its gradient on rows that stay in registers, with or without the residual sum
 * before it.
 *
 * A row is one chunk of a Tiling, so up to a whole block shares it. Threads without a Vector hold zeros and
 * stay, since all must reach the shuffles and barriers. */
#ifndef MT_CUDA_NORM_ROWS_CUH
#define MT_CUDA_NORM_ROWS_CUH

#include "cuda/kernels/column_sums.cuh"
#include "cuda/kernels/row_dropout.cuh"

constexpr int WIDEST_ROW_IN_REGISTERS = BLOCK * VECTOR;

/* How to load the parameters, which are always fp32 and aligned. Loading whole Vectors keeps nested
 * branches away from the shuffles. */
template <Vectorization ROWS>
constexpr Vectorization OF_PARAMETERS = ROWS == Vectorization::ANY ? ROWS : Vectorization::WHOLE_F32;

/* Shared memory for sums over rows that several warps share. */
struct WarpTotals {
    float of_warp[2][BLOCK / WARP];

    /* Sum each value over the `lanes` threads of a row. The whole block must call it. */
    template <int COUNT> __device__ __forceinline__ void sum_over_row(float (&values)[COUNT], uint32_t lanes)
    {
#pragma unroll
        for (uint32_t distance = 1; distance < WARP; distance *= 2)
#pragma unroll
            for (float &value : values) {
                float other = __shfl_xor_sync(WHOLE_WARP, value, static_cast<int>(distance));
                value = distance < FEWEST_LANES || distance < lanes ? value + other : value;
            }
        if (lanes > WARP)
            sum_over_warps(values, static_cast<int>(lanes / WARP));
    }

    template <int COUNT> __device__ __forceinline__ void sum_over_warps(float (&values)[COUNT], int warps)
    {
        int warp = static_cast<int>(threadIdx.x / WARP);
        if (threadIdx.x % WARP == 0)
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                of_warp[i][warp] = values[i];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            values[i] = 0;
#pragma unroll 1
            for (int other = 0; other < warps; other++)
                values[i] += of_warp[i][(warp & -warps) + other];
        }
        __syncthreads();
    }
};

struct Norm {
    Tiling tiling;
    Operand x, weight, bias, y;
    float2 *statistics;
    float epsilon;
    float per_col; /* 1 / the number of columns */
    /* Only with the residual sum, which is x + drop_path(dropout(branch)): */
    Operand branch, sum;
    RowDropout dropout;
};

template <Vectorization V> struct NormRow {
    Loaded<V> x, branch;
};

/* Take the row's mean off `x`. Returns that mean, and 1 / the deviation. */
template <Vectorization V>
__device__ __forceinline__ float2 centre(const Norm &k, const Tile &tile, Vector &x, WarpTotals &totals)
{
    float total[1] = {x.at[0]};
#pragma unroll
    for (int i = 1; i < VECTOR; i++)
        total[0] += x.at[i];
    totals.sum_over_row(total, tile.lanes);
    float mean = total[0] * k.per_col;
    float squares[1] = {};
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        /* A whole Vector beyond the row's end holds zeros, and keeps them. */
        x.at[i] -= (V == Vectorization::ANY ? i : 0) < tile.count ? mean : 0;
        squares[0] += x.at[i] * x.at[i];
    }
    totals.sum_over_row(squares, tile.lanes);
    return make_float2(mean, rsqrtf(squares[0] * k.per_col + k.epsilon));
}

/* `masks` may be null without the branch. */
template <Vectorization V, bool HAS_BRANCH>
__device__ __forceinline__ void normalise_rows(const Group<Norm> &group, WarpTotals &totals, RowMasks *masks)
{
    Share<Norm> share = group.my_share();
    const Norm k = share.arguments;
    Tile tile(k.tiling, share.block);
    Vector weight = load_vector<OF_PARAMETERS<V>>(k.weight, tile.col, tile.count);
    Vector bias = load_vector<OF_PARAMETERS<V>>(k.bias, tile.col, tile.count);
    for_each_pass<batch_of(V)>(
        tile,
        [&](Spot spot) {
            return NormRow<V>{Loaded<V>::from(k.x, spot.at, spot.count),
                              Loaded<V>::from(k.branch, spot.at, HAS_BRANCH ? spot.count : 0)};
        },
        [&](Spot spot, const NormRow<V> &row) {
            Vector x = row.x.values();
            if constexpr (HAS_BRANCH) {
                VectorMask mask = k.dropout.at(tile, spot, *masks);
                accumulate(x, scaled(mask.kept(row.branch), mask.factor));
                store_vector<V>(k.sum, spot.at, spot.count, x);
            }
            float2 statistics = centre<V>(k, tile, x, totals);
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                x.at[i] = x.at[i] * statistics.y * weight.at[i] + bias.at[i];
            store_vector<V>(k.y, spot.at, spot.count, x);
            if (tile.col == 0 && spot.count > 0)
                k.statistics[spot.row] = statistics;
        });
}

/* The arguments for a norm of the call's first input. `parameters` are the weight and the bias, and `results`
 * are y and the statistics. */
inline Norm norm_of(const mt_call *call, const mt_view *parameters, const mt_view *results)
{
    constexpr int PASSES = 8; /* the rows of each thread, over which it spreads the cost of starting */
    const mt_view &x = call->in[0];
    return {tiling_of(x, whole_row_lanes(x.cols), PASSES),
            operand_of(x),
            operand_of(parameters[0]),
            operand_of(parameters[1]),
            operand_of(results[0]),
            data_of<float2>(results[1]),
            call->attributes.epsilon,
            1 / static_cast<float>(x.cols),
            {},
            {},
            {}};
}

/* The groups of sums in the gradient's parts. */
enum NormSum { NORM_WEIGHT, NORM_BIAS, BRANCH_BIAS, NORM_SUMS };

constexpr int OTHER_GRADIENTS = 2;

struct NormGradient {
    Tiling tiling;
    Operand dy, x, weight, dx;
    const float2 *statistics;
    float per_col; /* 1 / the number of columns */
    Parts parts;
    /* Only with the residual sum. */
    Operand others[OTHER_GRADIENTS]; /* the gradients from the sum's other readers */
    int other_count;
    Operand dbranch;
    bool stores_dbranch, sums_dbranch;
    RowDropout dropout;
};

template <Vectorization V> struct NormGradientRow {
    Loaded<V> dy, x, others[OTHER_GRADIENTS];
    float2 statistics;
};

template <Vectorization V, bool HAS_BRANCH>
__device__ __forceinline__ NormGradientRow<V> load_gradient_row(const NormGradient &k, Spot spot)
{
    NormGradientRow<V> row;
    row.dy = Loaded<V>::from(k.dy, spot.at, spot.count);
    row.x = Loaded<V>::from(k.x, spot.at, spot.count);
#pragma unroll
    for (int i = 0; i < OTHER_GRADIENTS; i++)
        row.others[i] =
            Loaded<V>::from(k.others[i], spot.at, HAS_BRANCH && i < k.other_count ? spot.count : 0);
    row.statistics = spot.count > 0 ? k.statistics[spot.row] : float2{};
    return row;
}

/* Add a row's terms to the parameters' sums, and return its dx. With g = dy weight, and unit the normalised
 * x: dx = others + (g - mean(g) - unit mean(g unit)) / deviation */
template <Vectorization V, bool HAS_BRANCH>
__device__ __forceinline__ Vector differentiate_row(const NormGradient &k, const NormGradientRow<V> &row,
                                                    const Vector &weight, uint32_t lanes, Vector *sums,
                                                    WarpTotals &totals)
{
    Vector g = row.dy.values();
    Vector unit = row.x.values();
    float scale = row.statistics.y;
    float of_row[2] = {};
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        unit.at[i] = (unit.at[i] - row.statistics.x) * scale;
        sums[NORM_WEIGHT].at[i] += g.at[i] * unit.at[i];
        sums[NORM_BIAS].at[i] += g.at[i];
        g.at[i] *= weight.at[i];
        of_row[0] += g.at[i];
        of_row[1] += g.at[i] * unit.at[i];
    }
    totals.sum_over_row(of_row, lanes);
    float g_mean = of_row[0] * k.per_col;
    float gu_mean = of_row[1] * k.per_col;
    Vector dx = row.others[0].values();
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        dx.at[i] += (g.at[i] - g_mean - unit.at[i] * gu_mean) * scale;
    if (HAS_BRANCH && k.other_count > 1)
        accumulate(dx, row.others[1].values());
    return dx;
}

/* A block takes one part of the rows, and a thread keeps the sums of its columns as it goes. Those take so
 * many registers that it loads only half the usual batch. `masks` may be null without the branch. */
template <Vectorization V, bool HAS_BRANCH, int SUMS>
__device__ __forceinline__ void differentiate_rows(const Group<NormGradient> &group, WarpTotals &totals,
                                                   BlockSums (&of_threads)[SUMS], RowMasks *masks)
{
    Share<NormGradient> share = group.my_share();
    const NormGradient &k = share.arguments;
    Tile tile(k.tiling, share.block);
    Vector weight = load_vector<OF_PARAMETERS<V>>(k.weight, tile.col, tile.count);
    Vector sums[SUMS] = {};
    for_each_pass<(batch_of(V) + 1) / 2>(
        tile, [&](Spot spot) { return load_gradient_row<V, HAS_BRANCH>(k, spot); },
        [&](Spot spot, const NormGradientRow<V> &row) {
            Vector d = differentiate_row<V, HAS_BRANCH>(k, row, weight, tile.lanes, sums, totals);
            store_vector<V>(k.dx, spot.at, spot.count, d);
            if constexpr (HAS_BRANCH) {
                VectorMask mask = k.dropout.at(tile, spot, *masks);
                mask.drop(d);
                d = scaled(d, mask.factor);
                store_vector<V>(k.dbranch, spot.at, k.stores_dbranch ? spot.count : 0, d);
                accumulate(sums[BRANCH_BIAS], d);
            }
        });
#pragma unroll
    for (int i = 0; i < SUMS; i++)
        of_threads[i].set(sums[i]);
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < (k.sums_dbranch ? SUMS : BRANCH_BIAS); i++)
        k.parts.put(tile, i, of_threads[i]);
}

/* For a call that starts as dy, x, statistics, weight -> dx. */
inline NormGradient norm_gradient_of(const mt_call *call)
{
    const mt_view *in = call->in;
    return {tiling_of_parts(call, whole_row_lanes(in[0].cols)),
            operand_of(in[0]),
            operand_of(in[1]),
            operand_of(in[3]),
            operand_of(call->out[0]),
            data_of<const float2>(in[2]),
            1 / static_cast<float>(in[0].cols),
            parts_of(call),
            {},
            0,
            {},
            false,
            false,
            {}};
}

#endif
