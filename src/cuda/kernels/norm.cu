/* norm.cu - LayerNorm and its input's gradient. A group of lanes shares each row.
 *
 * Threads past the last row read nothing but stay, since every lane must reach the shuffles. */
#include "cuda/kernels/values.cuh"

namespace
{

struct Norm {
    int64_t rows, cols;
    int lanes;
    Operand x, weight, out;
    Operand other; /* the bias in the forward kernel, and dy in the gradient's */
    float2 *statistics;
    float epsilon;
};

/* One thread's part of a row: the Vectors at columns first, first + step, ..., below end. */
struct Share {
    int64_t row, start, first, step, end;
};

__device__ Share my_share(const Norm &k)
{
    int64_t row = thread_number() / k.lanes;
    return {row, row * k.cols, threadIdx.x % k.lanes * VECTOR, k.lanes * VECTOR, row < k.rows ? k.cols : 0};
}

__global__ void __launch_bounds__(BLOCK) layer_norm_kernel(Norm k)
{
    Share s = my_share(k);
    float sum = 0;
    for (int64_t col = s.first; col < s.end; col += s.step) {
        Vector x = load_vector(k.x, s.start + col, s.end - col);
#pragma unroll
        for (float value : x.at)
            sum += value;
    }
    float mean = group_sum(sum, k.lanes) / static_cast<float>(k.cols);
    sum = 0;
    for (int64_t col = s.first; col < s.end; col += s.step) {
        Vector x = load_vector(k.x, s.start + col, s.end - col);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum += col + i < s.end ? (x.at[i] - mean) * (x.at[i] - mean) : 0;
    }
    float scale = 1 / sqrtf(group_sum(sum, k.lanes) / static_cast<float>(k.cols) + k.epsilon);
    for (int64_t col = s.first; col < s.end; col += s.step) {
        Vector x = load_vector(k.x, s.start + col, s.end - col);
        Vector weight = load_vector(k.weight, col, s.end - col);
        Vector bias = load_vector(k.other, col, s.end - col);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            x.at[i] = (x.at[i] - mean) * scale * weight.at[i] + bias.at[i];
        store_vector(k.out, s.start + col, s.end - col, x);
    }
    if (s.first == 0 && s.end > 0)
        k.statistics[s.row] = make_float2(mean, scale);
}

struct Terms {
    Vector unit, g; /* the normalised x, and dy * weight */
};

__device__ Terms terms_at(const Norm &k, const Share &s, int64_t col, float2 statistics)
{
    Terms t = {load_vector(k.x, s.start + col, s.end - col),
               load_vector(k.other, s.start + col, s.end - col)};
    Vector weight = load_vector(k.weight, col, s.end - col);
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        t.unit.at[i] = (t.unit.at[i] - statistics.x) * statistics.y;
        t.g.at[i] *= weight.at[i];
    }
    return t;
}

/* dx = (g - mean(g) - unit mean(g unit)) / deviation */
__global__ void __launch_bounds__(BLOCK) layer_norm_grad_kernel(Norm k)
{
    Share s = my_share(k);
    float2 statistics = k.statistics[mt_min(s.row, k.rows - 1)];
    float g_sum = 0;
    float gu_sum = 0;
    for (int64_t col = s.first; col < s.end; col += s.step) {
        Terms t = terms_at(k, s, col, statistics);
#pragma unroll
        for (int i = 0; i < VECTOR; i++) {
            g_sum += t.g.at[i];
            gu_sum += t.g.at[i] * t.unit.at[i];
        }
    }
    float g_mean = group_sum(g_sum, k.lanes) / static_cast<float>(k.cols);
    float gu_mean = group_sum(gu_sum, k.lanes) / static_cast<float>(k.cols);
    for (int64_t col = s.first; col < s.end; col += s.step) {
        Terms t = terms_at(k, s, col, statistics);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            t.g.at[i] = (t.g.at[i] - g_mean - t.unit.at[i] * gu_mean) * statistics.y;
        store_vector(k.out, s.start + col, s.end - col, t.g);
    }
}

void launch_norm(mt_queue *queue, void (*kernel)(Norm), const mt_call *call, const mt_view &x,
                 const mt_view &weight, const mt_view &other, const mt_view &statistics)
{
    Norm k = {mt_rows(&x),
              x.cols,
              lanes_for(x.cols),
              operand_of(x),
              operand_of(weight),
              operand_of(call->out[0]),
              operand_of(other),
              data_of<float2>(statistics),
              call->attributes.epsilon};
    launch_threads(queue, kernel, k.rows * k.lanes, k);
}

} // namespace

void mt_launch_layer_norm(mt_queue *queue, const mt_call *call)
{
    launch_norm(queue, layer_norm_kernel, call, call->in[0], call->in[1], call->in[2], call->out[1]);
}

void mt_launch_layer_norm_grad(mt_queue *queue, const mt_call *call)
{
    launch_norm(queue, layer_norm_grad_kernel, call, call->in[1], call->in[3], call->in[0], call->in[2]);
    mt_launch_layer_norm_sums(queue, call);
}
