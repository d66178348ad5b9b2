/* flash_grad.cu - flash attention's gradient: one kernel that owns queries, then one that owns keys.
 *
 * Each rebuilds the probabilities p from the log sums, so no two blocks add to the same place. With
 * m the dropout factor, a score's gradient is factor p (m dy . value - dy . y). Factors that all
 * terms of a sum share are applied as it is stored. */
#include "cuda/kernels/flash_tiles.cuh"

namespace
{

using namespace flash;

/* What the gradient needs of one query and head. */
struct alignas(16) Note {
    float log2_sum;
    float expected; /* dy . y */
    uint32_t drop_key;
    uint32_t unused; /* fills one 16-byte access */
};

/* In: a score, and dy . value. Out: the probability if it is kept, and the score's gradient. */
template <bool DROPOUT>
__device__ __forceinline__ void softmax_grad(const Arguments &k, Note query, int key, float &score,
                                             float &slope)
{
    float p = fast_exp2(fmaf(score, k.factor * LOG2_E, -query.log2_sum));
    bool kept = keeps<DROPOUT>(k, query.drop_key, key);
    score = kept ? p : 0;
    slope = p * fmaf(kept ? slope : 0, k.drop.scale, -query.expected);
}

/* dy . y, shared out among the row's quad. */
template <int SIZE>
__device__ __forceinline__ float expected_of(const Arguments &k, const Work &w, int64_t query)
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
    Run keys = keys_in_sight(k, w);
    Stream<SIZE> stream = {stages, key_rows<SIZE>(k, w, k.kv, KEYS, keys),
                           key_rows<SIZE>(k, w, k.kv, VALUES, keys)};
    fetch(stages[1].left, query_rows<SIZE>(k, w, k.q, w.own), 0);
    fetch(stages[1].right, query_rows<SIZE>(k, w, k.dy, w.own), 0);
    stream.request(0);
    Queries mine = my_queries<DROPOUT>(k, w);
    Note notes[2];
#pragma unroll
    for (int half = 0; half < 2; half++)
        notes[half] = {k.log_sums[mine.row[half] * k.heads + w.head] * LOG2_E,
                       expected_of<SIZE>(k, w, mine.row[half]), mine.drop_key[half], 0};
#pragma unroll
    for (int half = 0; half < 2; half++)
        if (threadIdx.x % QUAD == 0 && warp_row() + lane_row(half) < w.own.count)
            k.expected[mine.row[half] * k.heads + w.head] = notes[half].expected;
    stream.await();
    Held<SIZE> q = hold(stages[1].left);
    Held<SIZE> dy = hold(stages[1].right);

    Result<SIZE> dq = {};
    for (int first = 0; first < keys.count; first += TILE) {
        const Stage<SIZE> &stage = stream.advance(first);
        for (int top = 0; top < min(TILE, mine.any_sees - first); top += STEP) {
            Result<STEP> scores = products(q, stage.left, top);
            Result<STEP> grads = products(dy, stage.right, top);
            if (first + top + STEP > mine.all_see)
                mine.hide(scores, first + top);
#pragma unroll
            for (int n = 0; n < 2; n++)
#pragma unroll
                for (int i = 0; i < 4; i++)
                    softmax_grad<DROPOUT>(k, notes[i / 2], first + top + lane_col(n, i), scores.at[n][i],
                                          grads.at[n][i]);
            accumulate(dq, grads, stage.left, top);
        }
    }
    __syncthreads();
    store(query_rows<SIZE>(k, w, k.dq, w.own), stages[0].left, dq, {k.factor, k.factor});
}

/* A note as memory has it. It is read a tile ahead, and not touched until that tile is due. */
struct RawNote {
    float log_sum, expected;
    int32_t sample, slot;
};

