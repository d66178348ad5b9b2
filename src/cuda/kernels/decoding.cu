/* decoding.cu - append a token to a cache, and attend with one query for each sample.
 *
 * One query uses each key once, so attention waits on memory and needs no tensor cores. A block takes one
 * head of one sample. Its threads form teams, in which each lane has one Vector of the head's columns. The
 * teams take the keys in turn, each with a running softmax of its own, and their sums are joined at the end.
 * A head wider than a warp's Vectors takes several blocks, which all compute its scores. */
#include "cuda/kernels/values.cuh"

#include <cfloat>

namespace
{

struct Append {
    Cut cut; /* the rows that are written: `span` tokens of each element, from `position` on */
    int64_t position, span, capacity;
    Operand x, cache;
};

__global__ void __launch_bounds__(BLOCK) append_kernel(Append k)
{
    Piece p = my_piece(k.cut);
    int64_t element = p.row / k.span;
    int64_t after = p.row - element * k.span;
    Vector values = load_vector(k.x, element * k.cut.width + p.col, after == 0 ? p.count : 0);
    store_vector(k.cache, (element * k.capacity + k.position + after) * k.cut.width + p.col, p.count, values);
}

constexpr int WARPS = 4;
constexpr int THREADS = WARPS * WARP;
constexpr int CHUNK = WARP * VECTOR; /* the most output columns of one block */

struct DecodeAttention {
    Operand q, kv, y;
    const int32_t *ranges;    /* null for a cache */
    int64_t capacity, length; /* a cache's tokens for each sample, and those of them that are keys */
    int64_t size, width;      /* the columns of one head, and of all */
    unsigned heads, chunks;
    int lanes; /* in a team */
    float factor;
};

/* A softmax over some of the keys: their largest score, and with the weights exp(score - peak), the sum of
 * the weights and the weighted sums of this lane's columns. With no key the peak is -FLT_MAX, not -INFINITY,
 * so that the difference of two peaks is never NaN. */
struct Softmax {
    float peak, total;
    Vector sums;
};

/* A block's shared memory: the Softmax of each warp. */
struct WarpSums {
    float peak[WARPS], total[WARPS];
    float sums[WARPS][CHUNK];
};

/* A block's work. Offsets count values, and point at the head's first column. */
struct Head {
    int64_t query_at, keys_at, keys;
    int64_t first_col; /* of the block's output, within the head */
};

__device__ Head my_head(const DecodeAttention &k)
{
    unsigned number = blockIdx.x / k.chunks;
    int64_t sample = number / k.heads;
    int64_t left = number % k.heads * k.size;
    int64_t first_key = k.ranges ? k.ranges[2 * sample] : sample * k.capacity;
    int64_t keys = k.ranges ? k.ranges[2 * sample + 1] - first_key : k.length;
    return {sample * k.width + left, first_key * 2 * k.width + left, keys,
            static_cast<int64_t>(blockIdx.x % k.chunks) * CHUNK};
}

__device__ float dot(const Vector &a, const Vector &b)
{
    float sum = 0;
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        sum += a.at[i] * b.at[i];
    return sum;
}

/* The Softmax of this thread's team. A team without a key in the last round reads nothing, but must still
 * reach the shuffles. */
template <Vectorization V> __device__ Softmax attend_in_teams(const DecodeAttention &k, const Head &h)
{
    const int team = static_cast<int>(threadIdx.x) / k.lanes;
    const int teams = THREADS / k.lanes;
    const int col = (static_cast<int>(threadIdx.x) - team * k.lanes) * VECTOR;
    const Vector q = load_vector<V>(k.q, h.query_at + col, k.size - col);
    Softmax s = {-FLT_MAX, 0, {}};
    for (int64_t first = 0; first < h.keys; first += teams) {
        const bool has_key = first + team < h.keys;
        const int64_t at = h.keys_at + (first + team) * 2 * k.width + col;
        const int64_t count = has_key ? k.size - col : 0;
        const Vector key = load_vector<V>(k.kv, at, count);
        const Vector value = load_vector<V>(k.kv, at + k.width + h.first_col, count - h.first_col);
        float score = dot(q, key);
#pragma unroll 1
        for (int64_t more = CHUNK; more < k.size; more += CHUNK)
            score += dot(load_vector<V>(k.q, h.query_at + col + more, count - more),
                         load_vector<V>(k.kv, at + more, count - more));
        score = group_sum(score, k.lanes) * k.factor;
        score = has_key ? score : -INFINITY;
        const float peak = fmaxf(s.peak, score);
        const float rescale = expf(s.peak - peak);
        const float weight = expf(score - peak);
        s.peak = peak;
        s.total = s.total * rescale + weight;
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            s.sums.at[i] = s.sums.at[i] * rescale + weight * value.at[i];
    }
    return s;
}

/* The Softmax over all the teams of a warp. */
__device__ Softmax join_teams(Softmax s, int lanes)
{
    const float peak = group_max(s.peak, WARP);
    const float rescale = expf(s.peak - peak);
    s.peak = peak;
    s.total *= rescale;
#pragma unroll
    for (float &sum : s.sums.at)
        sum *= rescale;
    for (int distance = lanes; distance < WARP; distance *= 2) {
        s.total += __shfl_xor_sync(WHOLE_WARP, s.total, distance);
#pragma unroll
        for (float &sum : s.sums.at)
            sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
    }
    return s;
}

/* The output in column `col` of the block's chunk, for a head that has a key. */
__device__ float join_warps(const WarpSums &warps, unsigned col)
{
    float peak = -FLT_MAX;
#pragma unroll
    for (float own : warps.peak)
        peak = fmaxf(peak, own);
    float total = 0;
    float sum = 0;
#pragma unroll
    for (int w = 0; w < WARPS; w++) {
        float rescale = expf(warps.peak[w] - peak);
        total += rescale * warps.total[w];
        sum += rescale * warps.sums[w][col];
    }
    return sum / total;
}

template <Vectorization V>
__global__ void __launch_bounds__(THREADS) decode_attention_kernel(DecodeAttention k)
{
    __shared__ WarpSums warps;
    const Head h = my_head(k);
    const Softmax s = join_teams(attend_in_teams<V>(k, h), k.lanes);
    const unsigned warp = threadIdx.x / WARP;
    const int lane = static_cast<int>(threadIdx.x % WARP);
    if (lane == 0) {
        warps.peak[warp] = s.peak;
        warps.total[warp] = s.total;
    }
    if (lane < k.lanes) {
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            warps.sums[warp][lane * VECTOR + i] = s.sums.at[i];
    }
    __syncthreads();
    const int64_t cols = mt_min(k.size - h.first_col, CHUNK);
#pragma unroll 1
    for (unsigned col = threadIdx.x; col < cols; col += THREADS)
        store_value(k.y, h.query_at + h.first_col + col, h.keys > 0 ? join_warps(warps, col) : 0);
}

} // namespace

