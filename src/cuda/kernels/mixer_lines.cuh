/* mixer_lines.cuh - move a Mixer's tiles, of any true size, between device memory and registers.
 *
 * A thread owns the same Vectors of every tile: one in each pass over the lines, always in the same
 * columns. So it needs no barrier to read what it wrote itself, in shared or in device memory. */
#ifndef MT_CUDA_MIXER_LINES_CUH
#define MT_CUDA_MIXER_LINES_CUH

#include "cuda/kernels/eights.cuh"
#include "cuda/kernels/mixer_tiles.cuh"

#include <type_traits>

constexpr uint32_t PAIR_OF_ONES = 0x3f803f80U, PAIR_OF_MINUS_ZEROS = 0x80008000U;

__device__ __forceinline__ uint32_t pair_product(uint32_t a, uint32_t b)
{
    return pair_fma(a, b, PAIR_OF_MINUS_ZEROS);
}

__device__ __forceinline__ uint4 bf16_sum(uint4 a, uint4 b)
{
    auto sum = [](uint32_t c, uint32_t d) { return pair_fma(c, PAIR_OF_ONES, d); };
    return {sum(a.x, b.x), sum(a.y, b.y), sum(a.z, b.z), sum(a.w, b.w)};
}

/* The items that exist in one tile. A tile beyond the last has none. */
struct Extent {
    uint32_t first; /* a plan's rows fit 31 bits; meaningless if `count` is 0 */
    int count;
};

/* The true size of an item in device memory: the MLP's input with its gradient, or its output with its. */
struct ItemSize {
    int lines, cols;
    bool is_aligned; /* every line starts on a 16-byte boundary */
    bool is_whole;   /* it is aligned, and has the kernel's padded size */
};

/* This thread's Vectors of a tile, in bf16. */
template <class S> struct Vectors {
    uint4 words[S::PASSES];

    static __device__ unsigned col()
    {
        return threadIdx.x % S::LANES * VECTOR;
    }

    static __device__ unsigned item(int pass)
    {
        return pass * S::PASS_LINES / S::ITEM_LINES + threadIdx.x / S::LANES / S::ITEM_LINES;
    }

    static __device__ unsigned line_in_item(int pass)
    {
        return pass * S::PASS_LINES % S::ITEM_LINES + threadIdx.x / S::LANES % S::ITEM_LINES;
    }

    static __device__ uint4 &in(Tile<S> &tile, int pass)
    {
        return tile.vector(pass * S::PASS_LINES + threadIdx.x / S::LANES, col());
    }

    /* Call move(is_aligned, pass, offset, count) for each Vector, with the quickest code that suits the
     * size. `count` is how many values its line has from there on, or 0 if the line does not exist. */
    template <class Move> static __device__ void each_vector(ItemSize size, Extent extent, Move move)
    {
        auto each = [&](auto is_aligned) {
            int lines = S::OVER_TOKENS ? unhoisted(size.lines, extent.first) : 1;
            int cols = unhoisted(size.cols, extent.first);
            int items_left = extent.count - static_cast<int>(item(0));
            int lines_left = lines - static_cast<int>(line_in_item(0));
            int cols_left = cols - static_cast<int>(col());
            int64_t start = (int64_t{extent.first + item(0)} * lines + line_in_item(0)) * cols + col();
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass++) {
                int items_on = pass * S::PASS_LINES / S::ITEM_LINES;
                int lines_on = pass * S::PASS_LINES % S::ITEM_LINES;
                move(is_aligned, pass, start + int64_t{items_on * lines + lines_on} * cols,
                     items_on < items_left && lines_on < lines_left ? cols_left : 0);
            }
        };
        if (size.is_whole && extent.count == S::ITEMS) {
            int64_t start =
                static_cast<int64_t>(extent.first) * (S::ITEM_LINES * S::COLS) + threadIdx.x * VECTOR;
#pragma unroll
            for (int pass = 0; pass < S::PASSES; pass++)
                move(std::true_type{}, pass, start + pass * BLOCK * VECTOR, VECTOR);
        } else if (size.is_aligned) {
            each(std::true_type{});
        } else {
            each(std::false_type{});
        }
    }

    /* Values that do not exist become zeros, as all do if `from` is null. */
    __device__ void fetch(const mt_bf16 *from, ItemSize size, Extent extent)
    {
        each_vector(size, {extent.first, from ? extent.count : 0},
                    [&](auto is_aligned, int pass, int64_t offset, int count) {
                        words[pass] = load_eight<decltype(is_aligned)::value>(from + offset, count);
                    });
    }

    __device__ void write(mt_bf16 *to, ItemSize size, Extent extent) const
    {
        each_vector(size, extent, [&](auto is_aligned, int pass, int64_t offset, int count) {
            store_eight<decltype(is_aligned)::value>(to + offset, count, words[pass]);
        });
    }

    __device__ void load(Tile<S> &tile)
    {
#pragma unroll
        for (int pass = 0; pass < S::PASSES; pass++)
            words[pass] = in(tile, pass);
    }

    __device__ void store(Tile<S> &tile) const
    {
#pragma unroll
        for (int pass = 0; pass < S::PASSES; pass++)
            in(tile, pass) = words[pass];
    }

    __device__ void add(const Vectors &other)
    {
#pragma unroll
        for (int pass = 0; pass < S::PASSES; pass++)
            words[pass] = bf16_sum(words[pass], other.words[pass]);
    }

    __device__ void add(Tile<S> &tile)
    {
#pragma unroll
        for (int pass = 0; pass < S::PASSES; pass++)
            words[pass] = bf16_sum(words[pass], in(tile, pass));
    }
};

#endif
