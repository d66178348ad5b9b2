/* pool.cu - sums over an element's tokens or a sample's rows, and their gradients, which repeat a row. */
#include "cuda/kernels/column_sums.cuh"
#include "cuda/kernels/segments.cuh"

namespace
{

struct Tokens {
    Tiling tiling;
    Operand x, y;
    Divisor tokens;
    float factor;
};

/* This many rows of a Tiling, all within one warp, take turns at an element's tokens. */
constexpr int POOL_SHARES = 4;

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    pool_kernel(const __grid_constant__ Group<Tokens> group)
{
    constexpr int BATCH = batch_of(V);
    Share<Tokens> share = group.my_share();
    const Tokens k = share.arguments;
    Tile tile(k.tiling, share.block);
    Spot spot = tile.first_spot();
    uint32_t element = spot.row / POOL_SHARES;
    uint32_t mine = spot.row % POOL_SHARES;
    unsigned tokens = k.tokens.divisor;
    Vector sum = {};
#pragma unroll 1
    for (unsigned first = 0; first < tokens; first += BATCH * POOL_SHARES) {
        Loaded<V> loaded[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            uint32_t token = first + i * POOL_SHARES + mine;
            loaded[i] = Loaded<V>::from(k.x, tile.offset_in(element * tokens + token),
                                        token < tokens ? spot.count : 0);
        }
#pragma unroll
        for (const Loaded<V> &x : loaded)
            accumulate(sum, x.values());
    }
#pragma unroll
    for (int distance = 1; distance < POOL_SHARES; distance *= 2)
#pragma unroll
        for (float &value : sum.at)
            value += __shfl_xor_sync(WHOLE_WARP, value, distance * static_cast<int>(tile.lanes));
    store_vector<V>(k.y, tile.offset_in(element), mine == 0 ? spot.count : 0, scaled(sum, k.factor));
}

Work<Tokens> pool_of(const mt_call *call)
{
    mt_view shares = call->out[0];
    shares.tokens = POOL_SHARES;
    Tokens k = {tiling_of(shares, chunk_lanes(shares.cols, WARP / POOL_SHARES), 1), operand_of(call->in[0]),
                operand_of(call->out[0]), divisor_of(call->in[0].tokens), call->attributes.factor};
    return {k.tiling.blocks, k};
}

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    spread_kernel(const __grid_constant__ Group<Tokens> group)
{
    Share<Tokens> share = group.my_share();
    const Tokens k = share.arguments;
    Tile tile(k.tiling, share.block);
    for_each_pass<batch_of(V)>(
        tile,
        [&](Spot spot) {
            uint32_t element = k.tokens.quotient(spot.row);
            return Loaded<V>::from(k.x, tile.offset_in(element), spot.count);
        },
        [&](Spot spot, Loaded<V> x) {
            store_vector<V>(k.y, spot.at, spot.count, scaled(x.values(), k.factor));
        });
}

struct Samples {
    Tiling tiling; /* of y */
    Operand x, y;
    Segments segments;
    float factor;
    bool is_mean;

    __device__ float share_in(Span rows) const
    {
        return is_mean ? factor / static_cast<float>(max(static_cast<int>(rows.end - rows.begin), 1))
                       : factor;
    }
};

/* A band is one row of y, and its block passes down that sample's rows of x. */
template <Vectorization V> __global__ void __launch_bounds__(BLOCK, TILES_PER_SM) sample_sum_kernel(Samples k)
{
    __shared__ BlockSums sums;
    Tile tile(k.tiling, blockIdx.x);
    Span rows = k.segments.of_sample(tile.band);
    tile.top = static_cast<uint32_t>(rows.begin);
    tile.bottom = static_cast<uint32_t>(rows.end);
    Vector sum = {};
    for_each_pass<batch_of(V)>(
        tile, [&](Spot spot) { return Loaded<V>::from(k.x, spot.at, spot.count); },
        [&](Spot, Loaded<V> x) { accumulate(sum, x.values()); });
    sums.set(sum);
    __syncthreads();
    float share = k.share_in(rows);
    sums.for_each_total(tile, [&](uint32_t col, float total) {
        store_value(k.y, int64_t{tile.band} * tile.cols + col, total * share);
    });
}

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM) sample_spread_kernel(Samples k)
{
    [[maybe_unused]] __shared__ RowTable<uint32_t> samples; /* nvcc 12.0 does not see the use below */
    Tile tile(k.tiling, blockIdx.x);
    for (Spot spot = tile.first_spot(); tile.reaches(spot); spot = tile.spot_after(spot)) {
        uint32_t sample = samples.at(
            tile, spot, [&](uint32_t row) { return static_cast<uint32_t>(k.segments.sample_of_row(row)); });
        Vector x = load_vector<V>(k.x, tile.offset_in(sample), sample < k.segments.samples ? spot.count : 0);
        store_vector<V>(k.y, spot.at, spot.count, scaled(x, k.share_in(k.segments.of_sample(sample))));
    }
}

void launch_samples(mt_queue *queue, void (*kernel)(Samples), const mt_call *call, Tiling tiling,
                    const mt_view &rows)
{
    Samples k = {tiling,
                 operand_of(call->in[0]),
                 operand_of(call->out[0]),
                 segments_of(call->in[1], rows),
                 call->attributes.factor,
                 call->attributes.is_mean};
    launch_blocks(queue, kernel, tiling.blocks, k);
}

} // namespace

void mt_launch_pool(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_firsts(call);
    launch_group(queue, call, KERNEL_FOR(v, pool_kernel), pool_of);
}

void mt_launch_spread(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_firsts(call);
    launch_group(queue, call, KERNEL_FOR(v, spread_kernel), [&](const mt_call *member) {
        const mt_view &y = member->out[0];
        Tokens k = {tiling_of(y, v), operand_of(member->in[0]), operand_of(y), divisor_of(y.tokens),
                    member->attributes.factor};
        return Work<Tokens>{k.tiling.blocks, k};
    });
}

/* Narrow chunks give a batch of few samples more blocks. */
void mt_launch_sample_sum(mt_queue *queue, const mt_call *call)
{
    const mt_view &y = call->out[0];
    Vectorization v = vectorization_of_firsts(call);
    Tiling tiling = tiling_of(y, chunk_lanes(y.cols, WARP / 2), mt_split{y.elements, 1});
    launch_samples(queue, KERNEL_FOR(v, sample_sum_kernel), call, tiling, call->in[0]);
}

void mt_launch_sample_spread(mt_queue *queue, const mt_call *call)
{
    constexpr int SPREAD_PASSES = 8; /* a block first waits for its search of the ranges */
    const mt_view &y = call->out[0];
    Vectorization v = vectorization_of_firsts(call);
    Tiling tiling = tiling_of(y, chunk_lanes(y.cols, BLOCK), SPREAD_PASSES);
    launch_samples(queue, KERNEL_FOR(v, sample_spread_kernel), call, tiling, y);
}
