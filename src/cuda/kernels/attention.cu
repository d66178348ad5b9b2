/* attention.cu - attention in fp32 arithmetic, for any head size, with no score matrix in memory.
 *
 * A block owns TILE rows of one sample and TILE output columns of one head, and passes over the other
 * side's rows a tile at a time. The gradient is one kernel that owns queries and one that owns keys,
 * so no two blocks add to the same place. Eight lanes share a row: lane g has the scores of tile
 * columns g, g + 8, ..., and output columns 4g to 4g + 3. */
#include "cuda/kernels/dropout.cuh"
#include "cuda/kernels/segments.cuh"

namespace
{

constexpr int TILE = 32;
constexpr int GROUP = BLOCK / TILE; /* lanes per row */
constexpr int EACH = TILE / GROUP;  /* scores, and output columns, per lane */

/* A block's shared memory. The spare float4 puts the rows that a group reads in different banks. */
struct Tiles {
    float4 left[TILE][GROUP + 1], right[TILE][GROUP + 1];
    float weights[TILE][TILE + 1];
};

struct Attention {
    Segments queries, keys;
    int64_t heads, size, chunks; /* a head has `size` columns, in `chunks` tiles */
    float factor;
    bool causal;
    Dropper drop;
    Operand q, kv, y, dy, dq, dkv;
    float *log_sums, *delta; /* for each query and head: the scores' log-sum-exp, and dy . y */
};

/* One head's columns of a tensor, from row `first` to before row `end`. */
struct Rows {
    Operand x;
    int64_t stride, left, size, first, end;

    /* Whether this thread's value i exists, in the tile that starts at column `col`. at() gives its
     * offset. */
    __device__ bool has(int64_t col, int i) const
    {
        return first + threadIdx.x / GROUP < end && col + threadIdx.x % GROUP * EACH + i < size;
    }

    __device__ int64_t at(int64_t col, int i) const
    {
        return (first + threadIdx.x / GROUP) * stride + left + col + threadIdx.x % GROUP * EACH + i;
    }

    __device__ float4 load(int64_t col) const
    {
        float v[EACH];
#pragma unroll
        for (int i = 0; i < EACH; i++)
            v[i] = has(col, i) ? load_value(x, at(col, i)) : 0;
        return make_float4(v[0], v[1], v[2], v[3]);
    }

