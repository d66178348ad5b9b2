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

} // namespace

void mt_launch_column_sum(mt_queue *queue, const mt_call *call)
{
    LabelledRows terms = {
        {}, operand_of(call->in[0]), call->in_count > 1 ? data_of<const int32_t>(call->in[1]) : nullptr};
    sum_rows(queue, call, terms);
}

void mt_launch_layer_norm_sums(mt_queue *queue, const mt_call *call)
{
    NormRows terms = {
        {}, operand_of(call->in[0]), operand_of(call->in[1]), data_of<const float2>(call->in[2])};
    sum_rows(queue, call, terms);
}
