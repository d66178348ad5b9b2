/* column_sums.cu - sums over rows: the gradients of biases, embeddings and LayerNorm's parameters.
 *
 * An embedding has one group of sums per row, of its table, and LayerNorm has two groups; see
 * column_sums.cuh. */
#include "cuda/kernels/column_sums.cuh"

namespace
{

struct LabelledRows : ToParts {
    Operand dy;
    const int32_t *labels; /* each row's group; if null, every row is in group 0 */

    __device__ Vector term(const SumLayout &l, int64_t row, int64_t group, int64_t col) const
    {
        bool belongs = !labels || labels[row] == group;
        return load_vector(dy, row * l.cols + col, belongs ? l.cols - col : 0);
    }
};

/* The terms of LayerNorm's parameter gradients: group 0 is the weight's, and group 1 the bias's. */
struct NormRows : ToParts {
    Operand dy, x;
    const float2 *statistics;

    __device__ Vector term(const SumLayout &l, int64_t row, int64_t group, int64_t col) const
    {
        Vector d = load_vector(dy, row * l.cols + col, l.cols - col);
        if (group == 1)
            return d;
        Vector values = load_vector(x, row * l.cols + col, l.cols - col);
        float2 s = statistics[row];
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            d.at[i] *= (values.at[i] - s.x) * s.y;
        return d;
    }
};

/* The terms of the second launch: the first one's partial sums, which end up in the gradients. */
struct Parts {
    float *parts;
    Gradients gradients;

    __device__ Vector term(const SumLayout &l, int64_t part, int64_t group, int64_t col) const
    {
        return load_vector({parts, MT_F32}, (part * l.groups + group) * l.cols + col, l.cols - col);
    }

    __device__ void put(const SumLayout &, int64_t, int64_t group, int64_t col, float sum) const
    {
        bool is_apart = group == 2 && gradients.third;
        (is_apart ? gradients.third : gradients.first + group * gradients.stride)[col] += sum;
    }
};

constexpr int ROWS_PER_THREAD = 8;

} // namespace

/* With at most 4 lanes along a row, more threads share the parts, so each has few loads to wait for in
 * turn. */
void launch_sum_of_parts(mt_queue *queue, const SumLayout &rows, float *parts, Gradients gradients)
{
    SumLayout l = sum_layout(rows.split.parts, rows.cols, rows.groups, lanes_for(rows.cols, 4), 1, 1);
    launch_sums(queue, l, Parts{parts, gradients});
}

void mt_launch_column_sum(mt_queue *queue, const mt_call *call)
{
    LabelledRows terms = {
        {}, operand_of(call->in[0]), call->in_count > 1 ? data_of<const int32_t>(call->in[1]) : nullptr};
    sum_rows(queue, call->in[0], call->out[1], ROWS_PER_THREAD, terms,
             {data_of<float>(call->out[0]), call->in[0].cols, nullptr});
}

void mt_launch_layer_norm_sums(mt_queue *queue, const mt_call *call)
{
    NormRows terms = {
        {}, operand_of(call->in[0]), operand_of(call->in[1]), data_of<const float2>(call->in[2])};
    auto *dweight = data_of<float>(call->out[1]);
    sum_rows(queue, call->in[0], call->out[3], ROWS_PER_THREAD, terms,
             {dweight, data_of<float>(call->out[2]) - dweight, nullptr});
}