    __device__ void store(int64_t col, const float (&values)[EACH]) const
    {
#pragma unroll
        for (int i = 0; i < EACH; i++)
            if (has(col, i))
                store_value(x, at(col, i), values[i]);
    }
};

struct Work : Assignment {
    int64_t head, col, row; /* the block's first output column, and this thread's row */
    int lane;
};

__device__ Work my_work(const Attention &k, const Segments &own, const Segments &other)
{
    Assignment tile = assign_tile(own, other, static_cast<uint32_t>(blockIdx.x / k.chunks / k.heads), TILE);
    return {tile, blockIdx.x / k.chunks % k.heads, blockIdx.x % k.chunks * TILE,
            tile.first + threadIdx.x / GROUP, static_cast<int>(threadIdx.x % GROUP)};
}

__device__ Rows query_rows(const Attention &k, const Work &w, Operand x, int64_t first, int64_t end)
{
    return {x, k.heads * k.size, w.head * k.size, k.size, first, end};
}

enum Half { KEYS, VALUES };

__device__ Rows key_rows(const Attention &k, const Work &w, Operand x, Half half, int64_t first, int64_t end)
{
    return {x, 2 * k.heads * k.size, (half * k.heads + w.head) * k.size, k.size, first, end};
}

__device__ float dot4(float4 a, float4 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

/* out[i] = the dot product of this thread's row of a with row lane + GROUP i of b. */
__device__ void dot_products(Tiles &tiles, const Rows &a, const Rows &b, float (&out)[EACH])
{
    unsigned row = threadIdx.x / GROUP;
    unsigned lane = threadIdx.x % GROUP;
#pragma unroll
    for (float &value : out)
        value = 0;
    for (int64_t col = 0; col < a.size; col += TILE) {
        tiles.left[row][lane] = a.load(col);
        tiles.right[row][lane] = b.load(col);
        __syncthreads();
        for (int d = 0; d < GROUP && col + d * EACH < a.size; d++) {
            float4 mine = tiles.left[row][d];
#pragma unroll
            for (int i = 0; i < EACH; i++)
                out[i] += dot4(mine, tiles.right[lane + GROUP * i][d]);
        }
        __syncthreads();
    }
}

/* sums += this thread's row of the weights, times b's tile at column `col`. */
__device__ void accumulate(Tiles &tiles, const float (&weights)[EACH], const Rows &b, int64_t col,
                           float (&sums)[EACH])
{
    unsigned row = threadIdx.x / GROUP;
    unsigned lane = threadIdx.x % GROUP;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        tiles.weights[row][lane + GROUP * i] = weights[i];
    tiles.right[row][lane] = b.load(col);
    __syncthreads();
    int count = col + lane * EACH < b.size ? static_cast<int>(mt_min(TILE, b.end - b.first)) : 0;
    for (int j = 0; j < count; j++) {
        float weight = tiles.weights[row][j];
        float4 values = tiles.right[j][lane];
        sums[0] += weight * values.x;
        sums[1] += weight * values.y;
        sums[2] += weight * values.z;
        sums[3] += weight * values.w;
    }
    __syncthreads();
}

__device__ bool sees(const Attention &k, Span queries, int64_t query, Span keys, int64_t key)
{
    return key < keys.end && (!k.causal || key - keys.begin <= query - queries.begin);
}

__device__ uint32_t drop_key(const Attention &k, const Work &w, int64_t query)
{
    return k.drop.threshold ? mt_draw(k.drop.element_key(query), static_cast<uint32_t>(w.head)) : 0;
}

__global__ void __launch_bounds__(BLOCK) attention_kernel(Attention k)
{
    __shared__ Tiles tiles;
    Work w = my_work(k, k.queries, k.keys);
    if (w.first >= w.own.end)
        return;
    uint32_t key = drop_key(k, w, mt_min(w.row, w.own.end - 1));
    float peak = -INFINITY;
    float total = 0;
    float y[EACH] = {};
    for (int64_t first = w.other.begin; first < w.other.end; first += TILE) {
        float p[EACH];
        dot_products(tiles, query_rows(k, w, k.q, w.first, w.own.end),
                     key_rows(k, w, k.kv, KEYS, first, w.other.end), p);
        float new_peak = peak;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            p[i] = sees(k, w.own, w.row, w.other, first + w.lane + GROUP * i) ? p[i] * k.factor : -INFINITY;
            new_peak = fmaxf(new_peak, p[i]);
        }
        new_peak = group_max(new_peak, GROUP); /* finite, since every query sees key 0 */
        float rescale = expf(peak - new_peak);
        peak = new_peak;
        total *= rescale;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            y[i] *= rescale;
            p[i] = expf(p[i] - peak);
            total += p[i];
            p[i] *= k.drop.factor(key, first - w.other.begin + w.lane + GROUP * i);
        }
        accumulate(tiles, p, key_rows(k, w, k.kv, VALUES, first, w.other.end), w.col, y);
    }
    total = group_sum(total, GROUP);
    bool has_keys = w.other.end > w.other.begin;
#pragma unroll
    for (float &value : y)
        value = has_keys ? value / total : 0;
    query_rows(k, w, k.y, w.first, w.own.end).store(w.col, y);
    if (w.col == 0 && w.lane == 0 && w.row < w.own.end)
        k.log_sums[w.row * k.heads + w.head] = has_keys ? peak + logf(total) : 0;
}

/* On entry, `score` is q . key and `grad` is dy . value. On return they are the probability after dropout,
 * and the score's gradient. */
__device__ void softmax_grad(const Attention &k, bool visible, float keep, float log_sum, float delta,
                             float &score, float &grad)
{
    float p = visible ? expf(score * k.factor - log_sum) : 0;
    score = p * keep;
    grad = k.factor * p * (keep * grad - delta);
}

__global__ void __launch_bounds__(BLOCK) attention_dq_kernel(Attention k)
{
    __shared__ Tiles tiles;
    Work w = my_work(k, k.queries, k.keys);
    if (w.first >= w.own.end)
        return;
    int64_t query = mt_min(w.row, w.own.end - 1);
    Rows dy = query_rows(k, w, k.dy, w.first, w.own.end);
    float delta = 0;
    for (int64_t col = 0; col < k.size; col += TILE)
        delta += dot4(dy.load(col), query_rows(k, w, k.y, w.first, w.own.end).load(col));
    delta = group_sum(delta, GROUP);
    if (w.col == 0 && w.lane == 0 && w.row < w.own.end)
        k.delta[w.row * k.heads + w.head] = delta;
    float log_sum = k.log_sums[query * k.heads + w.head];
    uint32_t key = drop_key(k, w, query);
    float dq[EACH] = {};
    for (int64_t first = w.other.begin; first < w.other.end; first += TILE) {
        Rows keys = key_rows(k, w, k.kv, KEYS, first, w.other.end);
        float scores[EACH];
        float grads[EACH];
        dot_products(tiles, query_rows(k, w, k.q, w.first, w.own.end), keys, scores);
        dot_products(tiles, dy, key_rows(k, w, k.kv, VALUES, first, w.other.end), grads);
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            int64_t other = first + w.lane + GROUP * i;
            softmax_grad(k, w.row < w.own.end && sees(k, w.own, w.row, w.other, other),
                         k.drop.factor(key, other - w.other.begin), log_sum, delta, scores[i], grads[i]);
        }
        accumulate(tiles, grads, keys, w.col, dq);
    }
    query_rows(k, w, k.dq, w.first, w.own.end).store(w.col, dq);
}

