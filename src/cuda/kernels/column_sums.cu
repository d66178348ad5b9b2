/* column_sums.cu - sums over rows: the gradients of biases, embeddings and LayerNorm's parameters.
 *
 * There are no atomics. One launch sums each part of the rows into `parts`; a second sums those and
 * adds them to the gradient. Both are one kernel, given what to sum and where to put it. A call has
 * one or more groups of `cols` sums: an embedding has one per row, and LayerNorm two. */
#include "cuda/kernels/values.cuh"

namespace
{

struct Layout {
    int64_t rows, cols, groups;
    mt_split split;
    int lanes; /* threads along a row; the block's other threads take other rows */
    int64_t chunks;
};

Layout layout_for(int64_t rows, int64_t cols, int64_t groups, int64_t most_parts)
{
    int lanes = lanes_for(cols);
    return {rows,   cols,
            groups, mt_split_sum(rows, 8 * BLOCK / lanes, most_parts),
            lanes,  mt_ceil_div(cols, lanes * PACK)};
}

struct ToParts {
    float *parts; /* [part, group, col] */

    __device__ void put(const Layout &l, int64_t part, int64_t group, int64_t col, float sum) const
    {
        parts[(part * l.groups + group) * l.cols + col] = sum;
    }
};

struct LabelledRows : ToParts {
    Operand dy;
    const int32_t *labels; /* null: every row is in group 0 */

    __device__ Pack term(const Layout &l, int64_t row, int64_t group, int64_t col) const
    {
        bool belongs = !labels || labels[row] == group;
        return load_pack(dy, row * l.cols + col, belongs ? l.cols - col : 0);
    }
};

/* Group 0 is the weight's, group 1 the bias's. */
struct NormRows : ToParts {
    Operand dy, x;
    const float2 *statistics;

    __device__ Pack term(const Layout &l, int64_t row, int64_t group, int64_t col) const
    {
        Pack d = load_pack(dy, row * l.cols + col, l.cols - col);
        if (group == 1)
            return d;
        Pack values = load_pack(x, row * l.cols + col, l.cols - col);
        float2 s = statistics[row];
#pragma unroll
        for (int i = 0; i < PACK; i++)
            d.at[i] *= (values.at[i] - s.x) * s.y;
        return d;
    }
};

struct Parts {
    float *parts;
    float *first;   /* the gradient of group 0 */
    int64_t stride; /* from one group's gradient to the next */

    __device__ Pack term(const Layout &l, int64_t part, int64_t group, int64_t col) const
    {
        return load_pack({parts, MT_F32}, (part * l.groups + group) * l.cols + col, l.cols - col);
    }

    __device__ void put(const Layout &, int64_t, int64_t group, int64_t col, float sum) const
    {
        first[group * stride + col] += sum;
    }
};

template <class Terms> struct Sums {
    Layout layout;
    Terms terms;
};

template <class Terms> __global__ void __launch_bounds__(BLOCK) column_sum_kernel(Sums<Terms> k)
{
    __shared__ float sums[PACK][BLOCK + 1];
    const Layout &l = k.layout;
    int64_t left = blockIdx.x % l.chunks * l.lanes * PACK;
    int64_t group = blockIdx.x / l.chunks % l.groups;
    int64_t part = blockIdx.x / l.chunks / l.groups;
    int64_t col = left + threadIdx.x % l.lanes * PACK;
    int64_t end = col < l.cols ? mt_min((part + 1) * l.split.per_part, l.rows) : 0;
    Pack sum = {};
    for (int64_t row = part * l.split.per_part + threadIdx.x / l.lanes; row < end; row += BLOCK / l.lanes) {
        Pack term = k.terms.term(l, row, group, col);
#pragma unroll
        for (int i = 0; i < PACK; i++)
            sum.at[i] += term.at[i];
    }
#pragma unroll
    for (int i = 0; i < PACK; i++)
        sums[i][threadIdx.x] = sum.at[i];
    __syncthreads();
    /* Now a thread has one column, and adds up the threads that had it in their packs. */
    int column = static_cast<int>(threadIdx.x);
    if (column >= l.lanes * PACK || left + column >= l.cols)
        return;
    float total = 0;
    for (int thread = column / PACK; thread < BLOCK; thread += l.lanes)
        total += sums[column % PACK][thread];
    k.terms.put(l, part, group, left + column, total);
}

template <class Terms> void launch_sums(mt_queue *queue, const Layout &l, Terms terms)
{
    launch_blocks(queue, column_sum_kernel<Terms>, l.split.parts * l.groups * l.chunks,
                  Sums<Terms>{l, terms});
}

template <class Terms>
void sum_rows(mt_queue *queue, const mt_view &dy, const mt_view &parts, Terms terms, float *first,
              int64_t stride)
{
    Layout rows = layout_for(mt_rows(&dy), dy.cols, parts.cols / dy.cols, parts.tokens);
    terms.parts = data_of<float>(parts);
    launch_sums(queue, rows, terms);
    launch_sums(queue, layout_for(rows.split.parts, rows.cols, rows.groups, 1),
                Parts{terms.parts, first, stride});
}

} // namespace

void mt_launch_column_sum(mt_queue *queue, const mt_call *call)
{
    LabelledRows terms = {
        {}, operand_of(call->in[0]), call->in_count > 1 ? data_of<const int32_t>(call->in[1]) : nullptr};
    sum_rows(queue, call->in[0], call->out[1], terms, data_of<float>(call->out[0]), call->in[0].cols);
}

void mt_launch_layer_norm_sums(mt_queue *queue, const mt_call *call)
{
    NormRows terms = {
        {}, operand_of(call->in[0]), operand_of(call->in[1]), data_of<const float2>(call->in[2])};
    auto *dweight = data_of<float>(call->out[1]);
    sum_rows(queue, call->in[0], call->out[3], terms, dweight, data_of<float>(call->out[2]) - dweight);
}
