/* activate.cu - GELU and dropout in one pass, and their gradient together with that of the preceding
 * Linear layer's bias.
 *
 * The gradient is a column sum whose terms are computed, and stored, as they are summed. */
#include "cuda/kernels/column_sums.cuh"
#include "cuda/kernels/dropout.cuh"
#include "cuda/kernels/normal.cuh"

namespace
{

__global__ void __launch_bounds__(BLOCK) activate_kernel(DroppedRows k)
{
    k.run([](float value) { return value * normal_cdf(value); });
}

template <Vectorization VECTORIZATION> struct ActivateGradient : ToParts {
    Operand dy, x, dx;
    int64_t tokens;
    Dropper drop;

    __device__ Vector term(const SumLayout &l, int64_t row, int64_t, int64_t col) const
    {
        int64_t at = row * l.cols + col;
        int64_t count = VECTORIZATION == Vectorization::ANY ? l.cols - col : VECTOR;
        Vector d = load_vector<VECTORIZATION>(dy, at, count);
        Vector values = load_vector<VECTORIZATION>(x, at, count);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            d.at[i] *= gelu_derivative(values.at[i]);
        if (drop.threshold > 0)
            drop.drop_from(d, drop.seed_at(place_of(row, col, tokens, l.cols)));
        store_vector(dx, at, count, d);
        return d;
    }
};

template <Vectorization VECTORIZATION> void launch_gradient(mt_queue *queue, const mt_call *call)
{
    const mt_view *in = call->in;
    ActivateGradient<VECTORIZATION> terms = {{},
                                             operand_of(in[0]),
                                             operand_of(in[1]),
                                             operand_of(call->out[0]),
                                             in[0].tokens,
                                             dropper_of(call->attributes, in[2], in[3])};
    sum_rows(queue, call, terms);
}

} // namespace

void mt_launch_activate(mt_queue *queue, const mt_call *call)
{
    DroppedRows k = dropped_rows_of(call);
    launch_threads(queue, activate_kernel, k.threads(), k);
}

void mt_launch_activate_grad(mt_queue *queue, const mt_call *call)
{
    static mt_launcher *const by_vectorization[] = {launch_gradient<Vectorization::ANY>,
                                                    launch_gradient<Vectorization::WHOLE_F32>,
                                                    launch_gradient<Vectorization::WHOLE_BF16>};
    by_vectorization[static_cast<int>(vectorization_of({call->in[0], call->in[1]}))](queue, call);
}
