/* adaln.cu - the gated residual sum with an adaptive LayerNorm, and the plain ops for its chunks.
 *
 * A block takes one task of graph/conditions.h, a run of rows at a time, and a warp takes a whole row. For
 * each run, the scale and the shift are folded into the norm's weight and bias, which stay in registers. The
 * gradients of that folded pair give those of all four, so a row costs little more than in a plain norm.
 * Lanes beyond the row's end hold zeros and stay, since all must reach the shuffles and barriers. */
#include "cuda/kernels/values.cuh"
#include "cuda/sizes.h"
#include "graph/conditions.h"

namespace
{

constexpr int WARPS = BLOCK / WARP;
constexpr int STRIP = WARP * VECTOR; /* the columns that one Vector in each lane of a warp covers */
static_assert(STRIP == BLOCK, "the gradient has a thread for each column of a strip");
static_assert(MT_WIDEST_ADALN == 2 * STRIP, "there are kernels for one strip and for two");

struct ChunkRows {
    mt_conditions conditions;
    Operand modulation, rows;
    int64_t cols, first; /* the chunk's width, and its first column in a condition */
};

__global__ void __launch_bounds__(BLOCK) chunk_spread_kernel(ChunkRows k)
{
    for (int64_t index = 0; index <= k.conditions.per_sample; index++) {
        mt_condition_run run = mt_run_of(&k.conditions, blockIdx.x, index);
        for (int64_t col = int64_t{threadIdx.x % WARP} * VECTOR; col < k.cols; col += STRIP) {
            Vector chunk = load_vector(k.modulation, run.at + k.first + col, run.at < 0 ? 0 : k.cols - col);
            for (int64_t row = run.begin + threadIdx.x / WARP; row < run.end; row += WARPS)
                store_vector(k.rows, row * k.cols + col, k.cols - col, chunk);
        }
    }
}

__global__ void __launch_bounds__(BLOCK) chunk_sum_kernel(ChunkRows k)
{
    for (int64_t index = 0; index < k.conditions.per_sample; index++) {
        mt_condition_run run = mt_run_of(&k.conditions, blockIdx.x, index);
        for (int64_t col = threadIdx.x; col < k.conditions.cols; col += BLOCK) {
            int64_t within = mt_max(col - k.first, 0);
            int64_t end = col >= k.first && within < k.cols ? run.end : 0;
            float sum = 0;
#pragma unroll 4
            for (int64_t row = run.begin; row < end; row++)
                sum += load_value(k.rows, row * k.cols + within);
            store_value(k.modulation, run.at + col, sum);
        }
    }
}

void launch_chunk_rows(mt_queue *queue, void (*kernel)(ChunkRows), const mt_call *call,
                       const mt_view &modulation, const mt_view &rows)
{
    ChunkRows k = {mt_conditions_of(&modulation, &call->in[1], &rows), operand_of(modulation),
                   operand_of(rows), rows.cols, call->attributes.chunk * rows.cols};
    launch_blocks(queue, kernel, k.conditions.tasks, k);
}

/* What the fused op and its gradient both read. */
struct Modulated {
    mt_conditions conditions;
    Operand modulation, weight, bias;
    mt_chunks chunks;
    int cols;
    float share; /* 1 / cols */

