/* rows.cu - kernels that move rows, or values within them. */
#include "cuda/kernels/tiling.cuh"

namespace
{

constexpr int TILE = 32;

struct Transpose {
    Operand x, y;
    int64_t x_rows, x_cols, y_rows, y_cols; /* of one element */
    unsigned tiles_across, tiles;           /* of one element of y */
};

/* A block passes one tile of y through shared memory, so both sides move along their rows. */
__global__ void __launch_bounds__(BLOCK) transpose_kernel(Transpose k)
{
    __shared__ float tile[TILE][TILE + 1];
    int64_t element = blockIdx.x / k.tiles;
    int64_t top = static_cast<int64_t>(blockIdx.x % k.tiles / k.tiles_across) * TILE;
    int64_t left = static_cast<int64_t>(blockIdx.x % k.tiles_across) * TILE;
    unsigned lane = threadIdx.x % TILE;
    for (unsigned i = threadIdx.x / TILE; i < TILE; i += BLOCK / TILE) {
        bool inside = left + i < k.x_rows && top + lane < k.x_cols;
        tile[i][lane] = inside ? load_value(k.x, (element * k.x_rows + left + i) * k.x_cols + top + lane) : 0;
    }
    __syncthreads();
    for (unsigned i = threadIdx.x / TILE; i < TILE; i += BLOCK / TILE)
        if (top + i < k.y_rows && left + lane < k.y_cols)
            store_value(k.y, (element * k.y_rows + top + i) * k.y_cols + left + lane, tile[lane][i]);
}

/* Rows go from x to y. The tiles are those of the tensor that has an index for each row. */
struct Move {
    Tiling tiling;
    Operand x, y;
    const int32_t *indices;

    __device__ int32_t index_of(Spot spot) const
    {
        return spot.count > 0 ? indices[spot.row] : -1;
    }
};

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM)
    gather_kernel(const __grid_constant__ Group<Move> group)
{
    Share<Move> share = group.my_share();
    const Move k = share.arguments;
    Tile tile(k.tiling, share.block);
    for_each_pass<batch_of(V)>(
        tile,
        [&](Spot spot) {
            int32_t from = k.index_of(spot);
            return Loaded<V>::from(k.x, tile.offset_in(from), from >= 0 ? spot.count : 0);
        },
        [&](Spot spot, Loaded<V> x) { store_vector<V>(k.y, spot.at, spot.count, x.values()); });
}

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM) clear_kernel(const __grid_constant__ Group<Move> group)
{
    Share<Move> share = group.my_share();
    const Move k = share.arguments;
    Tile tile(k.tiling, share.block);
    for (Spot spot = tile.first_spot(); tile.reaches(spot); spot = tile.spot_after(spot))
        store_vector<V>(k.y, spot.at, spot.count, Vector{});
}

/* Each source of each scatter is a member of this group, which is as large as a kernel's arguments allow. */
constexpr int MOST_SOURCES_AT_ONCE = 44;
using Sources = Group<Move, MOST_SOURCES_AT_ONCE>;

template <Vectorization V> struct ScatteredRow {
    Loaded<V> x;
    int32_t to;
};

template <Vectorization V>
__global__ void __launch_bounds__(BLOCK, TILES_PER_SM) scatter_kernel(const __grid_constant__ Sources group)
{
    Share<Move> share = group.my_share();
    const Move k = share.arguments;
    Tile tile(k.tiling, share.block);
    for_each_pass<batch_of(V)>(
        tile,
        [&](Spot spot) {
            return ScatteredRow<V>{Loaded<V>::from(k.x, spot.at, spot.count), k.index_of(spot)};
        },
        [&](Spot spot, const ScatteredRow<V> &row) {
            store_vector<V>(k.y, tile.offset_in(row.to), row.to >= 0 ? spot.count : 0, row.x.values());
        });
}

