/* classes.cu - argmax and cross-entropy, on rows of fp32 logits.
 *
 * A group of lanes shares each row. Threads past the last row do not return early, since every lane must
 * reach the shuffles. */
#include "cuda/kernels/values.cuh"

namespace
{

struct Logits {
    int64_t rows, classes;
    int lanes;
    const float *values;
};

Logits logits_of(const mt_view &view)
{
    return {mt_rows(&view), view.cols, lanes_for(view.cols), data_of<const float>(view)};
}

/* One thread's part of a row: the logits at first, first + lanes, ..., below end. */
struct Share {
    int64_t row, first, end;
    const float *logits;
};

__device__ Share my_share(const Logits &l)
{
    int64_t row = thread_number() / l.lanes;
    return {row, threadIdx.x % l.lanes, row < l.rows ? l.classes : 0,
            l.values + mt_min(row, l.rows) * l.classes};
}

struct Peak {
    float value;
    int index; /* of the first logit with that value */
};

__device__ Peak peak_of(const Share &s, int lanes)
{
    Peak peak = {-INFINITY, 0};
    for (int64_t j = s.first; j < s.end; j += lanes)
        peak = s.logits[j] > peak.value ? Peak{s.logits[j], static_cast<int>(j)} : peak;
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        Peak other = {__shfl_xor_sync(WHOLE_WARP, peak.value, distance),
                      __shfl_xor_sync(WHOLE_WARP, peak.index, distance)};
        bool wins = other.value > peak.value || (other.value == peak.value && other.index < peak.index);
        peak = wins ? other : peak;
    }
    return peak;
}

struct Argmax {
    Logits logits;
    int32_t *labels;
};

__global__ void __launch_bounds__(BLOCK) argmax_kernel(Argmax k)
{
    Share s = my_share(k.logits);
    Peak peak = peak_of(s, k.logits.lanes);
    float unusable = 0;
    for (int64_t j = s.first; j < s.end; j += k.logits.lanes)
        unusable += fabsf(s.logits[j]) < INFINITY ? 0.0F : 1.0F;
    unusable = group_sum(unusable, k.logits.lanes);
    if (s.first == 0 && s.end > 0)
        k.labels[s.row] = unusable > 0 ? -1 : peak.index;
}

struct CrossEntropy {
    Logits logits;
    const int32_t *labels;
    float *loss, *hits, *log_sums;
};

__global__ void __launch_bounds__(BLOCK) cross_entropy_kernel(CrossEntropy k)
{
    Share s = my_share(k.logits);
    Peak peak = peak_of(s, k.logits.lanes);
    float sum = 0;
    for (int64_t j = s.first; j < s.end; j += k.logits.lanes)
        sum += expf(s.logits[j] - peak.value);
    float above_peak = logf(group_sum(sum, k.logits.lanes));
    if (s.first > 0 || s.end == 0)
        return;
    int32_t label = k.labels[s.row];
    k.loss[s.row] = label < 0 ? 0 : peak.value - s.logits[label] + above_peak;
    k.hits[s.row] = label == peak.index ? 1 : 0;
    k.log_sums[s.row] = peak.value + above_peak;
}

struct CrossEntropyGrad {
    Cut cut;
    Operand logits, dx;
    const int32_t *labels;
    const float *dy, *log_sums;
};

__global__ void __launch_bounds__(BLOCK) cross_entropy_grad_kernel(CrossEntropyGrad k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    int32_t label = k.labels[p.row];
    float dy = k.dy[p.row];
    float log_sum = k.log_sums[p.row];
    Vector x = load_vector(k.logits, p.at, p.count);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        x.at[i] = label < 0 ? 0 : dy * (expf(x.at[i] - log_sum) - (p.col + i == label ? 1.0F : 0.0F));
    store_vector(k.dx, p.at, p.count, x);
}

} // namespace

void mt_launch_cross_entropy(mt_queue *queue, const mt_call *call)
{
    CrossEntropy k = {logits_of(call->in[0]), data_of<const int32_t>(call->in[1]),
                      data_of<float>(call->out[0]), data_of<float>(call->out[1]),
                      data_of<float>(call->out[2])};
    launch_threads(queue, cross_entropy_kernel, k.logits.rows * k.logits.lanes, k);
}

void mt_launch_cross_entropy_grad(mt_queue *queue, const mt_call *call)
{
    CrossEntropyGrad k = {by_row(call->out[0]),
                          operand_of(call->in[1]),
                          operand_of(call->out[0]),
                          data_of<const int32_t>(call->in[2]),
                          data_of<const float>(call->in[0]),
                          data_of<const float>(call->in[3])};
    launch_threads(queue, cross_entropy_grad_kernel, k.cut.threads(), k);
}

void mt_launch_argmax(mt_queue *queue, const mt_call *call)
{
    Argmax k = {logits_of(call->in[0]), data_of<int32_t>(call->out[0])};
    launch_threads(queue, argmax_kernel, k.logits.rows * k.logits.lanes, k);
}