    /* One Vector of a chunk of the run's condition, or zeros if there is no such chunk. */
    template <Vectorization TYPE>
    __device__ Vector chunk_at(const mt_condition_run &run, int64_t chunk, int col) const
    {
        return load_vector<TYPE>(modulation, run.at + chunk * cols + col,
                                 run.at < 0 || chunk == MT_NO_CHUNK ? 0 : cols - col);
    }
};

Modulated modulated_of(const mt_call *call)
{
    const mt_view *in = call->in;
    return {mt_conditions_of(&in[MT_ADALN_MODULATION], &in[MT_ADALN_RANGES], &in[0]),
            operand_of(in[MT_ADALN_MODULATION]),
            operand_of(in[MT_ADALN_WEIGHT]),
            operand_of(in[MT_ADALN_BIAS]),
            call->attributes.chunks,
            static_cast<int>(in[0].cols),
            1 / static_cast<float>(in[0].cols)};
}

/* The first column of this thread's Vector in a strip. */
__device__ __forceinline__ int my_col(int strip)
{
    return strip * STRIP + static_cast<int>(threadIdx.x % WARP) * VECTOR;
}

/* This thread's columns of what a run's rows share. */
template <int STRIPS> struct Folded {
    Vector gate[STRIPS], weight[STRIPS], bias[STRIPS];
};

template <Vectorization TYPE, int STRIPS>
__device__ __forceinline__ Folded<STRIPS> fold_condition(const Modulated &m, const mt_condition_run &run)
{
    Folded<STRIPS> f;
    float without_gate = m.chunks.gate == MT_NO_CHUNK ? 1 : 0;
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        int col = my_col(strip);
        Vector weight = load_vector<Vectorization::WHOLE_F32>(m.weight, col, m.cols - col);
        Vector bias = load_vector<Vectorization::WHOLE_F32>(m.bias, col, m.cols - col);
        Vector gate = m.chunk_at<TYPE>(run, m.chunks.gate, col);
        Vector shift = m.chunk_at<TYPE>(run, m.chunks.shift, col);
        Vector scale = m.chunk_at<TYPE>(run, m.chunks.scale, col);
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            f.gate[strip].at[i] = gate.at[i] + without_gate;
            f.weight[strip].at[i] = fmaf(weight.at[i], scale.at[i], weight.at[i]);
            f.bias[strip].at[i] = fmaf(bias.at[i], scale.at[i], bias.at[i]) + shift.at[i];
        }
    }
    return f;
}

__device__ __forceinline__ float warp_total(float value)
{
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

struct Adaln {
    Modulated m;
    Operand skip, branch, y, sum;
    float2 *statistics;
    float epsilon;
};

template <Vectorization TYPE, int STRIPS>
__device__ __forceinline__ void normalise_row(const Adaln &k, const Folded<STRIPS> &f, int64_t row)
{
    const int cols = k.m.cols;
    Vector x[STRIPS];
    float total = 0;
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        int col = my_col(strip);
        x[strip] = load_vector<TYPE>(k.skip, row * cols + col, cols - col);
        Vector branch = load_vector<TYPE>(k.branch, row * cols + col, cols - col);
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            x[strip].at[i] = fmaf(branch.at[i], f.gate[strip].at[i], x[strip].at[i]);
            total += x[strip].at[i];
        }
        store_vector<TYPE>(k.sum, row * cols + col, cols - col, x[strip]);
    }
    float mean = warp_total(total) * k.m.share;
    float squares = 0;
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        float centre = my_col(strip) < cols ? mean : 0;
#pragma unroll
        for (float &value : x[strip].at) {
            value -= centre;
            squares = fmaf(value, value, squares);
        }
    }
    float inverse = rsqrtf(fmaf(warp_total(squares), k.m.share, k.epsilon));
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            x[strip].at[i] = fmaf(x[strip].at[i] * inverse, f.weight[strip].at[i], f.bias[strip].at[i]);
        store_vector<TYPE>(k.y, row * cols + my_col(strip), cols - my_col(strip), x[strip]);
    }
    if (threadIdx.x % WARP == 0)
        k.statistics[row] = make_float2(mean, inverse);
}

/* A warp's first row in run `index`. The warps take turns, so that short runs go to different ones. */
__device__ __forceinline__ int64_t my_first_row(const mt_condition_run &run, int64_t index)
{
    return run.begin + (threadIdx.x / WARP + static_cast<unsigned>(index)) % WARPS;
}

