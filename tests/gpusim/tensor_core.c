/* tensor_core.c - mma and ldmatrix, from the fragment layouts in the PTX manual.
 *
 * Throughout, lane = 4 * group + quad, and a register holds two bf16 values, the first in its low half. */
#include "shared.h"
#include "warp.h"

#include <string.h>

enum { M = 16, N = 8, K = 16, TILE = 8, ROW_BYTES = 16 };

typedef struct mma_request {
    gpusim_words a;
    uint32_t b[2];
    gpusim_floats sums; /* C, and then D */
} mma_request;

typedef float tile_row __attribute__((vector_size(N * sizeof(float))));

#define HOT static inline __attribute__((always_inline))

HOT void unpack(uint32_t pair, float *first, float *second)
{
    uint32_t low = pair << 16;
    uint32_t high = pair & 0xffff0000U;
    memcpy(first, &low, sizeof low);
    memcpy(second, &high, sizeof high);
}

/* Each sum runs in order of k. Half of the rows advance together, in vector registers. */
HOT void add_product(float sums[M][N], float a[M][K], float b[K][N])
{
    for (int top = 0; top < M; top += TILE) {
        tile_row rows[TILE];
#pragma GCC unroll 8
        for (int row = 0; row < TILE; row++)
            memcpy(&rows[row], sums[top + row], sizeof(tile_row));
        for (int k = 0; k < K; k++) {
            tile_row factors;
            memcpy(&factors, b[k], sizeof factors);
#pragma GCC unroll 8
            for (int row = 0; row < TILE; row++)
                rows[row] += a[top + row][k] * factors;
        }
#pragma GCC unroll 8
        for (int row = 0; row < TILE; row++)
            memcpy(sums[top + row], &rows[row], sizeof(tile_row));
    }
}

HOT void multiply_fragments(void *const requests[])
{
    float a[M][K];
    float b[K][N];
    float sums[M][N];
    for (unsigned lane = 0; lane < GPUSIM_WARP; lane++) {
        const mma_request *own = requests[lane];
        size_t group = lane / 4;
        size_t pair = 2 * (lane % 4);
#pragma GCC unroll 4
        for (int r = 0; r < 4; r++) {
            float *at = &a[group + TILE * (r % 2)][pair + TILE * (r / 2)];
            unpack(own->a[r], at, at + 1);
            sums[group + TILE * (r / 2)][pair + r % 2] = own->sums[r];
        }
#pragma GCC unroll 2
        for (int r = 0; r < 2; r++)
            unpack(own->b[r], &b[pair + TILE * r][group], &b[pair + TILE * r + 1][group]);
    }
    add_product(sums, a, b);
    for (unsigned lane = 0; lane < GPUSIM_WARP; lane++) {
        mma_request *own = requests[lane];
        const float *upper = &sums[lane / 4][2 * (lane % 4)];
        const float *lower = &sums[lane / 4 + TILE][2 * (lane % 4)];
        own->sums = (gpusim_floats){upper[0], upper[1], lower[0], lower[1]};
    }
}

#ifdef __x86_64__
static __attribute__((target("avx2"))) void multiply_fragments_avx2(void *const requests[])
{
    multiply_fragments(requests);
}
#endif

static void perform_mma(void *const requests[], uint32_t lanes)
{
    (void)lanes;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        multiply_fragments_avx2(requests);
        return;
    }
#endif
    multiply_fragments(requests);
}

gpusim_floats gpusim_warp_mma(gpusim_words a, uint32_t b0, uint32_t b1, gpusim_floats c)
{
    static const gpusim_collective operation = {"mma", true, perform_mma};
    mma_request request = {a, {b0, b1}, c};
    gpusim_join_collective(&operation, GPUSIM_ALL_LANES, &request);
    return request.sums;
}

typedef struct load_request {
    gpusim_words registers;
    int tiles;
    bool transposed;
    const void *row;
} load_request;

static void perform_ldmatrix(void *const requests[], uint32_t lanes)
{
    (void)lanes;
    const load_request *first = requests[0];
    bool transposed = first->transposed;
    uint16_t rows[GPUSIM_WARP][TILE] = {{0}};
    for (int lane = 0; lane < GPUSIM_WARP; lane++) {
        const load_request *own = requests[lane];
        if (own->tiles != first->tiles || own->transposed != transposed)
            gpusim_kernel_fault(cudaErrorLaunchFailure, "ldmatrix: lanes 0 and %d run different forms of it",
                                lane);
        if (lane >= TILE * first->tiles)
            continue;
        if ((uintptr_t)own->row % ROW_BYTES)
            gpusim_kernel_fault(cudaErrorMisalignedAddress,
                                "ldmatrix: lane %d's row at %p is not 16-byte aligned", lane, own->row);
        gpusim_shared_access_as((unsigned)lane, own->row, ROW_BYTES, GPUSIM_WARP_READ);
        memcpy(rows[lane], own->row, ROW_BYTES);
    }
    for (unsigned lane = 0; lane < GPUSIM_WARP; lane++) {
        load_request *own = requests[lane];
        size_t group = lane / 4;
        size_t pair = 2 * (lane % 4);
        gpusim_words registers = {0};
#pragma GCC unroll 4
        for (int tile = 0; tile < 4; tile++) {
            int top = TILE * tile;
            uint32_t low = transposed ? rows[top + pair][group] : rows[top + group][pair];
            uint32_t high = transposed ? rows[top + pair + 1][group] : rows[top + group][pair + 1];
            registers[tile] = low | high << 16;
        }
        own->registers = registers;
    }
}

gpusim_words gpusim_warp_ldmatrix(int tiles, bool trans, const void *shared_row)
{
    static const gpusim_collective operation = {"ldmatrix", true, perform_ldmatrix};
    if (tiles != 1 && tiles != 2 && tiles != 4)
        gpusim_kernel_fault(cudaErrorIllegalInstruction, "ldmatrix loads 1, 2 or 4 tiles, not %d", tiles);
    load_request request = {{0}, tiles, trans, shared_row};
    gpusim_join_collective(&operation, GPUSIM_ALL_LANES, &request);
    return request.registers;
}