Vectorization vectorization_of_scatter(const mt_call *call)
{
    for (int i = 0; i < call->in_count; i += 2)
        if (vectorization_of({call->out[0], call->in[i]}) == Vectorization::ANY)
            return Vectorization::ANY;
    return vectorization_of({call->out[0]});
}

struct Pick {
    Tiling tiling; /* of y */
    Operand x, y;
    int64_t x_cols;
    mt_picking picking;
    Divisor to_stride;
};

__global__ void __launch_bounds__(BLOCK) pick_kernel(const __grid_constant__ Group<Pick> group)
{
    Share<Pick> share = group.my_share();
    const Pick &k = share.arguments;
    const mt_picking p = k.picking;
    Tile tile(k.tiling, share.block);
    Spot spot = tile.first_spot();
    Vector y;
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        int64_t place = tile.col - p.to + i;
        uint32_t run = k.to_stride.quotient(static_cast<uint32_t>(place));
        uint32_t within = k.to_stride.remainder(static_cast<uint32_t>(place));
        bool is_picked = spot.count > 0 && place >= 0 && run < p.runs && within < p.length;
        y.at[i] =
            is_picked ? load_value(k.x, spot.row * k.x_cols + p.from + run * p.from_stride + within) : 0;
    }
    store_vector(k.y, spot.at, spot.count, y);
}

Work<Pick> pick_of(const mt_call *call)
{
    const mt_view &y = call->out[0];
    Pick k = {tiling_of(y, Vectorization::ANY),
              operand_of(call->in[0]),
              operand_of(y),
              call->in[0].cols,
              call->attributes.picking,
              divisor_of(call->attributes.picking.to_stride)};
    return {k.tiling.blocks, k};
}

} // namespace

void mt_launch_pick(mt_queue *queue, const mt_call *call)
{
    launch_group(queue, call, pick_kernel, pick_of);
}

void mt_launch_transpose(mt_queue *queue, const mt_call *call)
{
    const mt_view &x = call->in[0];
    const mt_view &y = call->out[0];
    auto across = static_cast<unsigned>(mt_ceil_div(y.cols, TILE));
    auto tiles = static_cast<unsigned>(across * mt_ceil_div(y.tokens, TILE));
    Transpose k = {operand_of(x), operand_of(y), x.tokens, x.cols, y.tokens, y.cols, across, tiles};
    launch_blocks(queue, transpose_kernel, y.elements * tiles, k);
}

void mt_launch_gather(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_firsts(call);
    launch_group(queue, call, KERNEL_FOR(v, gather_kernel), [&](const mt_call *member) {
        Move k = {tiling_of(member->out[0], v), operand_of(member->in[0]), operand_of(member->out[0]),
                  data_of<const int32_t>(member->in[1])};
        return Work<Move>{k.tiling.blocks, k};
    });
}

/* One launch clears the results of the whole group, and one more moves its rows. */
void mt_launch_scatter(mt_queue *queue, const mt_call *call)
{
    Vectorization v = vectorization_of_group(call, vectorization_of_scatter);
    launch_group(queue, call, KERNEL_FOR(v, clear_kernel), [&](const mt_call *member) {
        Move k = {tiling_of(member->out[0], v), {}, operand_of(member->out[0]), nullptr};
        return Work<Move>{k.tiling.blocks, k};
    });
    Sources sources = {};
    for (const mt_call *member = call; member; member = member->next) {
        if (sources.count + member->in_count / 2 > MOST_SOURCES_AT_ONCE) {
            sources.launch(queue, KERNEL_FOR(v, scatter_kernel));
            sources = {};
        }
        for (const mt_view *x = member->in; x < member->in + member->in_count; x += 2) {
            Move k = {tiling_of(*x, v), operand_of(*x), operand_of(member->out[0]),
                      data_of<const int32_t>(x[1])};
            sources.add(queue, {k.tiling.blocks, k});
        }
    }
    sources.launch(queue, KERNEL_FOR(v, scatter_kernel));
}