template <Vectorization TYPE, int STRIPS> __global__ void __launch_bounds__(BLOCK) adaln_kernel(Adaln k)
{
#pragma unroll 1
    for (int64_t index = 0; index <= k.m.conditions.per_sample; index++) {
        mt_condition_run run = mt_run_of(&k.m.conditions, blockIdx.x, index);
        int64_t row = my_first_row(run, index);
        if (row >= run.end)
            continue;
        Folded<STRIPS> f = fold_condition<TYPE, STRIPS>(k.m, run);
#pragma unroll 1
        for (; row < run.end; row += WARPS)
            normalise_row<TYPE>(k, f, row);
    }
}

struct AdalnGradient {
    Modulated m;
    Operand dy, sum, dsum, dmodulation;
    Operand branch, other, dbranch; /* each has null data if it is absent */
    const float2 *statistics;
    float *parts;
    int part_cols;
};

/* The sums over a run's rows. */
enum RunSum { FOLDED_DWEIGHT, FOLDED_DBIAS, DGATE, DBRANCH_BIAS, RUN_SUMS };

/* With g = dy times the folded weight, and unit the normalised sum:
 *   dsum = other + (g - mean(g) - unit mean(g unit)) / deviation */
template <Vectorization TYPE, int STRIPS>
__device__ __forceinline__ void differentiate_row(const AdalnGradient &k, const Folded<STRIPS> &f,
                                                  int64_t row, Vector (&sums)[STRIPS][RUN_SUMS])
{
    const int cols = k.m.cols;
    float2 statistics = k.statistics[row];
    Vector g[STRIPS];
    Vector unit[STRIPS];
    Vector other[STRIPS];
    Vector branch[STRIPS];
    float g_total = 0;
    float gu_total = 0;
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        int64_t at = row * cols + my_col(strip);
        int count = cols - my_col(strip);
        Vector dy = load_vector<TYPE>(k.dy, at, count);
        Vector x = load_vector<TYPE>(k.sum, at, count);
        other[strip] = load_vector<TYPE>(k.other, at, k.other.data ? count : 0);
        branch[strip] = load_vector<TYPE>(k.branch, at, k.branch.data ? count : 0);
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            unit[strip].at[i] = (x.at[i] - statistics.x) * statistics.y;
            g[strip].at[i] = dy.at[i] * f.weight[strip].at[i];
            sums[strip][FOLDED_DWEIGHT].at[i] += dy.at[i] * unit[strip].at[i];
            sums[strip][FOLDED_DBIAS].at[i] += dy.at[i];
            g_total += g[strip].at[i];
            gu_total += g[strip].at[i] * unit[strip].at[i];
        }
    }
    float g_mean = warp_total(g_total) * k.m.share;
    float gu_mean = warp_total(gu_total) * k.m.share;
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        int64_t at = row * cols + my_col(strip);
        int count = cols - my_col(strip);
        Vector dsum;
        Vector dbranch;
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            dsum.at[i] =
                other[strip].at[i] + (g[strip].at[i] - g_mean - unit[strip].at[i] * gu_mean) * statistics.y;
            dbranch.at[i] = dsum.at[i] * f.gate[strip].at[i];
            sums[strip][DGATE].at[i] += dsum.at[i] * branch[strip].at[i];
            sums[strip][DBRANCH_BIAS].at[i] += dbranch.at[i];
        }
        store_vector<TYPE>(k.dsum, at, count, dsum);
        store_vector<TYPE>(k.dbranch, at, k.dbranch.data ? count : 0, dbranch);
    }
}

/* One strip of each warp's sums. A Vector is stored as two halves, so that a warp's stores are contiguous. */
struct WarpSums {
    float4 at[WARPS][RUN_SUMS][2][WARP];

