/* flash_pass.cuh - one pass of flash attention's gradient: some of a head's keys, against its queries.
 *
 * The probabilities p are rebuilt from the log-sum-exp. With m the dropout factor, a score's gradient is
 * factor p (m dy . value - dy . y). Factors that all terms of a sum share are applied as it is stored.
 *
 * Each warp holds its slabs of keys and values, and their gradients, in registers, while the queries go past
 * a tile at a time. For each tile:
 *
 *   1. Each warp computes its keys' scores, with a row for each key and a column for each query. It adds to
 *      dk and dv, and leaves the scores' gradients in shared memory.
 *   2. Each warp multiplies those of one slab of queries by all the keys of the pass, which gives dq. Between
 *      passes that sum waits in fp32 scratch. */
#ifndef MT_CUDA_FLASH_PASS_CUH
#define MT_CUDA_FLASH_PASS_CUH

#include "cuda/kernels/flash_masks.cuh"
#include "cuda/sizes.h"

namespace flash
{

struct Gradient : Attention {
    mt_bf16 *dy, *dq, *dkv;
    float *running_dq;
    float *dq_parts, *dkv_parts; /* in the first part; NULL if that bias is absent */
    int64_t part_stride;
    /* 1 over dropout's scale, and `factor` times that scale. As arguments they take no registers. */
    float keep_chance, scaled_factor;
    unsigned shares; /* of each sample. Part p is share p % shares of sample p / shares */
};

/* What one block does. */
struct Work {
    /* Its rows end where the block's share does. There are none if the part belongs to no sample. */
    Head head;
    int first_query, first_key;
    unsigned number; /* the part, or if there are shares twice that, plus 1 for the block that makes dq */

    __device__ unsigned part(const Gradient &k) const
    {
        return k.shares > 1 ? number / 2 : number;
    }

    __device__ bool makes_dq(const Gradient &k) const
    {
        return k.shares == 1 || number % 2 != 0;
    }

