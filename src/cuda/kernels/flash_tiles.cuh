/* flash_tiles.cuh - what flash attention's kernels share: who owns which rows, and how tiles move.
 *
 * A block owns TILE rows of one sample and one head, STEP to a warp, and holds them in registers as
 * mma operands. Two tensors of the other side stream past, a tile at a time, through two stages of
 * shared memory: cp.async fills one while the warps read the other. Warps work in steps of STEP
 * rows, so a length is rounded up to that and not to a tile. Rows count from their sample's first. */
#ifndef MT_CUDA_FLASH_TILES_CUH
#define MT_CUDA_FLASH_TILES_CUH

#include "cuda/kernels/dropout.cuh"
#include "cuda/kernels/fragments.cuh"
#include "cuda/kernels/segments.cuh"

namespace flash
{

constexpr int STEP = 16;
constexpr int TILE = 64;
constexpr int THREADS = TILE / STEP * WARP;
constexpr int QUAD = 4; /* lanes that share a row of a result */
constexpr float LOG2_E = 1.44269504F;

struct Arguments {
    Segments queries, keys;
    unsigned heads;
    float factor;
    bool causal;
    Dropper drop;
    mt_bf16 *q, *kv, *y, *dy, *dq, *dkv;
    float *log_sums, *delta; /* for each query and head: the scores' log-sum-exp, and dy . y */
};

inline Arguments arguments_of(const mt_call *call, const mt_view &y, const mt_view &log_sums)
{
    const mt_view *in = call->in;
    Arguments k = {};
    k.queries = segments_of(in[MT_ATTENTION_QUERY_RANGES], in[MT_ATTENTION_Q]);
    k.keys = segments_of(in[MT_ATTENTION_KEY_RANGES], in[MT_ATTENTION_KV]);
    k.heads = static_cast<unsigned>(call->attributes.heads);
    k.factor = call->attributes.factor;
    k.causal = call->attributes.causal;
    k.drop = dropper_of(call->attributes, in[MT_ATTENTION_CONTROL], in[MT_ATTENTION_IDENTITY]);
    k.q = data_of<mt_bf16>(in[MT_ATTENTION_Q]);
    k.kv = data_of<mt_bf16>(in[MT_ATTENTION_KV]);
    k.y = data_of<mt_bf16>(y);
    k.log_sums = data_of<float>(log_sums);
    return k;
}

using Kernel = void (*)(Arguments);

/* A kernel's instances: for head sizes 16, 32 and 64, each without and with dropout. */
using Instances = Kernel[3][2];

inline void launch_over(mt_queue *queue, const Instances &instances, const mt_call *call, const Arguments &k,
                        const Segments &own)
{
    int64_t size = call->in[MT_ATTENTION_Q].cols / k.heads;
    launch_blocks(queue, instances[size / 32][k.drop.threshold > 0], own.tile_count(TILE) * k.heads, k,
                  THREADS);
}

/* ---- Positions in a 16 x 16 result ---- */

/* The block's row at which this warp's rows start. */
__device__ __forceinline__ int warp_row()
{
    return static_cast<int>(threadIdx.x / WARP * STEP);
}

/* A lane has two rows: `half` 0 for floats 0 and 1 of each 16 x 8 result, and 1 for floats 2 and 3. */
__device__ __forceinline__ int lane_row(int half)
{
    return static_cast<int>(threadIdx.x % WARP / QUAD) + 8 * half;
}

/* The column of this lane's float i in the n-th 16 x 8 result. */
__device__ __forceinline__ int lane_col(int n, int i)
{
    return 8 * n + static_cast<int>(threadIdx.x % QUAD) * 2 + i % 2;
}

/* ---- Rows of the tensors ---- */

/* `count` consecutive rows of a tensor, from row `first`. */
struct Run {
    int64_t first;
    int count;
};

struct Work {
    Run own, other; /* the block's rows, if any, and all the sample's rows on the other side */
    int place;      /* the position of the block's first row within its sample */
    unsigned head;
};

__device__ __forceinline__ Work my_work(const Arguments &k, const Segments &own, const Segments &other)
{
    Assignment tile = assign_tile(own, other, blockIdx.x / k.heads, TILE);
    return {{tile.first, static_cast<int>(mt_min(tile.own.end - tile.first, TILE))},
            {tile.other.begin, static_cast<int>(tile.other.end - tile.other.begin)},
            static_cast<int>(tile.first - tile.own.begin),
            blockIdx.x % k.heads};
}

/* One head's columns of a run of rows. */
struct Rows {
    mt_bf16 *data;
    int64_t stride;
    int count;
};

template <int SIZE>
__device__ __forceinline__ Rows query_rows(const Arguments &k, const Work &w, mt_bf16 *x, Run run)
{
    int64_t stride = int64_t{k.heads} * SIZE;
    return {x + run.first * stride + w.head * SIZE, stride, run.count};
}

enum Half { KEYS, VALUES };

template <int SIZE>
__device__ __forceinline__ Rows key_rows(const Arguments &k, const Work &w, mt_bf16 *x, Half half, Run run)
{
    int64_t stride = int64_t{k.heads} * 2 * SIZE;
    return {x + run.first * stride + (half * k.heads + w.head) * SIZE, stride, run.count};
}

/* ---- Shared memory ---- */

template <int SIZE> struct alignas(16) Tile {
    mt_bf16 at[TILE][SIZE + SKEW];
};

/* One buffer of the stream: a tile of keys and one of values, or of queries and of dy. */
template <int SIZE> struct Stage {
    Tile<SIZE> left, right;
};

/* Starts copying the tile at row `first`, which must exist. Rows past the end become zeros. */
template <int SIZE> __device__ __forceinline__ void fetch(Tile<SIZE> &tile, const Rows &rows, int first)
{
    constexpr unsigned VECTORS = SIZE / VECTOR;
    unsigned col = threadIdx.x % VECTORS * VECTOR;
#pragma unroll
    for (int top = 0; top < TILE; top += THREADS / VECTORS) {
        int row = top + static_cast<int>(threadIdx.x / VECTORS);
        bool exists = first + row < rows.count;
        copy_async(&tile.at[row][col], rows.data + (exists ? first + row : first) * rows.stride + col,
                   exists);
    }
}

/* The other side's rows on their way through two stages. Until the first call of `advance`, stage 1
 * is free to carry the block's own rows. Every thread of the block must make each call. */
template <int SIZE> struct Stream {
    Stage<SIZE> *stages;
    Rows left, right;

    __device__ void request(int first) const
    {
        if (first < left.count) {
            fetch(stages[first / TILE % 2].left, left, first);
            fetch(stages[first / TILE % 2].right, right, first);
        }
        copy_commit();
    }

    __device__ void await() const
    {
        copy_wait<0>();
        __syncthreads();
    }

    /* Wait for the tile at row `first`, request the next, and return the former. The barrier also ensures
     * that no warp still reads the stage that the request overwrites. */
    __device__ const Stage<SIZE> &advance(int first) const
    {
        await();
        request(first + TILE);
        return stages[first / TILE % 2];
    }
};

/* ---- A warp's STEP rows ---- */

template <int SIZE> struct Held {
    uint32_t at[SIZE / STEP][4];
};

template <int SIZE> __device__ __forceinline__ Held<SIZE> hold(const Tile<SIZE> &tile)
{
    Held<SIZE> own;
#pragma unroll
    for (int d = 0; d < SIZE / STEP; d++)
        load_a<false>(own.at[d], &tile.at[warp_row()][d * STEP], SIZE + SKEW);
    return own;
}

template <int COLS> struct Result {
    float at[COLS / 8][4];
};

/* The dot product of each held row with each of the tile's STEP rows from `first`. */
template <int SIZE>
__device__ __forceinline__ Result<STEP> dot_products(const Held<SIZE> &own, const Tile<SIZE> &tile, int first)
{
    Result<STEP> out = {};
#pragma unroll
    for (int d = 0; d < SIZE / STEP; d++) {
        uint32_t b[4];
        load_b<false>(b, &tile.at[first][d * STEP], SIZE + SKEW);
        mma(out.at[0], own.at[d], b[0], b[1]);
        mma(out.at[1], own.at[d], b[2], b[3]);
    }
    return out;
}

/* sums += the weights, rounded to bf16, times the tile's STEP rows from `first`. */
template <int SIZE>
__device__ __forceinline__ void accumulate(Result<SIZE> &sums, const Result<STEP> &weights,
                                           const Tile<SIZE> &tile, int first)
{
    uint32_t a[4];
    as_a(a, weights.at[0], weights.at[1]);
#pragma unroll
    for (int d = 0; d < SIZE / STEP; d++) {
        uint32_t b[4];
        load_b<true>(b, &tile.at[first][d * STEP], SIZE + SKEW);
        mma(sums.at[2 * d], a, b[0], b[1]);
        mma(sums.at[2 * d + 1], a, b[2], b[3]);
    }
}

/* Stores the sums, times a factor for each of the lane's rows. They pass through this warp's rows of a
 * tile that nobody still reads, so that they reach device memory in 16-byte stores. */
template <int SIZE>
__device__ __forceinline__ void store(const Rows &rows, Tile<SIZE> &tile, const Result<SIZE> &sums,
                                      const float (&factors)[2])
{
#pragma unroll
    for (int n = 0; n < SIZE / 8; n++)
#pragma unroll
        for (int half = 0; half < 2; half++)
            *reinterpret_cast<uint32_t *>(&tile.at[warp_row() + lane_row(half)][lane_col(n, 0)]) =
                bf16_pair(sums.at[n][2 * half] * factors[half], sums.at[n][2 * half + 1] * factors[half]);
    __syncwarp();
    constexpr unsigned VECTORS = SIZE / VECTOR;
    unsigned col = threadIdx.x % VECTORS * VECTOR;
#pragma unroll
    for (int top = 0; top < STEP; top += WARP / VECTORS) {
        int row = warp_row() + top + static_cast<int>(threadIdx.x % WARP / VECTORS);
        uint4 words = *reinterpret_cast<const uint4 *>(&tile.at[row][col]);
        if (row < rows.count)
            *reinterpret_cast<uint4 *>(rows.data + row * rows.stride + col) = words;
    }
}

/* ---- For the kernels that own queries ---- */

/* The keys that a block's queries see. */
__device__ __forceinline__ Run visible_keys(const Arguments &k, const Work &w)
{
    return {w.other.first, k.causal ? min(w.other.count, w.place + TILE) : w.other.count};
}

/* How many keys the block's query `row` sees. */
__device__ __forceinline__ int visible_key_count(const Arguments &k, const Work &w, int row)
{
    return k.causal ? min(w.other.count, w.place + row + 1) : w.other.count;
}

/* A lane's two queries. One that is past the block's end is replaced by the block's last. */
struct Queries {
    int64_t row[2]; /* in the tensors */
    int visible[2];
    uint32_t drop_key[2];
    /* how many keys all of the warp's queries see, and how many any of them sees */
    int seen_by_all, seen_by_any;

