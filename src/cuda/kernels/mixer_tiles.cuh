/* mixer_tiles.cuh - how the fused Mixer kernels cut their work, and lay it out in shared memory.
 *
 *   row    one input of the MLP: a token when mixing over channels, else one channel of an element
 *   line   one token's channels, which are adjacent in device memory and share a LayerNorm
 *   item   the least that a tile can hold: a token when mixing over channels, else an element
 *   tile   the items that a thread block takes at a time
 *   slice  16 hidden units
 *   chunk  the WIDTH hidden units whose weights are in shared memory at a time
 *
 * Shared memory holds a tile line by line, so the two axes differ only in which ldmatrix transposes. The
 * true sizes are arguments, and all that lies beyond them is filled with zeros as it is loaded.
 *
 * An MLP's result and its gradients are sums over the hidden units. So a kernel makes one pass over its tiles
 * for each chunk, and a later pass adds to what the earlier ones wrote. */
#ifndef MT_CUDA_MIXER_TILES_CUH
#define MT_CUDA_MIXER_TILES_CUH

#include "cuda/kernels/fragments.cuh"

constexpr int WARPS = BLOCK / WARP;
constexpr int SIDE = 16;

/* The padded sizes of one kernel instance. CHANNELS is 0 when mixing over channels. An instance for few
 * INPUTS has the same tiles, but leaves out the parts of GEMMs that would only multiply padding. */
template <int CHANNELS, int PADDED_WIDTH, int INPUTS, int TILE_VALUES> struct MixerShape {
    static constexpr bool OVER_TOKENS = CHANNELS > 0;
    static constexpr int WIDTH = PADDED_WIDTH, SLICES = WIDTH / SIDE, INPUT_SLICES = INPUTS / SIDE;
    static constexpr int COLS = OVER_TOKENS ? CHANNELS : WIDTH;
    static constexpr int ROWS = TILE_VALUES / WIDTH, LINES = TILE_VALUES / COLS;
    static constexpr int ITEM_ROWS = OVER_TOKENS ? COLS : 1, ITEM_LINES = OVER_TOKENS ? WIDTH : 1;
    static constexpr int ITEMS = ROWS / ITEM_ROWS;
    /* LANES threads share a line, with a Vector each, and the block covers the tile in PASSES passes. */
    static constexpr int LANES = COLS / VECTOR, PASS_LINES = BLOCK / LANES, PASSES = LINES / PASS_LINES;
};

/* Unsigned, so that divisions by powers of two are shifts. */
__device__ __forceinline__ unsigned my_warp()
{
    return threadIdx.x / WARP;
}

/* A warp's 16 x 16 values in bf16, as mma's A operand. */
using Fragment = uint32_t[4];

/* A warp's 16 x 16 result. at[j][i] lies `down(i)` rows down and `across(j, i)` columns across. */
struct Square {
    float at[2][4];

    static __device__ unsigned down(int i, unsigned thread = threadIdx.x)
    {
        return thread % WARP / 4 + 8 * (i / 2);
    }

    static __device__ unsigned across(int j, int i, unsigned thread = threadIdx.x)
    {
        return 8 * j + 2 * (thread % 4) + i % 2;
    }

    /* `b` is two B operands, as load_b gives them. */
    __device__ void add_mma(const Fragment &a, const Fragment &b)
    {
        mma(at[0], a, b[0], b[1]);
        mma(at[1], a, b[2], b[3]);
    }

    /* Add a times the transpose of `other`, which is laid out as an A operand too. */
    __device__ void add_mma_transposed(const Fragment &a, const Fragment &other)
    {
        mma(at[0], a, other[0], other[2]);
        mma(at[1], a, other[1], other[3]);
    }

    __device__ void round(Fragment &a) const
    {
        as_a(a, at[0], at[1]);
    }

    /* Round factor * this + addend. */
    __device__ void round(Fragment &a, float factor, Square addend) const
    {
#pragma unroll
        for (int i = 0; i < 8; i++)
            addend.at[i / 4][i % 4] = fmaf(at[i / 4][i % 4], factor, addend.at[i / 4][i % 4]);
        addend.round(a);
    }
};

/* A square with bias[i] throughout row i if DOWN, or else throughout column i. */
template <bool DOWN> __device__ __forceinline__ Square bias_square(const float *bias)
{
    Square square;
#pragma unroll
    for (int j = 0; j < 2; j++)
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            float2 pair = DOWN ? float2{bias[Square::down(i)], bias[Square::down(i)]}
                               : *reinterpret_cast<const float2 *>(bias + Square::across(j, 0));
            square.at[j][i] = pair.x;
            square.at[j][i + 1] = pair.y;
        }
    return square;
}

/* A bf16 matrix in shared memory, stored as planes of 8 columns. Eight lines of a plane are 128 adjacent
 * bytes, so ldmatrix meets no bank conflict, and no line needs padding. GAP values lie between planes.
 *
 * Squares are named by the offset of their first value. Offsets add up, so a constant part of one costs no
 * instruction. */
template <int LINES, int COLS, int GAP = 0> struct alignas(16) Matrix {
    static constexpr unsigned PLANE = LINES * VECTOR + GAP;
    mt_bf16 values[COLS / VECTOR * PLANE];

    /* `col` is a multiple of 8. */
    static __device__ constexpr unsigned offset(unsigned line, unsigned col)
    {
        return col / VECTOR * PLANE + line * VECTOR;
    }

    __device__ uint4 &vector(unsigned line, unsigned col)
    {
        return *reinterpret_cast<uint4 *>(values + offset(line, col));
    }

    /* Load mma's A operand, which is stored as [m][k], or as [k][m] if K_MAJOR. */
    template <bool K_MAJOR> __device__ void load_a(Fragment &a, unsigned square) const
    {
        ldmatrix<K_MAJOR>(a, values + square + offset(block_row<!K_MAJOR>(), block_col<!K_MAJOR>()));
    }

    /* Load two B operands side by side, which are stored as [n][k], or as [k][n] if K_MAJOR. */
    template <bool K_MAJOR> __device__ void load_b(Fragment &b, unsigned square) const
    {
        ldmatrix<K_MAJOR>(b, values + square + offset(block_row<K_MAJOR>(), block_col<K_MAJOR>()));
    }

    __device__ void store(const Fragment &a, unsigned square)
    {
        auto *mine = reinterpret_cast<uint32_t *>(values + square) + threadIdx.x % WARP;
#pragma unroll
        for (int r = 0; r < 4; r++)
            mine[offset(8 * (r % 2), 8 * (r / 2)) / 2] = a[r];
    }
};

/* A tile's values. The gap spreads the Vectors of eight adjacent threads over all the banks. */
template <class S> struct Tile : Matrix<S::LINES, S::COLS, (S::LANES < 8 ? 2 : 1) * VECTOR> {
    /* The square of 16 rows from `row`, and 16 of their features from `feature`. */
    static __device__ constexpr unsigned square(unsigned row, unsigned feature)
    {
        return S::OVER_TOKENS ? Tile::offset(row / S::COLS * S::WIDTH + feature, row % S::COLS)
                              : Tile::offset(row, feature);
    }
};

#endif
