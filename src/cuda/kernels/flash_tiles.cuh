/* flash_tiles.cuh - what flash attention's kernels share: their arguments, and how rows move and multiply.
 *
 * A warp moves and multiplies slabs: STEP rows of one sample and one head. A tile has a slab for each warp of
 * a block. So a length is rounded up to STEP, and not to a tile. Rows count from their sample's first.
 *
 * A slab holds its rows in the order of row_in_slot. That gives a lane four adjacent columns of each 16 x 16
 * result, which are one group of base/dropout.h. */
#ifndef MT_CUDA_FLASH_TILES_CUH
#define MT_CUDA_FLASH_TILES_CUH

#include "cuda/kernels/dropout.cuh"
#include "cuda/kernels/fragments.cuh"
#include "cuda/kernels/segments.cuh"

namespace flash
{

constexpr int STEP = 16;
constexpr int WARPS = 4;
constexpr int TILE = WARPS * STEP;
constexpr int THREADS = WARPS * WARP;
constexpr int QUAD = 4; /* lanes that share a row of a result */
constexpr float LOG2_E = 1.44269504F;

/* The arguments that the forward kernel and the backward one have in common. */
struct Attention {
    Segments queries, keys;
    unsigned heads;
    unsigned width; /* the columns of q */
    float to_log2;  /* `factor` log2(e), which makes a score an exponent of 2 */
    bool causal;
    Dropper drop;
    mt_bf16 *q, *kv, *y;
    float *log_sums; /* the scores' log-sum-exp, for each query and head */
    uint16_t *masks; /* see flash_masks.cuh; NULL if they are not stored */
};

inline Attention attention_of(const mt_call *call, const mt_view &y, const mt_view &log_sums,
                              const mt_view &masks)
{
    const mt_view *in = call->in;
    return {segments_of(in[MT_ATTENTION_QUERY_RANGES], in[MT_ATTENTION_Q]),
            segments_of(in[MT_ATTENTION_KEY_RANGES], in[MT_ATTENTION_KV]),
            static_cast<unsigned>(call->attributes.heads),
            static_cast<unsigned>(in[MT_ATTENTION_Q].cols),
            call->attributes.factor * LOG2_E,
            call->attributes.causal,
            dropper_of(call->attributes, in[MT_ATTENTION_CONTROL], in[MT_ATTENTION_IDENTITY]),
            data_of<mt_bf16>(in[MT_ATTENTION_Q]),
            data_of<mt_bf16>(in[MT_ATTENTION_KV]),
            data_of<mt_bf16>(y),
            data_of<float>(log_sums),
            mt_values(&masks) > 0 ? data_of<uint16_t>(masks) : nullptr};
}

/* ---- Positions in a 16 x 16 result ---- */

/* Which of a tile's slabs is this warp's. A short tile has only its first slabs, so blocks number their warps
 * from different starts, lest one of an SM's four schedulers get all those. The shuffle tells the compiler
 * that the lanes agree, so that branches on the result need no convergence barriers. */
__device__ __forceinline__ int warp_index()
{
    unsigned start = __umulhi(blockIdx.x * MT_GOLDEN, WARPS);
    return __shfl_sync(WHOLE_WARP, static_cast<int>((threadIdx.x / WARP + start) % WARPS), 0);
}

/* Slots 0 to 15 of a slab hold its rows 0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15. This only moves
 * bits, so the row of a sum of slots with no bit in common is the sum of their rows. */
__device__ __forceinline__ int row_in_slot(unsigned slot)
{
    return static_cast<int>((slot & 1) | (slot & 6) << 1 | slot >> 3 << 1);
}

/* A lane has two rows: `half` 0 for floats 0 and 1 of each 16 x 8 result, and 1 for floats 2 and 3. */
__device__ __forceinline__ int lane_row(int half)
{
    return row_in_slot(threadIdx.x % WARP / QUAD) + 2 * half;
}

/* The first of a lane's four columns, where those stand for the rows of a slab. */
__device__ __forceinline__ int lane_cols()
{
    return static_cast<int>(threadIdx.x % QUAD) * 4;
}

/* Which of those four is float i of the n-th 16 x 8 result. */
__device__ __forceinline__ int col_in_lane(int n, int i)
{
    return 2 * n + i % 2;
}

/* ---- Rows of the tensors ---- */

/* `count` consecutive rows of a tensor, from row `first`. A plan has fewer than 2^31 rows. */
struct Run {
    int first, count;
};

__device__ __forceinline__ Run run_of(Span span)
{
    return {static_cast<int>(span.begin), static_cast<int>(span.end - span.begin)};
}

/* One head of one sample. */
struct Head {
    Run queries, keys;
    unsigned index;
};

/* How many keys a query sees. */
__device__ __forceinline__ int visible_keys(const Attention &k, const Head &head, int query)
{
    return k.causal ? min(head.keys.count, query + 1) : head.keys.count;
}

/* Item `col` of row `row`, in a tensor with rows of `cols` items. This form is one multiply-add of 32-bit
 * factors with a 64-bit sum. A row is shorter than 4 GiB, since a weight has as many columns. */
template <class Item>
__device__ __forceinline__ Item *item_at(Item *data, int row, unsigned col, unsigned cols)
{
    constexpr unsigned BYTES = sizeof(Item);
    uint64_t offset = uint64_t{static_cast<unsigned>(row)} * unsigned{cols * BYTES} + unsigned{col * BYTES};
    return reinterpret_cast<Item *>(reinterpret_cast<char *>(data) + offset);
}

/* A head's columns of a sample's rows. */
struct Rows {
    mt_bf16 *data;
    unsigned first_col, cols;
    Run run;
};

template <int SIZE>
__device__ __forceinline__ Rows query_rows(const Attention &k, const Head &head, mt_bf16 *x)
{
    return {x, head.index * SIZE, k.width, head.queries};
}

enum Half { KEYS, VALUES };

template <int SIZE>
__device__ __forceinline__ Rows key_rows(const Attention &k, const Head &head, mt_bf16 *x, Half half)
{
    return {half == VALUES ? x + k.width : x, head.index * SIZE, 2 * k.width, head.keys};
}

/* ---- Shared memory ---- */

template <int SIZE> struct alignas(16) Slab {
    static constexpr int STRIDE = SIZE + SKEW;
    static constexpr unsigned VECTORS = SIZE / VECTOR; /* in a row */
    static constexpr unsigned SLOTS_AT_ONCE = WARP / VECTORS;

    mt_bf16 at[STEP][STRIDE];

    /* Where this lane's Vector is when a warp copies SLOTS_AT_ONCE slots. Eight adjacent lanes take slots
     * that lie VECTORS apart, which puts them in different banks. */
    static __device__ unsigned lane_slot()
    {
        unsigned eighth = threadIdx.x % WARP / 8;
        return threadIdx.x % 8 / VECTORS * VECTORS + eighth % VECTORS + eighth / VECTORS * 8;
    }

    static __device__ unsigned lane_col()
    {
        return threadIdx.x % VECTORS * VECTOR;
    }

    /* That Vector in a tensor's row `row`. */
    static __device__ mt_bf16 *lane_vector(const Rows &rows, int row)
    {
        return item_at(rows.data, row, rows.first_col + lane_col(), rows.cols);
    }
};

/* The warp starts copying the slab at row `first`. Rows past the end repeat the last, which must exist. */
template <int SIZE> __device__ __forceinline__ void fetch(Slab<SIZE> &slab, const Rows &rows, int first)
{
    using S = Slab<SIZE>;
#pragma unroll
    for (unsigned top = 0; top < STEP; top += S::SLOTS_AT_ONCE) {
        int row = min(rows.run.first + first + row_in_slot(S::lane_slot()) + row_in_slot(top),
                      rows.run.first + rows.run.count - 1);
        copy_async(&slab.at[top + S::lane_slot()][S::lane_col()], S::lane_vector(rows, row), true);
    }
}

/* Wait until the slabs that this warp has fetched can be read by the same warp. */
__device__ __forceinline__ void await_own_slabs()
{
    copy_commit();
    copy_wait<0>();
    __syncwarp();
}

/* ---- Registers ---- */

/* A slab as mma's A operands. */
template <int SIZE> struct Held {
    uint32_t at[SIZE / STEP][4];
};

template <int SIZE> __device__ __forceinline__ Held<SIZE> hold(const Slab<SIZE> &slab)
{
    Held<SIZE> own;
#pragma unroll
    for (int d = 0; d < SIZE / STEP; d++)
        load_a<false>(own.at[d], &slab.at[0][d * STEP], Slab<SIZE>::STRIDE);
    return own;
}

template <int COLS> struct Result {
    float at[COLS / 8][4];
};

/* Set a lane's scores to -infinity where is_hidden(half, col_in_lane) holds. */
template <class Test> __device__ __forceinline__ void hide(Result<STEP> &scores, Test is_hidden)
{
#pragma unroll
    for (int n = 0; n < 2; n++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            scores.at[n][i] = is_hidden(i / 2, col_in_lane(n, i)) ? -INFINITY : scores.at[n][i];
}

/* A 16 x 16 result, rounded to bf16 as mma's A operand: word `half` + 2n is from the n-th 16 x 8 result. */
struct Weights {
    uint32_t at[4];
};

/* For each of COUNT held slabs, the dot product of each of its rows with each row of `slab`. */
template <int COUNT, int SIZE>
__device__ __forceinline__ void dot_products(Result<STEP> *out, const Held<SIZE> *own, const Slab<SIZE> &slab)
{
#pragma unroll
    for (int m = 0; m < COUNT; m++)
        out[m] = {};
#pragma unroll
    for (int d = 0; d < SIZE / STEP; d++) {
        uint32_t b[4];
        load_b<false>(b, &slab.at[0][d * STEP], Slab<SIZE>::STRIDE);
#pragma unroll
        for (int m = 0; m < COUNT; m++) {
            mma(out[m].at[0], own[m].at[d], b[0], b[1]);
            mma(out[m].at[1], own[m].at[d], b[2], b[3]);
        }
    }
}

/* For each of COUNT sums: sums += weights times `slab`. */
template <int COUNT, int SIZE>
__device__ __forceinline__ void accumulate(Result<SIZE> *sums, const Weights *weights, const Slab<SIZE> &slab)
{
#pragma unroll
    for (int d = 0; d < SIZE / STEP; d++) {
        uint32_t b[4];
        load_b<true>(b, &slab.at[0][d * STEP], Slab<SIZE>::STRIDE);
#pragma unroll
        for (int m = 0; m < COUNT; m++) {
            mma(sums[m].at[2 * d], weights[m].at, b[0], b[1]);
            mma(sums[m].at[2 * d + 1], weights[m].at, b[2], b[3]);
        }
    }
}

/* Stores the sums from row `first` on, times a factor for each of the lane's rows. They pass through a slab
 * that no other warp uses, so that they reach device memory in 16-byte stores, and remain there. */
template <int SIZE>
__device__ __forceinline__ void store(const Rows &rows, int first, Slab<SIZE> &slab, const Result<SIZE> &sums,
                                      const float (&factors)[2])
{
    using S = Slab<SIZE>;
    __syncwarp();
#pragma unroll
    for (int n = 0; n < SIZE / 8; n++)
#pragma unroll
        for (int half = 0; half < 2; half++)
            *reinterpret_cast<uint32_t *>(
                &slab.at[threadIdx.x % WARP / QUAD + 8 * half][8 * n + threadIdx.x % QUAD * 2]) =
                bf16_pair(sums.at[n][2 * half] * factors[half], sums.at[n][2 * half + 1] * factors[half]);
    __syncwarp();
#pragma unroll
    for (unsigned top = 0; top < STEP; top += S::SLOTS_AT_ONCE) {
        int row = first + row_in_slot(S::lane_slot()) + row_in_slot(top);
        uint4 words = *reinterpret_cast<const uint4 *>(&slab.at[top + S::lane_slot()][S::lane_col()]);
        if (row < rows.run.count)
            *reinterpret_cast<uint4 *>(S::lane_vector(rows, rows.run.first + row)) = words;
    }
}

} // namespace flash

#endif