    /* Set the scores of keys that a query does not see to -infinity. */
    __device__ void hide(Result<STEP> &scores, int first_key) const
    {
#pragma unroll
        for (int n = 0; n < 2; n++)
#pragma unroll
            for (int i = 0; i < 4; i++)
                scores.at[n][i] = first_key + lane_col(n, i) < visible[i / 2] ? scores.at[n][i] : -INFINITY;
    }
};

template <bool DROPOUT> __device__ __forceinline__ Queries my_queries(const Arguments &k, const Work &w)
{
    Queries mine = {};
#pragma unroll
    for (int half = 0; half < 2; half++) {
        int row = min(warp_row() + lane_row(half), w.own.count - 1);
        mine.row[half] = w.own.first + row;
        mine.visible[half] = visible_key_count(k, w, row);
        if constexpr (DROPOUT)
            mine.drop_key[half] = mt_draw(k.drop.element_key(mine.row[half]), w.head);
    }
    bool has_rows = warp_row() < w.own.count;
    mine.seen_by_all = has_rows ? visible_key_count(k, w, warp_row()) : 0;
    mine.seen_by_any = has_rows ? visible_key_count(k, w, warp_row() + STEP - 1) : 0;
    return mine;
}

/* Whether dropout keeps a lane's float i in the n-th 16 x 8 result, whose rows are queries, in the step that
 * starts at `first_key`. Floats 0 and 1 share a word, and so do 2 and 3. */
template <bool DROPOUT>
__device__ __forceinline__ bool keeps(const Arguments &k, uint32_t drop_key, int first_key, int n, int i)
{
    uint32_t lane_seed = mt_drop_seed(drop_key, threadIdx.x % QUAD / 2);
    uint32_t seed = mt_drop_seed(lane_seed, static_cast<uint32_t>(first_key) / MT_DROP_GROUP + 2 * n);
    return !DROPOUT || k.drop.keeps_half(Dropper::word_of(seed, threadIdx.x % 2 != 0), i % 2 != 0);
}

} // namespace flash

#endif
