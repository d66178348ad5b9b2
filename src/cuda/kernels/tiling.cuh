/* tiling.cuh - share out the rows of a tensor among thread blocks, for kernels that wait on memory.
 *
 * A block takes a tile: a band of rows, and a chunk of their columns. A power of two of its threads, the
 * lanes, lie along a row with a Vector each, and the others take the rows below. The block passes down its
 * band, so a thread keeps its columns and finds its place only once, with no division.
 *
 * Such a kernel is a template on the Vectorization, and takes a Group of arguments. */
#ifndef MT_CUDA_TILING_CUH
#define MT_CUDA_TILING_CUH

#include "cuda/kernels/divisor.cuh"
#include "cuda/kernels/group.cuh"
#include "cuda/kernels/ptx.cuh"
#include "cuda/kernels/values.cuh"

/* The fewest lanes along a row, so that BLOCK rows take whole batches of passes. */
constexpr int FEWEST_LANES = 4;

/* How many rows a thread loads before it uses the first, so that enough loads are in flight. */
__host__ __device__ constexpr int batch_of(Vectorization vectorization)
{
    return vectorization == Vectorization::WHOLE_BF16 ? 4 : vectorization == Vectorization::WHOLE_F32 ? 2 : 1;
}

/* Rows and columns are numbered in 32 bits, so that a 64-bit offset is one multiplication. */
struct Tiling {
    int64_t blocks;
    int64_t stride; /* the values of the rows of one pass */
    uint32_t rows, cols;
    uint32_t band;      /* the rows of a tile */
    uint32_t lane_bits; /* the logarithm of the lanes along a row */
    uint32_t step;      /* the rows of one pass */
    Divisor chunks;
};

/* The lanes for rows that may be cut into chunks: as many as `most`, or fewer if too many would idle. */
inline int chunk_lanes(int64_t cols, int most)
{
    int64_t vectors = mt_ceil_div(cols, VECTOR);
    int lanes = most;
    while (lanes > FEWEST_LANES && 4 * mt_round_up(vectors, lanes) > 5 * vectors)
        lanes /= 2;
    return lanes;
}

/* The lanes for rows that must be one chunk. They have at most BLOCK Vectors. */
inline int whole_row_lanes(int64_t cols)
{
    return lanes_for(mt_max(cols, int64_t{FEWEST_LANES} * VECTOR), BLOCK);
}

/* Tiles whose bands are the parts of `split`. A tensor with too many rows or columns to number gets more
 * blocks than a grid can have, so its launch fails. */
inline Tiling tiling_of(const mt_view &view, int lanes, mt_split split)
{
    uint32_t lane_bits = 0;
    while (1 << lane_bits < lanes)
        lane_bits++;
    int64_t chunks = mt_ceil_div(view.cols, int64_t{lanes} * VECTOR);
    bool fits = mt_max(mt_rows(&view), view.cols) <= INT32_MAX;
    return {fits ? split.parts * chunks : int64_t{UINT32_MAX},
            BLOCK / lanes * view.cols,
            static_cast<uint32_t>(mt_rows(&view)),
            static_cast<uint32_t>(view.cols),
            static_cast<uint32_t>(split.per_part),
            lane_bits,
            static_cast<uint32_t>(BLOCK / lanes),
            divisor_of(chunks)};
}

/* Tiles that give each thread `passes` rows. */
inline Tiling tiling_of(const mt_view &view, int lanes, int passes)
{
    int64_t band = int64_t{passes} * (BLOCK / lanes);
    return tiling_of(view, lanes, mt_split{mt_ceil_div(mt_rows(&view), band), band});
}

/* The usual tiles, which give each thread one batch of rows. */
inline Tiling tiling_of(const mt_view &view, Vectorization vectorization)
{
    return tiling_of(view, chunk_lanes(view.cols, BLOCK), batch_of(vectorization));
}

/* The same values in rows of `cols`, which must divide their number. */
inline mt_view with_cols(const mt_view &view, int64_t cols)
{
    return {view.data, cols > 0 ? mt_values(&view) / cols : 0, 1, cols, view.type, view.last_use};
}

/* The columns in which to see a tensor whose shape does not matter. */
inline int64_t flat_cols(const mt_view &view)
{
    constexpr int64_t NARROWEST = int64_t{FEWEST_LANES} * VECTOR;
    int64_t values = mt_values(&view);
    return values % NARROWEST == 0 ? NARROWEST : values <= INT32_MAX ? values : view.cols;
}

/* A thread's Vector in one pass. */
struct Spot {
    bool starts_batch; /* it is not a later one of a batch of for_each_pass */
    uint32_t passed;   /* the tile's rows in the passes before */
    uint32_t row;
    int count;  /* values up to the end of the row; not above 0 if the Vector lies outside the tile */
    int64_t at; /* its offset in the tensor */
};

/* One thread's view of its block's tile. */
struct Tile {
    uint32_t band;        /* which band this is */
    uint32_t top, bottom; /* the tile's first row, and the row after its last */
    uint32_t left, cols;  /* the tile's first column, and the tensor's columns */
    uint32_t lanes, step;
    int64_t stride;
    uint32_t down, col; /* how far below the top this thread's first row is, and its first column */
    int count;          /* the values from that column to the end of a row. There may be fewer than none */