    /* Replace `totals` by the sums of this thread's column over the first `warps` warps. The whole block
     * must call it. */
    __device__ void add_up(const Vector (&sums)[RUN_SUMS], int warps, float (&totals)[RUN_SUMS])
    {
        __syncthreads();
#pragma unroll
        for (int sum = 0; sum < RUN_SUMS; sum++) {
            const float *v = sums[sum].at;
            at[threadIdx.x / WARP][sum][0][threadIdx.x % WARP] = {v[0], v[1], v[2], v[3]};
            at[threadIdx.x / WARP][sum][1][threadIdx.x % WARP] = {v[4], v[5], v[6], v[7]};
            totals[sum] = 0;
        }
        __syncthreads();
        for (int warp = 0; warp < warps; warp++)
#pragma unroll
            for (int sum = 0; sum < RUN_SUMS; sum++)
                totals[sum] += reinterpret_cast<const float *>(at[warp][sum])[threadIdx.x];
    }

    /* The column of the strip whose totals this thread gets. */
    static __device__ int my_column()
    {
        constexpr unsigned HALF = VECTOR / 2;
        return static_cast<int>(threadIdx.x / HALF % WARP * VECTOR + threadIdx.x / (HALF * WARP) * HALF +
                                threadIdx.x % HALF);
    }
};

/* One column of a task's part: the gradients of the norm's weight and bias, and of the branch's bias. */
struct PartColumn {
    float dweight, dbias, dbranch_bias;
};

/* From one column's totals over a run, write its condition's gradient, and add to the task's part. */
template <Vectorization TYPE>
__device__ __forceinline__ void unfold_totals(const AdalnGradient &k, const mt_condition_run &run, int col,
                                              const float (&totals)[RUN_SUMS], PartColumn &part)
{
    constexpr mt_dtype STORED = TYPE == Vectorization::WHOLE_F32 ? MT_F32 : MT_BF16;
    const Modulated &m = k.m;
    bool has_scale = run.at >= 0 && m.chunks.scale != MT_NO_CHUNK;
    float scale =
        has_scale ? load_value({m.modulation.data, STORED}, run.at + m.chunks.scale * m.cols + col) : 0;
    part.dweight += totals[FOLDED_DWEIGHT] * (1 + scale);
    part.dbias += totals[FOLDED_DBIAS] * (1 + scale);
    part.dbranch_bias += totals[DBRANCH_BIAS];
    float dscale = totals[FOLDED_DWEIGHT] * static_cast<const float *>(m.weight.data)[col] +
                   totals[FOLDED_DBIAS] * static_cast<const float *>(m.bias.data)[col];
    int64_t end = run.at < 0 ? 0 : m.conditions.cols;
#pragma unroll 1
    for (int64_t chunk = 0, at = col; at < end; chunk++, at += m.cols) {
        float value = chunk == m.chunks.gate ? totals[DGATE] : 0;
        value = chunk == m.chunks.shift ? totals[FOLDED_DBIAS] : value;
        store_value({k.dmodulation.data, STORED}, run.at + at, chunk == m.chunks.scale ? dscale : value);
    }
}

template <Vectorization TYPE, int STRIPS>
__device__ __forceinline__ void differentiate_run(const AdalnGradient &k, const mt_condition_run &run,
                                                  WarpSums &of_warps, PartColumn (&part)[STRIPS])
{
    Vector sums[STRIPS][RUN_SUMS] = {};
    int64_t row = run.begin + threadIdx.x / WARP;
    if (row < run.end) {
        Folded<STRIPS> f = fold_condition<TYPE, STRIPS>(k.m, run);
#pragma unroll 1
        for (; row < run.end; row += WARPS)
            differentiate_row<TYPE>(k, f, row, sums);
    }
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        float totals[RUN_SUMS];
        of_warps.add_up(sums[strip], static_cast<int>(mt_min(run.end - run.begin, WARPS)), totals);
        int col = strip * STRIP + WarpSums::my_column();
        if (col < k.m.cols)
            unfold_totals<TYPE>(k, run, col, totals, part[strip]);
    }
}

