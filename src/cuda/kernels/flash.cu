/* flash.cu - attention on tensor cores, in bf16, with no score matrix in memory.
 *
 * A warp keeps a running softmax for its queries: the largest score so far, and the sums of exponentials
 * and of weighted values, both relative to it. Dividing by the sum, and dropout's scale, wait for the end. */
#include "cuda/kernels/flash_tiles.cuh"

namespace
{

using namespace flash;

template <int SIZE> struct Running {
    float peak[2];  /* the largest score so far in each of the lane's two rows, before `factor` */
    float total[2]; /* the sum of exponentials, over this lane's keys only */
    Result<SIZE> y;
};

/* Raises the peaks to cover `scores`, and rescales the sums to match. Every query sees key 0, so a peak is
 * finite from the first call on. */
template <int SIZE, int STEPS>
__device__ __forceinline__ void raise_peaks(Running<SIZE> &r, const Result<STEP> (&scores)[STEPS],
                                            float to_log2)
{
#pragma unroll
    for (int half = 0; half < 2; half++) {
        float peak = r.peak[half];
#pragma unroll
        for (const Result<STEP> &step : scores)
#pragma unroll
            for (const auto &four : step.at)
                peak = fmaxf(peak, fmaxf(four[2 * half], four[2 * half + 1]));
        peak = group_max(peak, QUAD);
        float rescale = fast_exp2((r.peak[half] - peak) * to_log2);
        r.peak[half] = peak;
        r.total[half] *= rescale;
#pragma unroll
        for (auto &four : r.y.at) {
            four[2 * half] *= rescale;
            four[2 * half + 1] *= rescale;
        }
    }
}

/* Add the keys from `first_key` on to the running softmax: either a whole tile that every query sees, or a
 * single step, which is masked. */
template <int SIZE, bool DROPOUT, int STEPS>
__device__ __forceinline__ void attend(Running<SIZE> &r, const Arguments &k, const Queries &mine,
                                       const Held<SIZE> &q, const Stage<SIZE> &stage, int first_key)
{
    float to_log2 = k.factor * LOG2_E;
    int top = STEPS == 1 ? first_key % TILE : 0;
    Result<STEP> scores[STEPS];
#pragma unroll
    for (int s = 0; s < STEPS; s++)
        scores[s] = dot_products(q, stage.left, top + s * STEP);
    if constexpr (STEPS == 1)
        mine.hide(scores[0], first_key);
    raise_peaks(r, scores, to_log2);
#pragma unroll
    for (int s = 0; s < STEPS; s++) {
#pragma unroll
        for (int n = 0; n < 2; n++)
#pragma unroll
            for (int i = 0; i < 4; i++) {
                float power = fast_exp2(fmaf(scores[s].at[n][i], to_log2, -r.peak[i / 2] * to_log2));
                r.total[i / 2] += power;
                bool kept = keeps<DROPOUT>(k, mine.drop_key[i / 2], first_key + s * STEP, n, i);
                scores[s].at[n][i] = kept ? power : 0;
            }
        accumulate(r.y, scores[s], stage.right, top + s * STEP);
    }
}

/* The bound on blocks per SM is needed: without it, ptxas spills on sm_80 to fit one more block at SIZE
 * 64. At SIZE 32, dropout's hashes leave no room for a fourth block. */
template <int SIZE, bool DROPOUT>
__global__ void __launch_bounds__(THREADS, SIZE == 64 || (SIZE == 32 && DROPOUT) ? 3 : 4)
    flash_attention_kernel(Arguments k)
{
    __shared__ Stage<SIZE> stages[2];
    Work w = my_work(k, k.queries, k.keys);
    if (w.own.count <= 0)
        return;
    Run keys = visible_keys(k, w);
    Stream<SIZE> stream = {stages, key_rows<SIZE>(k, w, k.kv, KEYS, keys),
                           key_rows<SIZE>(k, w, k.kv, VALUES, keys)};
    fetch(stages[1].left, query_rows<SIZE>(k, w, k.q, w.own), 0);
    stream.request(0);
    Queries mine = my_queries<DROPOUT>(k, w);
    stream.await();
    Held<SIZE> q = hold(stages[1].left);

    Running<SIZE> r = {{-INFINITY, -INFINITY}, {}, {}};
    for (int first = 0; first < keys.count; first += TILE) {
        const Stage<SIZE> &stage = stream.advance(first);
        if (first + TILE <= mine.seen_by_all)
            attend<SIZE, DROPOUT, TILE / STEP>(r, k, mine, q, stage, first);
        else
            for (int key = first; key < min(first + TILE, mine.seen_by_any); key += STEP)
                attend<SIZE, DROPOUT, 1>(r, k, mine, q, stage, key);
    }
    __syncthreads();

    float factors[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        float total = group_sum(r.total[half], QUAD);
        bool has_keys = mine.seen_by_any > 0;
        factors[half] = has_keys ? k.drop.scale / total : 0;
        float log_sum = has_keys ? r.peak[half] * k.factor + logf(total) : 0;
        if (threadIdx.x % QUAD == 0 && warp_row() + lane_row(half) < w.own.count)
            k.log_sums[mine.row[half] * k.heads + w.head] = log_sum;
    }
    store(query_rows<SIZE>(k, w, k.y, w.own), stages[0].left, r.y, factors);
}

constexpr Instances instances = {{flash_attention_kernel<16, false>, flash_attention_kernel<16, true>},
                                 {flash_attention_kernel<32, false>, flash_attention_kernel<32, true>},
                                 {flash_attention_kernel<64, false>, flash_attention_kernel<64, true>}};

} // namespace

void mt_launch_flash_attention(mt_queue *queue, const mt_call *call)
{
    Arguments k = arguments_of(call, call->out[0], call->out[1]);
    launch_over(queue, instances, call, k, k.queries);
}
