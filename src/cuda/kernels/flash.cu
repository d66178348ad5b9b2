/* flash.cu - attention on tensor cores, in bf16, with no score matrix in memory.
 *
 * A block owns a tile of queries of one sample and head, and each warp holds its slab of them in registers.
 * Keys and values stream past through two stages of shared memory: cp.async fills one while the warps read
 * the other.
 *
 * For each query a warp sums the exponentials and the weighted values, both relative to a base. Dividing by
 * the first sum, and dropout's scale, wait for the end. The base need not be the largest score, since bf16
 * and fp32 are as precise at 2^80 as at 1. So it is the score of key 0, and nothing is ever rescaled. If a
 * score lies so far above that one that a sum nears overflow, the warp starts again from the true maxima. */
#include "cuda/kernels/flash_masks.cuh"

namespace
{

using namespace flash;

constexpr float LN_2 = 0.693147181F;
/* The largest sum of exponentials that is trusted: about e^55. It leaves 2^47 of room for the values. */
constexpr float MOST_TOTAL = 0x1p80F;

template <int SIZE> struct Stage {
    Slab<SIZE> keys[WARPS], values[WARPS];
};

/* The softmax of one warp's slab of queries. The arrays are for the lane's two rows. */
template <int SIZE, bool DROPOUT> struct Softmax {
    const Attention &k;
    const Head &head;
    int first_query;
    /* How many keys all of the queries see, and how many any of them sees; 0 if there are no queries. */
    int seen_by_all, seen_by_any;
    Held<SIZE> q;
    uint32_t seeds[2]; /* of this lane's first group of keys */
    float bases[2];    /* scores, times `to_log2` */
    float totals[2];   /* the sums of exponentials, over this lane's keys only */
    Result<SIZE> y;

    __device__ __forceinline__ int query(int half) const
    {
        return first_query + lane_row(half);
    }

    __device__ __forceinline__ void find_keys_and_seeds()
    {
        if (first_query >= head.queries.count)
            return;
        seen_by_all = visible_keys(k, head, first_query);
        seen_by_any = visible_keys(k, head, first_query + STEP - 1);
        if constexpr (DROPOUT) {
            /* Even lanes hash for the first row, and odd lanes for the second. */
            int mine = min(query(static_cast<int>(threadIdx.x % 2)), head.queries.count - 1);
            uint32_t seed = query_seed(k, head, mine);
#pragma unroll
            for (int half = 0; half < 2; half++)
                seeds[half] = mt_drop_seed(__shfl_sync(WHOLE_WARP, seed, half, QUAD), threadIdx.x % QUAD);
        }
    }

    /* The scores of the slab at `first_key`. If AT_EDGE, those that a query does not see are -infinity. */
    template <bool AT_EDGE>
    __device__ __forceinline__ Result<STEP> scores_of(const Slab<SIZE> &keys, int first_key) const
    {
        Result<STEP> scores;
        dot_products<1>(&scores, &q, keys);
        if (AT_EDGE && first_key + STEP > seen_by_all)
            hide(scores, [&](int row_half, int col) {
                return col >= visible_keys(k, head, query(row_half)) - first_key - lane_cols();
            });
        return scores;
    }

    /* Every query sees key 0, which is in the first lane of each quad. */
    __device__ __forceinline__ void base_on_first_key(const Slab<SIZE> &keys)
    {
        Result<STEP> scores = scores_of<false>(keys, 0);
        bases[0] = __shfl_sync(WHOLE_WARP, scores.at[0][0], 0, QUAD) * k.to_log2;
        bases[1] = __shfl_sync(WHOLE_WARP, scores.at[0][2], 0, QUAD) * k.to_log2;
    }

    __device__ __forceinline__ MaskMaker mask_maker(int half, int first_key) const
    {
        return {mt_drop_seed(seeds[half], static_cast<uint32_t>(first_key) / MT_DROP_GROUP), 0};
    }

    /* Add step s of the makers' tile to the sums. */
    __device__ __forceinline__ void add_step(const Result<STEP> &scores, const Slab<SIZE> &values,
                                             MaskMaker (&makers)[2], int s)
    {
        Weights weights;
#pragma unroll
        for (int word = 0; word < 4; word++) {
            int half = word % 2;
            const float(&four)[4] = scores.at[word / 2];
            float left = fast_exp2(fmaf(four[half ? 2 : 0], k.to_log2, -bases[half]));
            float right = fast_exp2(fmaf(four[half ? 3 : 1], k.to_log2, -bases[half]));
            totals[half] += left + right;
            weights.at[word] = bf16_pair(left, right);
            if constexpr (DROPOUT)
                weights.at[word] &= makers[half].decide(k.drop, s, word / 2);
        }
        accumulate<1>(&y, &weights, values);
    }

    __device__ __forceinline__ void add_tile(const Stage<SIZE> &stage, int first_key)
    {
        MaskMaker makers[2] = {mask_maker(0, first_key), mask_maker(1, first_key)};
        if (first_key + TILE <= seen_by_all) {
            /* Unrolled further, the loop spills. */
#pragma unroll 2
            for (int s = 0; s < WARPS; s++)
                add_step(scores_of<false>(stage.keys[s], 0), stage.values[s], makers, s);
        } else {
#pragma unroll 1
            for (int s = 0; s < WARPS && first_key + s * STEP < seen_by_any; s++)
                add_step(scores_of<true>(stage.keys[s], first_key + s * STEP), stage.values[s], makers, s);
        }
        if (DROPOUT && k.masks) {
            uint16_t *masks = k.masks + masks_at(k, head, query(0), first_key) + threadIdx.x % QUAD;
#pragma unroll
            for (int half = 0; half < 2; half++)
                if (query(half) < head.queries.count)
                    masks[ptrdiff_t{query(half) - query(0)} * QUAD] = makers[half].mask();
        }
    }

    __device__ __forceinline__ bool nears_overflow() const
    {
        return !__all_sync(WHOLE_WARP, totals[0] + totals[1] <= MOST_TOTAL);
    }

    /* Start again, with the largest scores as bases. The warp does it alone, through two slabs of its own. */
    __device__ __forceinline__ void repeat_from_maxima(Slab<SIZE> &keys, Slab<SIZE> &values)
    {
        auto load_scores = [&](int first_key) {
            __syncwarp();
            fetch(keys, key_rows<SIZE>(k, head, k.kv, KEYS), first_key);
            fetch(values, key_rows<SIZE>(k, head, k.kv, VALUES), first_key);
            await_own_slabs();
            return scores_of<true>(keys, first_key);
        };
        float largest[2] = {-INFINITY, -INFINITY};
#pragma unroll 1
        for (int first = 0; first < seen_by_any; first += STEP) {
            Result<STEP> scores = load_scores(first);
#pragma unroll
            for (int i = 0; i < 4; i++)
                largest[i / 2] = fmaxf(largest[i / 2], fmaxf(scores.at[0][i], scores.at[1][i]));
        }
#pragma unroll
        for (int half = 0; half < 2; half++) {
            bases[half] = group_max(largest[half], QUAD) * k.to_log2;
            totals[half] = 0;
        }
        y = {};
#pragma unroll 1
        for (int first = 0; first < seen_by_any; first += STEP) {
            MaskMaker makers[2] = {mask_maker(0, first), mask_maker(1, first)};
            add_step(load_scores(first), values, makers, 0);
        }
    }

    /* Divide by the totals, and store y and the log-sum-exp. Queries with no keys get zeros. */
    __device__ __forceinline__ void finish(Slab<SIZE> &spare) const
    {
        float sums[2];
        float factors[2];
#pragma unroll
        for (int half = 0; half < 2; half++) {
            sums[half] = group_sum(totals[half], QUAD) + (seen_by_any > 0 ? 0.0F : 1.0F);
            factors[half] = __fdividef(k.drop.scale, sums[half]);
        }
        /* The first two lanes of a quad take one of its rows each. */
        auto half = static_cast<int>(threadIdx.x % QUAD);
        float log2_sum = (half ? bases[1] : bases[0]) + __log2f(half ? sums[1] : sums[0]);
        if (half < 2 && query(half) < head.queries.count)
            *item_at(k.log_sums, head.queries.first + query(half), head.index, k.heads) = log2_sum * LN_2;
        store(query_rows<SIZE>(k, head, k.y), first_query, spare, y, factors);
    }
};

template <int SIZE, bool DROPOUT>
__global__ void __launch_bounds__(THREADS, SIZE == 64 ? 3 : 5) flash_attention_kernel(Attention k)
{
    __shared__ Stage<SIZE> stages[2];
    unsigned number = blockIdx.x / k.heads;
    Assignment tile = assign_tile(k.queries, k.keys, number, TILE);
    if (tile.first >= tile.own.end)
        return;
    Head head = {run_of(tile.own), run_of(tile.other), blockIdx.x - number * k.heads};
    int first_query = static_cast<int>(tile.first - tile.own.begin);
    int keys = visible_keys(k, head, first_query + TILE - 1);
    int warp = warp_index();
    auto request = [&](Stage<SIZE> &stage, int first_key) {
        int first = first_key + warp * STEP;
        if (first < keys) {
            fetch(stage.keys[warp], key_rows<SIZE>(k, head, k.kv, KEYS), first);
            fetch(stage.values[warp], key_rows<SIZE>(k, head, k.kv, VALUES), first);
        }
    };
    Softmax<SIZE, DROPOUT> softmax = {k, head, first_query + warp * STEP};
    /* The second stage is free to carry the queries until the loop starts. */
    fetch(stages[1].keys[warp], query_rows<SIZE>(k, head, k.q), softmax.first_query);
    request(stages[0], 0);
    softmax.find_keys_and_seeds();
    await_own_slabs();
    softmax.q = hold(stages[1].keys[warp]);

    unsigned current = 0;
    for (int first = 0; first < keys; first += TILE, current ^= 1) {
        /* After this barrier the current stage is full, and no warp still reads the other. */
        __syncthreads();
        request(stages[current ^ 1], first + TILE);
        copy_commit();
        if (first == 0)
            softmax.base_on_first_key(stages[0].keys[0]);
        if (first < softmax.seen_by_any)
            softmax.add_tile(stages[current], first);
        copy_wait<0>();
    }
    if (softmax.first_query >= head.queries.count)
        return;
    if (softmax.nears_overflow())
        softmax.repeat_from_maxima(stages[current].keys[warp], stages[current].values[warp]);
    softmax.finish(stages[current].keys[warp]);
}

template <int SIZE> void launch(mt_queue *queue, const Attention &k)
{
    auto *kernel =
        k.drop.threshold > 0 ? flash_attention_kernel<SIZE, true> : flash_attention_kernel<SIZE, false>;
    launch_blocks(queue, kernel, k.queries.tile_count(TILE) * k.heads, k, THREADS);
}

} // namespace

void mt_launch_flash_attention(mt_queue *queue, const mt_call *call)
{
    Attention k = attention_of(call, call->out[0], call->out[1], call->out[2]);
    unsigned size = k.width / k.heads;
    (size == 16 ? launch<16> : size == 32 ? launch<32> : launch<64>)(queue, k);
}