    __device__ bool makes_dkv(const Gradient &k) const
    {
        return k.shares == 1 || number % 2 == 0;
    }
};

/* The tiles of keys in a pass. Warp w has slab w of each. */
template <int SIZE> constexpr int PASS_TILES = MT_FLASH_PASS_KEYS(SIZE) / TILE;

/* A slab of queries, and what the gradient needs of each. The arrays are in the order of the rows. */
template <int SIZE> struct alignas(16) QuerySlab {
    Slab<SIZE> q, dy, y;
    float log2_sums[STEP]; /* infinite past the sample's end, which makes the probabilities 0 */
    float deltas[STEP];    /* dy . y, over dropout's scale */
    uint16_t masks[PASS_TILES<SIZE>][QUAD][STEP];
};

/* What belongs to one warp in step 2, and between passes. */
template <int SIZE> union alignas(16) Exchange {
    /* The scores' gradients for that warp's queries: for each slab of keys, four 8 x 8 matrices [key][query],
     * in the order of mma's A operand. */
    uint32_t grads[PASS_TILES<SIZE> * WARPS][4][WARP];
    Slab<SIZE> spare[PASS_TILES<SIZE>]; /* for values on their way in, and gradients on their way out */
};

enum Summed { DQ, DK, DV, SUMMED };

template <int SIZE> struct Shared {
    Slab<SIZE> keys[PASS_TILES<SIZE> * WARPS];
    QuerySlab<SIZE> queries[WARPS];
    Exchange<SIZE> exchanges[WARPS];
    float column_sums[WARPS][SUMMED * SIZE]; /* of the rows that each warp has stored */
};

/* sums += the rows of a slab. A product with ones adds them up, with the sums down every column. */
template <int SIZE> __device__ __forceinline__ void add_rows(float *sums, const Slab<SIZE> &slab)
{
    constexpr uint32_t ONES = 0x3f803f80U;
    unsigned t = threadIdx.x % QUAD;
#pragma unroll
    for (int d = 0; d < SIZE / STEP; d++) {
        uint32_t a[4];
        float totals[4] = {};
        load_a<true>(a, &slab.at[0][d * STEP], Slab<SIZE>::STRIDE);
        mma(totals, a, ONES, ONES);
        if (t < 2)
            sums[d * STEP + 8 * t + threadIdx.x % WARP / QUAD] += t == 0 ? totals[0] : totals[2];
    }
}

/* What a lane loads for query `lane % STEP`, and for the pass's tile `lane / STEP`. It is loaded a tile ahead
 * and used only when that tile is due, which hides the latency. */
struct Pending {
    float log_sum;
    uint2 masks;
};

/* One warp's work on the pass that starts at `first_key`. */
template <int SIZE, bool DROPOUT> struct Pass {
    static constexpr int TILES = PASS_TILES<SIZE>;

    const Gradient &k;
    const Work &w;
    Shared<SIZE> &shared;
    int warp, first_key;
    Held<SIZE> keys[TILES], values[TILES];
    Result<SIZE> dk[TILES], dv[TILES];

    /* Where the warp's slab of keys in tile m starts. */
    __device__ __forceinline__ int key_at(int m) const
    {
        return first_key + m * TILE + warp * STEP;
    }

    __device__ __forceinline__ void request_keys() const
    {
#pragma unroll
        for (int m = 0; m < TILES && key_at(m) < w.head.keys.count; m++) {
            fetch(shared.keys[m * WARPS + warp], key_rows<SIZE>(k, w.head, k.kv, KEYS), key_at(m));
            fetch(shared.exchanges[warp].spare[m], key_rows<SIZE>(k, w.head, k.kv, VALUES), key_at(m));
        }
    }

    __device__ __forceinline__ void hold_keys()
    {
#pragma unroll
        for (int m = 0; m < TILES && key_at(m) < w.head.keys.count; m++) {
            keys[m] = hold(shared.keys[m * WARPS + warp]);
            values[m] = hold(shared.exchanges[warp].spare[m]);
        }
    }

    /* Start loading the warp's slab of the tile of queries at `first_query`. */
    __device__ __forceinline__ Pending request_queries(int first_query) const
    {
        Pending pending = {INFINITY, {}};
        int first = first_query + warp * STEP;
        if (first >= w.head.queries.count)
            return pending;
        QuerySlab<SIZE> &slab = shared.queries[warp];
        fetch(slab.q, query_rows<SIZE>(k, w.head, k.q), first);
        fetch(slab.dy, query_rows<SIZE>(k, w.head, k.dy), first);
        fetch(slab.y, query_rows<SIZE>(k, w.head, k.y), first);
        int query = first + static_cast<int>(threadIdx.x % STEP);
        bool exists = query < w.head.queries.count;
        if (exists)
            pending.log_sum = *item_at(k.log_sums, w.head.queries.first + query, w.head.index, k.heads);
        if constexpr (DROPOUT) {
            int key = first_key + static_cast<int>(threadIdx.x / STEP % TILES) * TILE;
            if (!k.masks)
                pending.masks = hash_masks(k, w.head, min(query, w.head.queries.count - 1), key);
            else if (exists && key < visible_keys(k, w.head, query))
                pending.masks = *reinterpret_cast<const uint2 *>(k.masks + masks_at(k, w.head, query, key));
        }
        return pending;
    }

    /* Complete the warp's QuerySlab, whose copies have landed. The deltas are the diagonal of dy y'. */
    __device__ __forceinline__ void complete_queries(const Pending &pending) const
    {
        QuerySlab<SIZE> &slab = shared.queries[warp];
        Held<SIZE> dy = hold(slab.dy);
        Result<STEP> dots;
        dot_products<1>(&dots, &dy, slab.y);
        unsigned lane = threadIdx.x % WARP;
        unsigned slot = lane / QUAD;
#pragma unroll
        for (int half = 0; half < 2; half++)
            if (lane % QUAD == slot / 2)
                slab.deltas[lane_row(half)] =
                    (slot % 2 ? dots.at[half][2 * half + 1] : dots.at[half][2 * half]) * k.keep_chance;
        if (lane < STEP)
            slab.log2_sums[lane] = pending.log_sum * LOG2_E;
#pragma unroll
        for (int t = 0; DROPOUT && t < QUAD; t++)
            if (lane < TILES * STEP)
                slab.masks[lane / STEP][t][lane % STEP] =
                    static_cast<uint16_t>((t < 2 ? pending.masks.x : pending.masks.y) >> (t % 2 * 16));
    }

    /* Set a score to -infinity if its key, in tile m, is past the end or is hidden from its query. */
    __device__ __forceinline__ void hide_keys(Result<STEP> &scores, int m, int first_query) const
    {
        hide(scores, [&](int row_half, int col) {
            int key = key_at(m) + lane_row(row_half);
            int earlier_queries = k.causal ? key - first_query - lane_cols() : 0;
            return col < (key < w.head.keys.count ? earlier_queries : STEP);
        });
    }

    /* On entry, `scores` is key . q and `grads` is value . dy, for the keys in tile m. On return they are the
     * probabilities, or 0 for those dropped, and the scores' gradients. */
    __device__ __forceinline__ void softmax_grad(Result<STEP> &scores, Result<STEP> &grads,
                                                 const QuerySlab<SIZE> &slab, int m) const
    {
        float4 sums = *reinterpret_cast<const float4 *>(&slab.log2_sums[lane_cols()]);
        float4 dots = *reinterpret_cast<const float4 *>(&slab.deltas[lane_cols()]);
        const float log2_sums[4] = {sums.x, sums.y, sums.z, sums.w};
        const float deltas[4] = {dots.x, dots.y, dots.z, dots.w};
        /* A key in slot 8n + 2t + h of this warp's slab has bit 8h + 2 warp + n of mask t. */
        unsigned slot = threadIdx.x % WARP / QUAD;
        uint2 masks =
            DROPOUT ? *reinterpret_cast<const uint2 *>(&slab.masks[m][slot / 2][lane_cols()]) : uint2{};
        uint32_t first_bit = 1U << (slot % 2 * 8 + 2 * warp);
#pragma unroll
        for (int n = 0; n < 2; n++)
#pragma unroll
            for (int i = 0; i < 4; i++) {
                int col = col_in_lane(n, i);
                float p = fast_exp2(fmaf(scores.at[n][i], k.to_log2, -log2_sums[col]));
                bool kept = !DROPOUT || ((n ? masks.y : masks.x) & first_bit << (i % 2 * 16 + i / 2)) != 0;
                scores.at[n][i] = kept ? p : 0;
                grads.at[n][i] = DROPOUT ? fmaf(scores.at[n][i], grads.at[n][i], -p * deltas[col])
                                         : p * (grads.at[n][i] - deltas[col]);
            }
    }

    /* Step 1 for slab s of the queries, which starts at `first_query`, and the warp's first COUNT slabs of
     * keys. Only the last of those can be at an edge. */
    template <int COUNT, bool AT_EDGE> __device__ __forceinline__ void add_to_dkv(int s, int first_query)
    {
        const QuerySlab<SIZE> &slab = shared.queries[s];
        Result<STEP> scores[COUNT];
        Result<STEP> grads[COUNT];
        dot_products<COUNT>(scores, keys, slab.q);
        if (AT_EDGE && key_at(COUNT - 1) + STEP > visible_keys(k, w.head, first_query))
            hide_keys(scores[COUNT - 1], COUNT - 1, first_query);
        dot_products<COUNT>(grads, values, slab.dy);
        Weights probabilities[COUNT];
        Weights score_grads[COUNT];
#pragma unroll
        for (int m = 0; m < COUNT; m++) {
            softmax_grad(scores[m], grads[m], slab, m);
            as_a(probabilities[m].at, scores[m].at[0], scores[m].at[1]);
            as_a(score_grads[m].at, grads[m].at[0], grads[m].at[1]);
#pragma unroll
            for (int word = 0; word < 4; word++)
                shared.exchanges[s].grads[m * WARPS + warp][word % 2 * 2 + word / 2][threadIdx.x % WARP] =
                    score_grads[m].at[word];
        }
        accumulate<COUNT>(dv, probabilities, slab.dy);
        accumulate<COUNT>(dk, score_grads, slab.q);
    }

    __device__ __forceinline__ void add_tile_to_dkv(int first_query)
    {
        int end = min(first_query + TILE, w.head.queries.count);
        if (key_at(TILES - 1) + STEP <= visible_keys(k, w.head, first_query)) {
#pragma unroll 1
            for (int s = 0; first_query + s * STEP < end; s++)
                add_to_dkv<TILES, false>(s, first_query + s * STEP);
            return;
        }
#pragma unroll 1
        for (int s = 0, first = first_query; first < end; s++, first += STEP) {
            int visible = visible_keys(k, w.head, first + STEP - 1);
            if (key_at(TILES - 1) < visible)
                /* NOLINTNEXTLINE(bugprone-branch-clone): the branches are alike if TILES is 1 */
                add_to_dkv<TILES, true>(s, first);
            else if (key_at(0) < visible)
                add_to_dkv<1, true>(s, first);
        }
    }

    /* Store a slab of gradients, and add its rows to the warp's column sums. Rows past the end are zeros. */
    __device__ __forceinline__ void store_gradient(const Rows &rows, int first, const Result<SIZE> &sums,
                                                   Summed which) const
    {
        float factor = which == DV ? k.drop.scale : k.scaled_factor;
        Slab<SIZE> &spare = shared.exchanges[warp].spare[0];
        const float factors[2] = {factor, factor};
        store(rows, first, spare, sums, factors);
        if (which == DQ ? k.dq_parts : k.dkv_parts)
            add_rows(&shared.column_sums[warp][which * SIZE], spare);
    }

    /* This lane's running dq for one of its rows is a float4 for each STEP columns. Only the same lane reads
     * them again, so within those columns the order is free. */
    struct RunningDq {
        float4 at[2][SIZE / STEP];
    };

    template <bool STORES> __device__ __forceinline__ void move_running_dq(RunningDq &sums, int first) const
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int query = first + lane_row(half);
            auto *row = reinterpret_cast<float4 *>(item_at(k.running_dq, w.head.queries.first + query,
                                                           w.head.index * SIZE + lane_cols(), k.width));
#pragma unroll
            for (int d = 0; d < SIZE / STEP; d++)
                if (query < w.head.queries.count) {
                    float4 &place = row[ptrdiff_t{d} * QUAD];
                    if constexpr (STORES)
                        place = sums.at[half][d];
                    else
                        sums.at[half][d] = place;
                }
        }
    }

    /* Make both `sums` and `dq` the sum of the two. */
    static __device__ __forceinline__ void add_up(RunningDq &sums, Result<SIZE> &dq)
    {
#pragma unroll
        for (int half = 0; half < 2; half++)
#pragma unroll
            for (int d = 0; d < SIZE / STEP; d++) {
                float4 &sum = sums.at[half][d];
                float *left = &dq.at[2 * d][2 * half];
                float *right = &dq.at[2 * d + 1][2 * half];
                sum = {left[0] += sum.x, left[1] += sum.y, right[0] += sum.z, right[1] += sum.w};
            }
    }

    /* Step 2 for the warp's slab of queries, which starts at `first`. */
    __device__ __forceinline__ void add_to_dq(int first) const
    {
        RunningDq running = {};
        if (first_key > 0)
            move_running_dq<false>(running, first);
        Result<SIZE> dq = {};
        int visible = visible_keys(k, w.head, first + STEP - 1) - first_key;
        auto add_slab = [&](int s) {
            Weights grads;
            ldmatrix<true>(grads.at,
                           &shared.exchanges[warp].grads[s][threadIdx.x % WARP / 8][threadIdx.x % 8 * 4]);
            accumulate<1>(&dq, &grads, shared.keys[s]);
        };
        if (visible >= TILES * TILE) {
#pragma unroll
            for (int s = 0; s < TILES * WARPS; s++)
                add_slab(s);
        } else {
#pragma unroll 1
            for (int s = 0; s * STEP < visible; s++)
                add_slab(s);
        }
        add_up(running, dq);
        if (visible <= TILES * TILE)
            store_gradient(query_rows<SIZE>(k, w.head, k.dq), first, dq, DQ);
        else
            move_running_dq<true>(running, first);
    }

    __device__ __forceinline__ void store_dkv() const
    {
#pragma unroll
        for (int m = 0; m < TILES && key_at(m) < w.head.keys.count; m++) {
            store_gradient(key_rows<SIZE>(k, w.head, k.dkv, KEYS), key_at(m), dk[m], DK);
            store_gradient(key_rows<SIZE>(k, w.head, k.dkv, VALUES), key_at(m), dv[m], DV);
        }
    }

    __device__ __forceinline__ void run()
    {
        int first = k.causal ? max(w.first_query, first_key) : w.first_query;
        request_keys();
        Pending pending = request_queries(first);
        await_own_slabs();
        hold_keys();
        for (; first < w.head.queries.count; first += TILE) {
            bool has_queries = first + warp * STEP < w.head.queries.count;
            if (has_queries)
                complete_queries(pending);
            __syncthreads();
            add_tile_to_dkv(first);
            __syncthreads();
            pending = request_queries(first + TILE);
            if (has_queries && w.makes_dq(k))
                add_to_dq(first + warp * STEP);
            await_own_slabs();
        }
        if (w.makes_dkv(k))
            store_dkv();
    }
};

} // namespace flash

#endif