    __device__ Tile(const Tiling &t, unsigned block)
        : band(t.chunks.quotient(block)), top(band * t.band), bottom(min(top + t.band, t.rows)),
          left((block - band * t.chunks.divisor) * VECTOR << t.lane_bits), cols(t.cols),
          lanes(1U << t.lane_bits), step(t.step), stride(t.stride), down(threadIdx.x >> t.lane_bits),
          col(pinned(left + (threadIdx.x & (lanes - 1)) * VECTOR)), count(static_cast<int>(cols - col))
    {
    }

    /* The offset of this thread's Vector in any row of a tensor with the same columns. */
    __device__ int64_t offset_in(uint32_t row) const
    {
        return static_cast<int64_t>(uint64_t{row} * cols + col);
    }

    __device__ Spot first_spot() const
    {
        uint32_t row = top + down;
        return {true, 0, row, row < bottom ? count : 0, offset_in(row)};
    }

    __device__ Spot spot_after(Spot spot) const
    {
        uint32_t row = spot.row + step;
        return {true, spot.passed + step, row, row < bottom ? count : 0, spot.at + stride};
    }

    /* Whether any thread's row in the spot's pass is within the tile. */
    __device__ bool reaches(Spot spot) const
    {
        return spot.passed < bottom - top;
    }
};

/* Shared memory for a value that is costly and depends on the row alone. Each thread derives it for one of
 * the next BLOCK rows of the tile. */
template <class Value> struct RowTable {
    Value of_row[BLOCK];

    /* derive(spot.row). The whole block must call this in every pass. */
    template <class Derive> __device__ __forceinline__ Value at(const Tile &tile, Spot spot, Derive derive)
    {
        /* BLOCK rows are whole batches, so the first test only saves the second. */
        if (spot.starts_batch && spot.passed % BLOCK == 0) {
            uint32_t row = tile.top + spot.passed + threadIdx.x;
            Value value = row < tile.bottom ? derive(row) : Value{};
            if (spot.passed > 0)
                __syncthreads();
            of_row[row % BLOCK] = value;
            __syncthreads();
        }
        return of_row[spot.row % BLOCK];
    }
};

/* A Vector as it was loaded. Whole bf16 Vectors stay packed until they are used, in half the registers. */
template <Vectorization VECTORIZATION> struct Loaded {
    Vector vector;

    __device__ static Loaded from(Operand x, int64_t at, int count)
    {
        return {load_vector<VECTORIZATION>(x, at, count)};
    }

    __device__ Vector values() const
    {
        return vector;
    }
};

template <> struct Loaded<Vectorization::WHOLE_BF16> {
    uint4 words;

    __device__ static Loaded from(Operand x, int64_t at, int count)
    {
        const auto *address = reinterpret_cast<const uint4 *>(static_cast<const mt_bf16 *>(x.data) + at);
        return {count > 0 ? *address : uint4{}};
    }

    __device__ Vector values() const
    {
        return bf16_values(words);
    }
};

/* Call use(spot, load(spot)) for each pass down the tile, but make BATCH loads before the first use. Every
 * thread makes every call, so `use` may shuffle and synchronise. */
template <int BATCH, class Load, class Use>
__device__ __forceinline__ void for_each_pass(const Tile &tile, Load load, Use use)
{
#pragma unroll 1
    for (Spot next = tile.first_spot(); tile.reaches(next);) {
        Spot spots[BATCH];
        decltype(load(next)) loaded[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++, next = tile.spot_after(next)) {
            spots[i] = next;
            spots[i].starts_batch = i == 0;
            loaded[i] = load(next);
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (i == 0 || tile.reaches(spots[i]))
                use(spots[i], loaded[i]);
    }
}

__device__ __forceinline__ void accumulate(Vector &sum, const Vector &term)
{
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        sum.at[i] += term.at[i];
}

__device__ __forceinline__ Vector scaled(Vector vector, float factor)
{
#pragma unroll
    for (float &value : vector.at)
        value *= factor;
    return vector;
}

/* The Vectorization that holds for every call of a group. of_call(member) gives that of one. */
template <class OfCall> Vectorization vectorization_of_group(const mt_call *call, OfCall of_call)
{
    Vectorization first = of_call(call);
    for (const mt_call *member = call->next; member; member = member->next)
        if (of_call(member) != first)
            return Vectorization::ANY;
    return first;
}

/* The blocks on each SM that these kernels ask for. Left to choose, ptxas aims at eight, and to save the
 * registers works out every address afresh. */
constexpr int TILES_PER_SM = 3;

/* The instance of a kernel template for a Vectorization that is known at run time. */
#define KERNEL_FOR(vectorization, kernel)                                              \
    ((vectorization) == Vectorization::WHOLE_BF16  ? kernel<Vectorization::WHOLE_BF16> \
     : (vectorization) == Vectorization::WHOLE_F32 ? kernel<Vectorization::WHOLE_F32>  \
                                                   : kernel<Vectorization::ANY>)

/* The Vectorization of a group whose first input and first result are all that matter. */
inline Vectorization vectorization_of_firsts(const mt_call *call)
{
    return vectorization_of_group(call, [](const mt_call *member) {
        return vectorization_of({member->out[0], member->in[0]});
    });
}

#endif