/* Without the bound of 2 blocks, ptxas aims at 64 registers on sm_86 and sm_89, and spills. */
__global__ void __launch_bounds__(BLOCK, 2) attention_dkv_kernel(Attention k)
{
    __shared__ Tiles tiles;
    Work w = my_work(k, k.keys, k.queries);
    if (w.first >= w.own.end)
        return;
    float dk[EACH] = {};
    float dv[EACH] = {};
    for (int64_t first = w.other.begin; first < w.other.end; first += TILE) {
        Rows q = query_rows(k, w, k.q, first, w.other.end);
        Rows dy = query_rows(k, w, k.dy, first, w.other.end);
        float scores[EACH];
        float grads[EACH];
        dot_products(tiles, key_rows(k, w, k.kv, KEYS, w.first, w.own.end), q, scores);
        dot_products(tiles, key_rows(k, w, k.kv, VALUES, w.first, w.own.end), dy, grads);
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            int64_t other = first + w.lane + GROUP * i;
            int64_t query = mt_min(other, w.other.end - 1);
            softmax_grad(k, other == query && sees(k, w.other, query, w.own, w.row),
                         k.drop.factor(drop_key(k, w, query), w.row - w.own.begin),
                         k.log_sums[query * k.heads + w.head], k.delta[query * k.heads + w.head], scores[i],
                         grads[i]);
        }
        accumulate(tiles, grads, q, w.col, dk);
        accumulate(tiles, scores, dy, w.col, dv);
    }
    key_rows(k, w, k.dkv, KEYS, w.first, w.own.end).store(w.col, dk);
    key_rows(k, w, k.dkv, VALUES, w.first, w.own.end).store(w.col, dv);
}

Attention arguments_of(const mt_call *call, const mt_view &y, const mt_view &log_sums)
{
    const mt_view *in = call->in;
    Attention k = {};
    k.queries = segments_of(in[MT_ATTENTION_QUERY_RANGES], in[MT_ATTENTION_Q]);
    k.keys = segments_of(in[MT_ATTENTION_KEY_RANGES], in[MT_ATTENTION_KV]);
    k.heads = call->attributes.heads;
    k.size = y.cols / k.heads;
    k.chunks = mt_ceil_div(k.size, TILE);
    k.factor = call->attributes.factor;
    k.causal = call->attributes.causal;
    k.drop = dropper_of(call->attributes, in[MT_ATTENTION_CONTROL], in[MT_ATTENTION_IDENTITY]);
    k.q = operand_of(in[MT_ATTENTION_Q]);
    k.kv = operand_of(in[MT_ATTENTION_KV]);
    k.y = operand_of(y);
    k.log_sums = data_of<float>(log_sums);
    return k;
}

void launch_over(mt_queue *queue, void (*kernel)(Attention), const Attention &k, const Segments &own)
{
    launch_blocks(queue, kernel, own.tile_count(TILE) * k.heads * k.chunks, k);
}

} // namespace

void mt_launch_attention(mt_queue *queue, const mt_call *call)
{
    Attention k = arguments_of(call, call->out[0], call->out[1]);
    launch_over(queue, attention_kernel, k, k.queries);
}

void mt_launch_attention_grad(mt_queue *queue, const mt_call *call)
{
    Attention k = arguments_of(call, call->in[MT_ATTENTION_Y], call->in[MT_ATTENTION_LOG_SUMS]);
    k.dy = operand_of(call->in[MT_ATTENTION_DY]);
    k.dq = operand_of(call->out[0]);
    k.dkv = operand_of(call->out[1]);
    k.delta = data_of<float>(call->out[2]);
    launch_over(queue, attention_dq_kernel, k, k.queries);
    launch_over(queue, attention_dkv_kernel, k, k.keys);
}
