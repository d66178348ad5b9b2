/* tensor_core.c - mma, ldmatrix and movmatrix, with the fragment layouts of the PTX manual.
 *
 * An 8 x 8 tile of 16-bit values fills one register: lane 4g + t holds columns 2t and 2t + 1 of row g. A
 * row of the register file is therefore the tile itself, row by row. */
#include "sass/instructions/bf16.h"
#include "sass/instructions/memory.h"

enum { TILE = 8, ROW_BYTES = 16 };

static void require_whole_warp(const sass_warp *warp)
{
    if (warp->executing != SASS_ALL_LANES)
        sass_fault(warp, (uint32_t)__builtin_ctz(~warp->executing), cudaErrorLaunchFailure,
                   "all 32 lanes must reach it together, and only %#x do", warp->executing);
}

static sass_row transpose(sass_row tile)
{
    uint16_t from[TILE][TILE];
    uint16_t to[TILE][TILE];
    memcpy(from, &tile, sizeof from);
    for (int row = 0; row < TILE; row++)
        for (int column = 0; column < TILE; column++)
            to[row][column] = from[column][row];
    memcpy(&tile, to, sizeof to);
    return tile;
}

typedef float float_row __attribute__((vector_size(TILE * sizeof(float))));

typedef struct float_tile {
    float_row rows[TILE];
} float_tile;

/* A tile of floats is split between two rows, one with its even columns and one with its odd. */
SASS_INLINE float_tile interleave(sass_row even, sass_row odd)
{
    float values[2 * SASS_LANES];
    SASS_EACH_LANE(l) {
        values[2 * l] = even.f[l];
        values[2 * l + 1] = odd.f[l];
    }
    float_tile tile;
    memcpy(&tile, values, sizeof tile);
    return tile;
}

SASS_INLINE float_tile widen_tile(sass_row tile)
{
    return interleave(sass_widen_half(tile, 0), sass_widen_half(tile, 1));
}

SASS_INLINE void write_float_tile(sass_warp *warp, const sass_operand *operand, int first_word,
                                  const float_tile *tile)
{
    float values[2 * SASS_LANES];
    memcpy(values, tile, sizeof values);
    sass_row even;
    sass_row odd;
    SASS_EACH_LANE(l) {
        even.f[l] = values[2 * l];
        odd.f[l] = values[2 * l + 1];
    }
    sass_write_word(warp, operand, first_word, sass_unify_nans(even));
    sass_write_word(warp, operand, first_word + 1, sass_unify_nans(odd));
}

/* A product of two bf16 values is exact in fp32. */
SASS_INLINE void add_product(float_tile *sum, const float_tile *a, const float_tile *b)
{
    for (int k = 0; k < TILE; k++)
        for (int row = 0; row < TILE; row++)
            sum->rows[row] += a->rows[row][k] * b->rows[k];
}

/* HMMA d, a, b, c, of 16 x 8 sums over two tiles. a's registers are its upper and lower tile for each
 * step in k; b's are transposed tiles. A GPU's order of summation is not documented; this one is k's. */
static void multiply(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    require_whole_warp(warp);
    float_tile sums[2];
    for (int half = 0; half < 2; half++)
        sums[half] =
            interleave(sass_read_word(warp, &op[3], 2 * half), sass_read_word(warp, &op[3], 2 * half + 1));
    for (int step = 0; step < 2; step++) {
        float_tile b = widen_tile(transpose(sass_read_word(warp, &op[2], step)));
        for (int half = 0; half < 2; half++) {
            float_tile a = widen_tile(sass_read_word(warp, &op[1], 2 * step + half));
            add_product(&sums[half], &a, &b);
        }
    }
    for (int half = 0; half < 2; half++)
        write_float_tile(warp, &op[0], 2 * half, &sums[half]);
}

/* LDSM d, [address]: lane 8j + i points at row i of tile j. */
static void load_tiles(sass_warp *warp, const sass_instruction *in)
{
    require_whole_warp(warp);
    int tiles = SASS_HAS(in, 4) ? 4 : 1 + SASS_HAS(in, 2);
    uint32_t pointing = SASS_ALL_LANES >> (SASS_LANES - TILE * tiles);
    sass_row addresses = sass_shared_addresses(warp, &in->operands[1], pointing, ROW_BYTES, false);
    for (int j = 0; j < tiles; j++) {
        sass_row tile;
        for (int i = 0; i < TILE; i++)
            memcpy(&tile.u[4 * i], warp->block->shared + addresses.u[TILE * j + i], ROW_BYTES);
        sass_write_word(warp, &in->operands[0], j, SASS_HAS(in, MT88) ? transpose(tile) : tile);
    }
}

static void transpose_tile(sass_warp *warp, const sass_instruction *in)
{
    require_whole_warp(warp);
    sass_write(warp, &in->operands[0], transpose(sass_read(warp, &in->operands[1])));
}

/* clang-format off */
const sass_form sass_tensor_core_forms[] = {
    {"HMMA.16816.F32.BF16", "",    "D w w w", SASS_TENSOR_CORE,   multiply},
    {"LDSM.16.M88",         "2 4", "D a",     SASS_SHARED_MEMORY, load_tiles},
    {"LDSM.16.MT88",        "2 4", "D a",     SASS_SHARED_MEMORY, load_tiles},
    {"MOVM.16.MT88",        "",    "D w",     SASS_SHARED_MEMORY, transpose_tile},
    {0}};
/* clang-format on */