/* Thread i reads for query first + i. An infinite log sum gives no weight to one past the end. */
template <bool DROPOUT>
__device__ __forceinline__ RawNote read_note(const Arguments &k, const Work &w, Run queries, int first)
{
    RawNote raw = {INFINITY, 0, 0, 0};
    int place = first + static_cast<int>(threadIdx.x);
    if (threadIdx.x < TILE && place < queries.count) {
        int64_t query = queries.first + place;
        raw.log_sum = k.log_sums[query * k.heads + w.head];
        raw.expected = k.expected[query * k.heads + w.head];
        if constexpr (DROPOUT) {
            raw.sample = k.drop.identity[2 * query];
            raw.slot = k.drop.identity[2 * query + 1];
        }
    }
    return raw;
}

template <bool DROPOUT>
__device__ __forceinline__ Note note_of(const Arguments &k, const Work &w, RawNote raw)
{
    return {raw.log_sum * LOG2_E, raw.expected,
            DROPOUT ? mt_draw(k.drop.key_of(raw.sample, raw.slot), w.head) : 0, 0};
}

/* For the step whose queries have the places of the warp's keys. */
__device__ __forceinline__ void hide_earlier_queries(Result<STEP> &scores)
{
#pragma unroll
    for (int n = 0; n < 2; n++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            scores.at[n][i] = lane_col(n, i) < lane_row(i / 2) ? -INFINITY : scores.at[n][i];
}

/* Here results are transposed: a row is a key, and a column a query. */
template <int SIZE, bool DROPOUT> __global__ void __launch_bounds__(THREADS) flash_dkv_kernel(Arguments k)
{
    __shared__ Stage<SIZE> stages[2];
    __shared__ Note notes[2][TILE];
    Work w = my_work(k, k.keys, k.queries);
    if (w.own.count <= 0)
        return;
    int blind = k.causal ? min(w.place, w.other.count) : 0; /* queries that see none of the block's keys */
    Run queries = {w.other.first + blind, w.other.count - blind};
    Stream<SIZE> stream = {stages, query_rows<SIZE>(k, w, k.q, queries),
                           query_rows<SIZE>(k, w, k.dy, queries)};
    fetch(stages[1].left, key_rows<SIZE>(k, w, k.kv, KEYS, w.own), 0);
    fetch(stages[1].right, key_rows<SIZE>(k, w, k.kv, VALUES, w.own), 0);
    stream.request(0);
    RawNote next = read_note<DROPOUT>(k, w, queries, 0);
    stream.await();
    Held<SIZE> keys = hold(stages[1].left);
    Held<SIZE> values = hold(stages[1].right);

    int begin = k.causal ? warp_row() : 0;
    int end = warp_row() < w.own.count ? queries.count : 0;
    Result<SIZE> dk = {};
    Result<SIZE> dv = {};
    for (int first = 0; first < queries.count; first += TILE) {
        Note *tile_notes = notes[first / TILE % 2];
        if (threadIdx.x < TILE)
            tile_notes[threadIdx.x] = note_of<DROPOUT>(k, w, next);
        const Stage<SIZE> &stage = stream.advance(first);
        next = read_note<DROPOUT>(k, w, queries, first + TILE);
        for (int top = max(begin - first, 0); top < min(TILE, end - first); top += STEP) {
            Result<STEP> scores = products(keys, stage.left, top);
            Result<STEP> grads = products(values, stage.right, top);
            if (k.causal && first + top == begin)
                hide_earlier_queries(scores);
#pragma unroll
            for (int n = 0; n < 2; n++)
#pragma unroll
                for (int i = 0; i < 4; i++)
                    softmax_grad<DROPOUT>(k, tile_notes[top + lane_col(n, i)],
                                          w.place + warp_row() + lane_row(i / 2), scores.at[n][i],
                                          grads.at[n][i]);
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
    k.expected = data_of<float>(call->out[2]);
    launch_over(queue, dq_instances, call, k, k.queries);
    launch_over(queue, dkv_instances, call, k, k.keys);
}