void mt_launch_append(mt_queue *queue, const mt_call *call)
{
    const mt_view &cache = call->out[0];
    int64_t position = call->attributes.position;
    int64_t span = position == 0 ? cache.tokens : 1;
    Append k = {{cache.elements * span, cache.cols},
                position,
                span,
                cache.tokens,
                operand_of(call->in[0]),
                operand_of(cache)};
    launch_threads(queue, append_kernel, k.cut.threads(), k);
}

void mt_launch_decode_attention(mt_queue *queue, const mt_call *call)
{
    const mt_view &q = call->in[0];
    const mt_view &kv = call->in[1];
    DecodeAttention k = {};
    k.q = operand_of(q);
    k.kv = operand_of(kv);
    k.y = operand_of(call->out[0]);
    k.ranges = call->in_count > 2 ? data_of<const int32_t>(call->in[2]) : nullptr;
    k.capacity = kv.tokens;
    k.length = call->attributes.most_keys;
    k.size = q.cols / call->attributes.heads;
    k.width = q.cols;
    k.heads = static_cast<unsigned>(call->attributes.heads);
    k.chunks = static_cast<unsigned>(mt_ceil_div(k.size, CHUNK));
    k.lanes = lanes_for(k.size);
    k.factor = call->attributes.factor;
    bool is_whole = k.size % VECTOR == 0 && vectorization_of({q, kv}) == Vectorization::WHOLE_BF16;
    launch_blocks(queue,
                  is_whole ? decode_attention_kernel<Vectorization::WHOLE_BF16>
                           : decode_attention_kernel<Vectorization::ANY>,
                  q.elements * k.heads * k.chunks, k, THREADS);
}
