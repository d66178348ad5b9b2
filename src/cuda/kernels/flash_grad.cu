/* flash_grad.cu - flash attention's gradient: one kernel that owns queries, then one that owns keys.
 *
 * Each rebuilds the probabilities p from the log-sum-exp, so no two blocks add to the same place. With m
 * the dropout factor, a score's gradient is factor p (m dy . value - dy . y). Factors that all terms of a
 * sum share are applied as it is stored. */
#include "cuda/kernels/flash_tiles.cuh"

namespace
{

using namespace flash;

/* What the gradient needs of one query and head. */
struct alignas(16) QueryState {
    float log2_sum;
    float delta; /* dy . y */
    uint32_t drop_key;
    uint32_t unused; /* fills one 16-byte access */
};

/* On entry, `score` is q . key and `grad` is dy . value. On return they are the probability, or 0 if it is
 * dropped, and the score's gradient. */
__device__ __forceinline__ void softmax_grad(const Arguments &k, QueryState query, bool kept, float &score,
                                             float &grad)
{
    float p = fast_exp2(fmaf(score, k.factor * LOG2_E, -query.log2_sum));
    score = kept ? p : 0;
    grad = p * fmaf(kept ? grad : 0, k.drop.scale, -query.delta);
}

/* dy . y for one query and head. The four lanes of the row's quad share the work. */
template <int SIZE>
__device__ __forceinline__ float delta_of(const Arguments &k, const Work &w, int64_t query)
{
    int64_t start = (query * k.heads + w.head) * SIZE;
    float sum = 0;
#pragma unroll
    for (int left = 0; left < SIZE; left += QUAD * VECTOR) {
        int col = left + static_cast<int>(threadIdx.x % QUAD) * VECTOR;
        Vector dy = load_vector<Vectorization::WHOLE_BF16>({k.dy, MT_BF16}, start + col, SIZE - col);
        Vector y = load_vector<Vectorization::WHOLE_BF16>({k.y, MT_BF16}, start + col, SIZE - col);
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            sum += dy.at[i] * y.at[i];
    }
    return group_sum(sum, QUAD);
}

template <int SIZE, bool DROPOUT> __global__ void __launch_bounds__(THREADS) flash_dq_kernel(Arguments k)
{
    __shared__ Stage<SIZE> stages[2];
    Work w = my_work(k, k.queries, k.keys);
    if (w.own.count <= 0)
        return;
    Run keys = visible_keys(k, w);
    Stream<SIZE> stream = {stages, key_rows<SIZE>(k, w, k.kv, KEYS, keys),
                           key_rows<SIZE>(k, w, k.kv, VALUES, keys)};
    fetch(stages[1].left, query_rows<SIZE>(k, w, k.q, w.own), 0);
    fetch(stages[1].right, query_rows<SIZE>(k, w, k.dy, w.own), 0);
    stream.request(0);
    Queries mine = my_queries<DROPOUT>(k, w);
    QueryState states[2];
#pragma unroll
    for (int half = 0; half < 2; half++)
        states[half] = {k.log_sums[mine.row[half] * k.heads + w.head] * LOG2_E,
                        delta_of<SIZE>(k, w, mine.row[half]), mine.drop_key[half], 0};
#pragma unroll
    for (int half = 0; half < 2; half++)
        if (threadIdx.x % QUAD == 0 && warp_row() + lane_row(half) < w.own.count)
            k.delta[mine.row[half] * k.heads + w.head] = states[half].delta;
    stream.await();
    Held<SIZE> q = hold(stages[1].left);
    Held<SIZE> dy = hold(stages[1].right);

    Result<SIZE> dq = {};
    for (int first = 0; first < keys.count; first += TILE) {
        const Stage<SIZE> &stage = stream.advance(first);
        for (int top = 0; top < min(TILE, mine.seen_by_any - first); top += STEP) {
            Result<STEP> scores = dot_products(q, stage.left, top);
            Result<STEP> grads = dot_products(dy, stage.right, top);
            if (first + top + STEP > mine.seen_by_all)
                mine.hide(scores, first + top);
#pragma unroll
            for (int n = 0; n < 2; n++)
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    bool kept = keeps<DROPOUT>(k, states[i / 2].drop_key, first + top, n, i);
                    softmax_grad(k, states[i / 2], kept, scores.at[n][i], grads.at[n][i]);
                }
            accumulate(dq, grads, stage.left, top);
        }
    }
    __syncthreads();
    store(query_rows<SIZE>(k, w, k.dq, w.own), stages[0].left, dq, {k.factor, k.factor});
}

/* A QueryState as device memory holds it. It is loaded a tile ahead and converted only when that tile is
 * due, which hides the load's latency. */
struct RawQueryState {
    float log_sum, delta;
    int32_t sample, slot;
};

/* Thread i loads the state of query first + i. A query past the end gets an infinite log-sum-exp, which
 * makes its probabilities 0. */
