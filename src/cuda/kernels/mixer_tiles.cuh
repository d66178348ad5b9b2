/* mixer_tiles.cuh - how the fused Mixer kernels cut their work, and the GEMMs that both do.
 *
 * A "row" is one input of the MLP: a token when mixing over channels, one channel of an element when
 * mixing over tokens. A thread block takes a tile of rows at a time. Shared memory holds the tile as
 * device memory does, a "line" per token, so the two axes differ only in which ldmatrix transposes. A warp
 * owns a slice of 16 hidden units, for all rows of its group. */
#ifndef MT_CUDA_MIXER_TILES_CUH
#define MT_CUDA_MIXER_TILES_CUH

#include "cuda/kernels/fragments.cuh"

constexpr int WARPS = BLOCK / WARP;
constexpr int SIDE = 16;

/* The sizes of one kernel instance. The template arguments are the members of an mt_mixer_size, in order. */
template <bool TOKENS, bool NORM, int CHANNELS, int INPUTS, int OUTPUTS, int BLOCKS> struct MixerShape {
    static constexpr bool OVER_TOKENS = TOKENS, RESIDUAL = NORM;
    static constexpr int IN = INPUTS, WIDTH = OUTPUTS, RESIDENT = BLOCKS;
    static constexpr int SLICES = WIDTH / SIDE, GROUPS = WARPS / SLICES;
    /* Tiles are whole units: elements when mixing over tokens, else tokens. */
    static constexpr int UNIT_ROWS = OVER_TOKENS ? CHANNELS : 1;
    static constexpr int ROWS = 2 * SIDE * GROUPS > UNIT_ROWS ? 2 * SIDE *GROUPS : UNIT_ROWS;
    static constexpr int UNITS = ROWS / UNIT_ROWS, GROUP_ROWS = ROWS / GROUPS;
    /* How many squares of 16 rows share one load of the weights. */
    static constexpr int DEPTH = WIDTH >= 64 ? 2 : 1;
};

__device__ __forceinline__ int my_thread()
{
    return static_cast<int>(threadIdx.x);
}

/* The first of this warp's hidden units. */
template <class S> __device__ __forceinline__ int my_slice()
{
    return my_thread() / WARP % S::SLICES * SIDE;
}

template <class S> __device__ __forceinline__ int my_group()
{
    return my_thread() / WARP / S::SLICES;
}

/* A warp's 16 x 16 result. at[j][i] lies `down(i)` rows down and `across(j, i)` columns across. */
struct Square {
    float at[2][4];

    static __device__ int down(int i)
    {
        return my_thread() % WARP / 4 + 8 * (i / 2);
    }

    static __device__ int across(int j, int i)
    {
        return 8 * j + 2 * (my_thread() % 4) + i % 2;
    }

    __device__ void add_mma(const uint32_t (&a)[4], const uint32_t (&b)[4])
    {
        mma(at[0], a, b[0], b[1]);
        mma(at[1], a, b[2], b[3]);
    }

    __device__ void scale(const Square &factors)
    {
#pragma unroll
        for (int i = 0; i < 8; i++)
            at[i / 4][i % 4] *= factors.at[i / 4][i % 4];
    }

    __device__ void round(uint32_t (&a)[4]) const
    {
        as_a(a, at[0], at[1]);
    }

    __device__ void store(mt_bf16 *corner, int stride) const
    {
        uint32_t pairs[4];
        round(pairs);
#pragma unroll
        for (int r = 0; r < 4; r++)
            *reinterpret_cast<uint32_t *>(corner + down(2 * (r % 2)) * stride + across(r / 2, 0)) = pairs[r];
    }
};