template <Vectorization TYPE, int STRIPS>
__global__ void __launch_bounds__(BLOCK, 2 / STRIPS) adaln_grad_kernel(AdalnGradient k)
{
    __shared__ WarpSums of_warps;
    PartColumn part[STRIPS] = {};
#pragma unroll 1
    for (int64_t index = 0; index <= k.m.conditions.per_sample; index++) {
        mt_condition_run run = mt_run_of(&k.m.conditions, blockIdx.x, index);
        if (run.at >= 0 || run.begin < run.end)
            differentiate_run<TYPE>(k, run, of_warps, part);
    }
    float *mine = k.parts + int64_t{blockIdx.x} * k.part_cols;
#pragma unroll
    for (int strip = 0; strip < STRIPS; strip++) {
        int col = strip * STRIP + WarpSums::my_column();
        if (col < k.m.cols) {
            mine[col] = part[strip].dweight;
            mine[k.m.cols + col] = part[strip].dbias;
        }
        if (2 * k.m.cols + col < k.part_cols)
            mine[2 * k.m.cols + col] = part[strip].dbranch_bias;
    }
}

Operand operand_or_null(const mt_view &view)
{
    return {view.cols > 0 ? view.data : nullptr, view.type};
}

} // namespace

void mt_launch_chunk_spread(mt_queue *queue, const mt_call *call)
{
    launch_chunk_rows(queue, chunk_spread_kernel, call, call->in[0], call->out[0]);
}

void mt_launch_chunk_sum(mt_queue *queue, const mt_call *call)
{
    launch_chunk_rows(queue, chunk_sum_kernel, call, call->out[0], call->in[0]);
}

void mt_launch_adaln(mt_queue *queue, const mt_call *call)
{
    static void (*const kernels[2][2])(Adaln) = {
        {adaln_kernel<Vectorization::WHOLE_F32, 1>, adaln_kernel<Vectorization::WHOLE_F32, 2>},
        {adaln_kernel<Vectorization::WHOLE_BF16, 1>, adaln_kernel<Vectorization::WHOLE_BF16, 2>}};
    const mt_view *in = call->in;
    const mt_view *out = call->out;
    Adaln k = {
        modulated_of(call),          operand_of(in[MT_ADALN_SKIP]), operand_of(in[MT_ADALN_BRANCH]),
        operand_of(out[MT_ADALN_Y]), operand_of(out[MT_ADALN_SUM]), data_of<float2>(out[MT_ADALN_STATISTICS]),
        call->attributes.epsilon};
    launch_blocks(queue, kernels[in->type == MT_BF16][in->cols > STRIP], k.m.conditions.tasks, k);
}

void mt_launch_adaln_grad(mt_queue *queue, const mt_call *call)
{
    static void (*const kernels[2][2])(AdalnGradient) = {
        {adaln_grad_kernel<Vectorization::WHOLE_F32, 1>, adaln_grad_kernel<Vectorization::WHOLE_F32, 2>},
        {adaln_grad_kernel<Vectorization::WHOLE_BF16, 1>, adaln_grad_kernel<Vectorization::WHOLE_BF16, 2>}};
    const mt_view *in = call->in;
    const mt_view *out = call->out;
    AdalnGradient k = {modulated_of(call),
                       operand_of(in[MT_ADALN_DY]),
                       operand_of(in[MT_ADALN_SAVED_SUM]),
                       operand_of(out[MT_ADALN_DSUM]),
                       operand_of(out[MT_ADALN_DMODULATION]),
                       operand_or_null(in[MT_ADALN_BRANCH]),
                       operand_or_null(in[MT_ADALN_OTHER]),
                       operand_or_null(out[MT_ADALN_DBRANCH]),
                       data_of<const float2>(in[MT_ADALN_SAVED_STATISTICS]),
                       data_of<float>(out[MT_ADALN_PARTS]),
                       static_cast<int>(out[MT_ADALN_PARTS].cols)};
    launch_blocks(queue, kernels[in->type == MT_BF16][in->cols > STRIP], k.m.conditions.tasks, k);
    mt_launch_finish_sums(queue, call);
}
