/* small_linear.cu - a Linear layer's three GEMMs in bf16, for a group of small layers in one launch.
 *
 * cuBLASLt would need a launch for each layer, and most of those would not fill the card. All three GEMMs are
 * C [m, n] = A B, summed over k. A thread block takes one tile of C, and copies the next slab of k into
 * shared memory while it multiplies the one before. For the weight's gradient, k is the batch's rows, and a
 * block takes only one part of them. With ALIGNED, every row of every operand is a whole number of aligned
 * Vectors; without, values move one at a time. */
#include "cuda/kernels/eights.cuh"
#include "cuda/kernels/fragments.cuh"
#include "cuda/kernels/group.cuh"

namespace
{

constexpr int TILE = 128, SLAB = 32, SIDE = 16;
/* The 8 warps lie 2 down and 4 across. Each has this many squares of 16 x 16 results. */
constexpr int DOWN = 4, ACROSS = 2;

enum class Gemm { Y, DX, DW };

/* An operand in device memory. Its lines are along k, or with K_MAJOR there is a line for each k. */
struct Matrix {
    const mt_bf16 *values;
    int lines, cols;
};

struct Product {
    Matrix a, b;
    const mt_bf16 *bias; /* Y: added to each row of C */
    void *c;             /* bf16, or for DW the fp32 parts */
    int m, n, k;
    int k_per_part;
    int part_values;
    bool sums_a; /* DW: a part ends in the sums of A over k, which are the bias's gradient */
};

/* TILE by SLAB values of one operand in shared memory, laid out as in device memory. */
template <bool K_MAJOR> struct Slab {
    static constexpr int LINES = K_MAJOR ? SLAB : TILE, COLS = K_MAJOR ? TILE : SLAB, STRIDE = COLS + SKEW;
    alignas(16) mt_bf16 values[LINES * STRIDE];

    /* Start copying from row or column `first` of the tile, and from `k`. Zeros follow `k_end`. */
    template <bool ALIGNED> __device__ void fetch(const Matrix &from, int first, int k, int k_end)
    {
        constexpr unsigned LANES = COLS / VECTOR, PASS_LINES = BLOCK / LANES;
        auto my_line = static_cast<int>(threadIdx.x / LANES);
        auto my_col = static_cast<int>(threadIdx.x % LANES * VECTOR);
        int col = (K_MAJOR ? first : k) + my_col;
#pragma unroll
        for (int pass = 0; pass < LINES; pass += PASS_LINES) {
            int line = (K_MAJOR ? k : first) + my_line + pass;
            bool exists = line < (K_MAJOR ? k_end : from.lines) && col < from.cols;
            mt_bf16 *to = values + (my_line + pass) * STRIDE + my_col;
            const mt_bf16 *source = from.values + (exists ? int64_t{line} * from.cols + col : 0);
            if constexpr (ALIGNED)
                copy_async(to, source, exists);
            else
                *reinterpret_cast<uint4 *>(to) = load_eight<false>(source, exists ? from.cols - col : 0);
        }
    }

    __device__ const mt_bf16 *square(unsigned first, int k) const
    {
        return values + (K_MAJOR ? k * STRIDE + first : first * STRIDE + k);
    }
};

template <Gemm GEMM> union Memory {
    struct {
        Slab<GEMM == Gemm::DW> a;
        Slab<GEMM != Gemm::Y> b;
    } stages[2];
    alignas(16) mt_bf16 result[TILE][TILE + SKEW];
};

/* This warp's share of the tile, as mma results of 16 x 8. */
struct Sums {
    float c[DOWN][2 * ACROSS][4];
    float of_a[DOWN][4];
};

__device__ __forceinline__ unsigned my_top()
{
    return threadIdx.x / WARP % 2 * DOWN * SIDE;
}

__device__ __forceinline__ unsigned my_left()
{
    return threadIdx.x / WARP / 2 * ACROSS * SIDE;
}

template <bool A_K_MAJOR, bool B_K_MAJOR>
__device__ __forceinline__ void multiply(Sums &sums, const Slab<A_K_MAJOR> &a, const Slab<B_K_MAJOR> &b,
                                         bool sums_a)
{
    constexpr uint32_t ONES = 0x3f803f80U;
#pragma unroll
    for (int k = 0; k < SLAB; k += SIDE) {
        uint32_t right[ACROSS][4];
#pragma unroll
        for (int j = 0; j < ACROSS; j++)
            load_b<B_K_MAJOR>(right[j], b.square(my_left() + j * SIDE, k), b.STRIDE);
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
            uint32_t left[4];
            load_a<A_K_MAJOR>(left, a.square(my_top() + i * SIDE, k), a.STRIDE);
#pragma unroll
            for (int j = 0; j < 2 * ACROSS; j++)
                mma(sums.c[i][j], left, right[j / 2][j % 2 * 2], right[j / 2][j % 2 * 2 + 1]);
            if (sums_a)
                mma(sums.of_a[i], left, ONES, ONES);
        }
    }
}