/* A square with bias[i] throughout row i if DOWN, or else throughout column i. */
template <bool DOWN> __device__ __forceinline__ Square bias_square(const float *bias)
{
    Square square;
#pragma unroll
    for (int j = 0; j < 2; j++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            square.at[j][i] = bias[DOWN ? Square::down(i) : Square::across(j, i)];
    return square;
}

/* A bf16 matrix in shared memory. Its rows are padded by SKEW, so that ldmatrix meets no bank conflict. */
template <int HEIGHT, int BREADTH> struct alignas(16) Matrix {
    static constexpr int LINES = HEIGHT, COLS = BREADTH, STRIDE = COLS + SKEW;
    mt_bf16 values[LINES * STRIDE];

    __device__ mt_bf16 *at(int line, int col)
    {
        return values + line * STRIDE + col;
    }

    /* Start copying [LINES, cols] from device memory; any further columns become zeros. */
    __device__ void start_copy(const mt_bf16 *from, int cols)
    {
#pragma unroll 1
        for (int i = my_thread() * VECTOR; i < LINES * COLS; i += BLOCK * VECTOR) {
            int line = i / COLS;
            int col = i % COLS;
            copy_async(at(line, col), from + line * cols + (col < cols ? col : 0), col < cols);
        }
        copy_commit();
    }
};

/* A tile's rows, of FEATURES values each. */
template <class S, int FEATURES>
struct Tile
    : Matrix<S::OVER_TOKENS ? S::UNITS * FEATURES : S::ROWS, S::OVER_TOKENS ? S::UNIT_ROWS : FEATURES> {
    __device__ mt_bf16 *square(int row, int feature)
    {
        return S::OVER_TOKENS ? this->at(row / S::UNIT_ROWS * FEATURES + feature, row % S::UNIT_ROWS)
                              : this->at(row, feature);
    }

    /* Load a square as B operands: load_by_feature for a sum over features, and load_by_row for one over
     * rows. */
    __device__ void load_by_feature(uint32_t (&b)[4], int row, int feature)
    {
        load_b<S::OVER_TOKENS>(b, square(row, feature), this->STRIDE);
    }

    __device__ void load_by_row(uint32_t (&b)[4], int row, int feature)
    {
        load_b<!S::OVER_TOKENS>(b, square(row, feature), this->STRIDE);
    }
};

template <class S> using HiddenTile = Matrix<S::WIDTH, S::ROWS>;

/* sums[d] [slice, 16 rows] += weights [slice, 16 features] times those features of the tile's rows from
 * row + 16 d. */
template <class S, int FEATURES>
__device__ __forceinline__ void add_to_hidden(Square (&sums)[S::DEPTH], const uint32_t (&weights)[4],
                                              Tile<S, FEATURES> &tile, int row, int feature)
{
#pragma unroll
    for (int d = 0; d < S::DEPTH; d++) {
        uint32_t b[4];
        tile.load_by_feature(b, row + d * SIDE, feature);
        sums[d].add_mma(weights, b);
    }
}

/* Load the weights for add_from_hidden. They are stored as [features][units], or as [units][features] if
 * K_MAJOR. */
template <class S, bool K_MAJOR>
__device__ __forceinline__ void load_from_hidden(uint32_t (&weights)[4], const mt_bf16 *square, int stride)
{
    if constexpr (S::OVER_TOKENS)
        load_a<K_MAJOR>(weights, square, stride);
    else
        load_b<K_MAJOR>(weights, square, stride);
}

/* sums[d] += the weights times 16 hidden units of the rows from row + 16 d. The result is oriented as a
 * Tile stores it. */
template <class S>
__device__ __forceinline__ void add_from_hidden(Square (&sums)[S::DEPTH], const uint32_t (&weights)[4],
                                                HiddenTile<S> &hidden, int row, int unit)
{
#pragma unroll
    for (int d = 0; d < S::DEPTH; d++) {
        uint32_t values[4];
        if constexpr (S::OVER_TOKENS) {
            load_b<true>(values, hidden.at(unit, row + d * SIDE), hidden.STRIDE);
            sums[d].add_mma(weights, values);
        } else {
            load_a<true>(values, hidden.at(unit, row + d * SIDE), hidden.STRIDE);
            sums[d].add_mma(values, weights);
        }
    }
}

#endif