template <bool DROPOUT>
__device__ __forceinline__ RawQueryState read_state(const Arguments &k, const Work &w, Run queries, int first)
{
    RawQueryState raw = {INFINITY, 0, 0, 0};
    int place = first + static_cast<int>(threadIdx.x);
    if (threadIdx.x < TILE && place < queries.count) {
        int64_t query = queries.first + place;
        raw.log_sum = k.log_sums[query * k.heads + w.head];
        raw.delta = k.delta[query * k.heads + w.head];
        if constexpr (DROPOUT) {
            raw.sample = k.drop.identity[2 * query];
            raw.slot = k.drop.identity[2 * query + 1];
        }
    }
    return raw;
}

template <bool DROPOUT>
__device__ __forceinline__ QueryState state_of(const Arguments &k, const Work &w, RawQueryState raw)
{
    return {raw.log_sum * LOG2_E, raw.delta,
            DROPOUT ? mt_draw(k.drop.key_of(raw.sample, raw.slot), w.head) : 0, 0};
}

/* The causal mask for the step on the diagonal, where the queries have the same positions as the warp's
 * keys. */
__device__ __forceinline__ void hide_earlier_queries(Result<STEP> &scores)
{
#pragma unroll
    for (int n = 0; n < 2; n++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            scores.at[n][i] = lane_col(n, i) < lane_row(i / 2) ? -INFINITY : scores.at[n][i];
}

/* In this kernel scores are transposed: a row is a key, and a column is a query. */
template <int SIZE, bool DROPOUT> __global__ void __launch_bounds__(THREADS) flash_dkv_kernel(Arguments k)
{
    __shared__ Stage<SIZE> stages[2];
    __shared__ QueryState states[2][TILE];
    Work w = my_work(k, k.keys, k.queries);
    if (w.own.count <= 0)
        return;
    int skipped = k.causal ? min(w.place, w.other.count) : 0; /* queries that see none of the block's keys */
    Run queries = {w.other.first + skipped, w.other.count - skipped};
    Stream<SIZE> stream = {stages, query_rows<SIZE>(k, w, k.q, queries),
                           query_rows<SIZE>(k, w, k.dy, queries)};
    fetch(stages[1].left, key_rows<SIZE>(k, w, k.kv, KEYS, w.own), 0);
    fetch(stages[1].right, key_rows<SIZE>(k, w, k.kv, VALUES, w.own), 0);
    stream.request(0);
    RawQueryState next = read_state<DROPOUT>(k, w, queries, 0);
    stream.await();
    Held<SIZE> keys = hold(stages[1].left);
    Held<SIZE> values = hold(stages[1].right);

    int begin = k.causal ? warp_row() : 0;
    int end = warp_row() < w.own.count ? queries.count : 0;
    Result<SIZE> dk = {};
    Result<SIZE> dv = {};
    for (int first = 0; first < queries.count; first += TILE) {
        QueryState *tile_states = states[first / TILE % 2];
        if (threadIdx.x < TILE)
            tile_states[threadIdx.x] = state_of<DROPOUT>(k, w, next);
        const Stage<SIZE> &stage = stream.advance(first);
        next = read_state<DROPOUT>(k, w, queries, first + TILE);
        for (int top = max(begin - first, 0); top < min(TILE, end - first); top += STEP) {
            Result<STEP> scores = dot_products(keys, stage.left, top);
            Result<STEP> grads = dot_products(values, stage.right, top);
            if (k.causal && first + top == begin)
                hide_earlier_queries(scores);
#pragma unroll
            for (int n = 0; n < 2; n++)
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    QueryState query = tile_states[top + lane_col(n, i)];
                    bool kept =
                        !DROPOUT || k.drop.keeps(query.drop_key, w.place + warp_row() + lane_row(i / 2));
                    softmax_grad(k, query, kept, scores.at[n][i], grads.at[n][i]);
                }
            accumulate(dk, grads, stage.left, top);
            accumulate(dv, scores, stage.right, top);
        }
    }
    __syncthreads();
    store(key_rows<SIZE>(k, w, k.dkv, KEYS, w.own), stages[0].left, dk, {k.factor, k.factor});
    store(key_rows<SIZE>(k, w, k.dkv, VALUES, w.own), stages[0].right, dv, {k.drop.scale, k.drop.scale});
}

constexpr Instances dq_instances = {{flash_dq_kernel<16, false>, flash_dq_kernel<16, true>},
                                    {flash_dq_kernel<32, false>, flash_dq_kernel<32, true>},
                                    {flash_dq_kernel<64, false>, flash_dq_kernel<64, true>}};

constexpr Instances dkv_instances = {{flash_dkv_kernel<16, false>, flash_dkv_kernel<16, true>},
                                     {flash_dkv_kernel<32, false>, flash_dkv_kernel<32, true>},
                                     {flash_dkv_kernel<64, false>, flash_dkv_kernel<64, true>}};

} // namespace

void mt_launch_flash_attention_grad(mt_queue *queue, const mt_call *call)
{
    Arguments k = arguments_of(call, call->in[MT_ATTENTION_Y], call->in[MT_ATTENTION_LOG_SUMS]);
    k.dy = data_of<mt_bf16>(call->in[MT_ATTENTION_DY]);
    k.dq = data_of<mt_bf16>(call->out[0]);
    k.dkv = data_of<mt_bf16>(call->out[1]);
    k.delta = data_of<float>(call->out[2]);
    launch_over(queue, dq_instances, call, k, k.queries);
    launch_over(queue, dkv_instances, call, k, k.keys);
}