/* The tile goes through shared memory, so that it is written in whole Vectors. */
template <bool ALIGNED>
__device__ __forceinline__ void write_tile(const Product &p, mt_bf16 (&tile)[TILE][TILE + SKEW],
                                           const Sums &sums, int top, int left)
{
    unsigned lane = threadIdx.x % WARP;
#pragma unroll
    for (int j = 0; j < 2 * ACROSS; j++) {
        auto col = static_cast<int>(my_left() + 8 * j + lane % 4 * 2);
        auto bias_at = [&](int at) { return p.bias && at < p.n ? first_of(p.bias[at]) : 0; };
        float2 bias = {bias_at(left + col), bias_at(left + col + 1)};
#pragma unroll
        for (int i = 0; i < 2 * DOWN; i++) {
            const float *pair = &sums.c[i / 2][j][i % 2 * 2];
            *reinterpret_cast<uint32_t *>(&tile[my_top() + 8 * i + lane / 4][col]) =
                bf16_pair(pair[0] + bias.x, pair[1] + bias.y);
        }
    }
    __syncthreads();
    constexpr unsigned LANES = TILE / VECTOR;
    auto line = static_cast<int>(threadIdx.x / LANES);
    auto col = static_cast<int>(threadIdx.x % LANES * VECTOR);
    mt_bf16 *to = static_cast<mt_bf16 *>(p.c) + (int64_t{top} + line) * p.n + left + col;
#pragma unroll
    for (int pass = 0; pass < TILE; pass += BLOCK / LANES)
        store_eight<ALIGNED>(to + pass * p.n, line + pass < p.m - top ? p.n - left - col : 0,
                             *reinterpret_cast<const uint4 *>(&tile[line + pass][col]));
}

template <bool ALIGNED>
__device__ __forceinline__ void write_part(const Product &p, float *part, const Sums &sums, int top, int left,
                                           bool sums_a)
{
    unsigned lane = threadIdx.x % WARP;
#pragma unroll
    for (int i = 0; i < 2 * DOWN; i++) {
        int row = top + static_cast<int>(my_top() + 8 * i + lane / 4);
#pragma unroll
        for (int j = 0; j < 2 * ACROSS; j++) {
            int col = left + static_cast<int>(my_left() + 8 * j + lane % 4 * 2);
            const float *pair = &sums.c[i / 2][j][i % 2 * 2];
            int count = row < p.m ? p.n - col : 0;
            float *to = part + (row * p.n + col);
            if (ALIGNED && count > 0)
                *reinterpret_cast<float2 *>(to) = {pair[0], pair[1]};
            if (!ALIGNED && count > 0)
                to[0] = pair[0];
            if (!ALIGNED && count > 1)
                to[1] = pair[1];
        }
        if (sums_a && row < p.m && lane % 4 == 0)
            part[p.m * p.n + row] = sums.of_a[i / 2][i % 2 * 2];
    }
}

template <Gemm GEMM, bool ALIGNED>
__global__ void __launch_bounds__(BLOCK, ALIGNED ? 2 : 1)
    small_linear_kernel(const __grid_constant__ Group<Product> group)
{
    __shared__ Memory<GEMM> memory;
    Share<Product> share = group.my_share();
    const Product &p = share.arguments;
    unsigned tiles_across = (static_cast<unsigned>(p.n) + TILE - 1) / TILE;
    unsigned tiles_down = (static_cast<unsigned>(p.m) + TILE - 1) / TILE;
    unsigned part = GEMM == Gemm::DW ? share.block / tiles_across / tiles_down : 0;
    auto left = static_cast<int>(share.block % tiles_across * TILE);
    auto top = static_cast<int>((share.block / tiles_across - part * tiles_down) * TILE);
    int k = static_cast<int>(part) * p.k_per_part;
    int k_end = k + min(p.k_per_part, p.k - k);
    bool has_results = static_cast<int>(my_top()) < p.m - top && static_cast<int>(my_left()) < p.n - left;
    bool sums_a = GEMM == Gemm::DW && p.sums_a && left == 0 && my_left() == 0;

    auto fetch = [&](unsigned stage, int from) {
        memory.stages[stage].a.template fetch<ALIGNED>(p.a, top, from, k_end);
        memory.stages[stage].b.template fetch<ALIGNED>(p.b, left, from, k_end);
        copy_commit();
    };
    Sums sums = {};
    fetch(0, k);
    for (unsigned stage = 0; k < k_end; k += min(SLAB, k_end - k), stage ^= 1) {
        copy_wait<0>();
        __syncthreads();
        if (k_end - k > SLAB)
            fetch(stage ^ 1, k + SLAB);
        if (has_results)
            multiply(sums, memory.stages[stage].a, memory.stages[stage].b, sums_a);
    }
    if constexpr (GEMM == Gemm::DW) {
        write_part<ALIGNED>(p, static_cast<float *>(p.c) + int64_t{part} * p.part_values, sums, top, left,
                            sums_a);
    } else {
        __syncthreads();
        write_tile<ALIGNED>(p, memory.result, sums, top, left);
    }
}

Matrix matrix_of(const mt_view &view)
{
    return {data_of<const mt_bf16>(view), static_cast<int>(mt_rows(&view)), static_cast<int>(view.cols)};
}

int64_t tiles_of(const Product &p)
{
    return mt_ceil_div(p.m, TILE) * mt_ceil_div(p.n, TILE);
}

/* For y and for dx. Only the first has a third input. */
Work<Product> rows_by_weight(const mt_call *call)
{
    Matrix a = matrix_of(call->in[0]);
    const mt_bf16 *bias = call->in_count > 2 ? data_of<const mt_bf16>(call->in[2]) : nullptr;
    auto n = static_cast<int>(call->out[0].cols);
    Product p = {a, matrix_of(call->in[1]), bias, call->out[0].data, a.lines, n, a.cols, a.cols, 0, false};
    return {tiles_of(p), p};
}

Work<Product> weight_gradient(const mt_call *call)
{
    Matrix dy = matrix_of(call->in[0]);
    Matrix x = matrix_of(call->in[1]);
    const mt_view &parts = call->out[2];
    mt_split split = mt_split_rows(&call->in[0], &parts);
    Product p = {dy,
                 x,
                 nullptr,
                 parts.data,
                 dy.cols,
                 x.cols,
                 dy.lines,
                 static_cast<int>(split.per_part),
                 static_cast<int>(parts.cols),
                 mt_values(&call->out[1]) > 0};
    return {tiles_of(p) * split.parts, p};
}

template <Gemm GEMM>
void launch(mt_queue *queue, const mt_call *call, Work<Product> (*work_of)(const mt_call *))
{
    bool is_aligned = true;
    for (const mt_call *member = call; member; member = member->next) {
        const mt_view &result =
            GEMM == Gemm::DW ? member->in[0] : member->out[0]; /* parts follow the inputs' sizes */
        is_aligned &= has_aligned_rows({member->in[0], member->in[1], result});
    }
    launch_group(queue, call, is_aligned ? small_linear_kernel<GEMM, true> : small_linear_kernel<GEMM, false>,
                 work_of);
}

} // namespace

void mt_launch_small_linear(mt_queue *queue, const mt_call *call)
{
    launch<Gemm::Y>(queue, call, rows_by_weight);
}

void mt_launch_small_linear_dx(mt_queue *queue, const mt_call *call)
{
    launch<Gemm::DX>(queue, call, rows_by_weight);
}

void mt_launch_small_linear_dw(mt_queue *queue, const mt_call *call)
{
    launch<Gemm::DW>(queue, call, weight_gradient);
    mt_launch_finish_sums(queue, call);
}
