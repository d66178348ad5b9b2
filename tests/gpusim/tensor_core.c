/* tensor_core.c - mma and ldmatrix, from the fragment layouts in the PTX manual.
 *
 * Throughout, lane = 4 * group + quad, and a register holds two bf16 values, the first in its low half. */
#include "fiber.h"
#include "shared.h"
#include "warp.h"

#include <string.h>

enum { M = 16, N = 8, K = 16, TILE = 8, ROW_BYTES = 16 };

typedef struct mma_request {
    const uint32_t *a;
    const uint32_t *b;
    const float *c;
    float *d;
} mma_request;

static void unpack(uint32_t pair, float *first, float *second)
{
    uint32_t low = pair << 16;
    uint32_t high = pair & 0xffff0000U;
    memcpy(first, &low, sizeof low);
    memcpy(second, &high, sizeof high);
}

static void perform_mma(void *const requests[], uint32_t lanes)
{
    (void)lanes;
    float a[M][K];
    float b[K][N];
    float sums[M][N];
    for (int lane = 0; lane < GPUSIM_WARP; lane++) {
        const mma_request *own = requests[lane];
        int group = lane / 4;
        int pair = 2 * (lane % 4);
        for (int r = 0; r < 4; r++) {
            float *at = &a[group + TILE * (r % 2)][pair + TILE * (r / 2)];
            unpack(own->a[r], at, at + 1);
            sums[group + TILE * (r / 2)][pair + r % 2] = own->c[r];
        }
        for (int r = 0; r < 2; r++)
            unpack(own->b[r], &b[pair + TILE * r][group], &b[pair + TILE * r + 1][group]);
    }
    for (int row = 0; row < M; row++)
        for (int k = 0; k < K; k++)
            for (int column = 0; column < N; column++)
                sums[row][column] += a[row][k] * b[k][column];
    for (int lane = 0; lane < GPUSIM_WARP; lane++) {
        const mma_request *own = requests[lane];
        for (int r = 0; r < 4; r++)
            own->d[r] = sums[lane / 4 + TILE * (r / 2)][2 * (lane % 4) + r % 2];
    }
}

/* These operands are not instrumented, so they must be what they are on a GPU. */
static void require_registers(const void *operand, const char *instruction)
{
    if (!gpusim_span_holds(gpusim_fiber_stacks(), (uintptr_t)operand, 1))
        gpusim_kernel_fault(cudaErrorIllegalInstruction, "%s: a fragment at %p is not in local variables",
                            instruction, operand);
}

void gpusim_mma_m16n8k16_bf16(float d[4], const uint32_t a[4], const uint32_t b[2], const float c[4])
{
    static const gpusim_collective operation = {"mma", true, perform_mma};
    require_registers(a, operation.name);
    require_registers(b, operation.name);
    require_registers(c, operation.name);
    require_registers(d, operation.name);
    mma_request request = {a, b, c, d};
    gpusim_join_collective(&operation, GPUSIM_ALL_LANES, &request);
}

typedef struct load_request {
    uint32_t *registers;
    int tiles;
    bool transposed;
    const void *row;
} load_request;

static void perform_ldmatrix(void *const requests[], uint32_t lanes)
{
    (void)lanes;
    const load_request *first = requests[0];
    uint16_t rows[GPUSIM_WARP][TILE] = {{0}};
    for (int lane = 0; lane < GPUSIM_WARP; lane++) {
        const load_request *own = requests[lane];
        if (own->tiles != first->tiles || own->transposed != first->transposed)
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
    for (int lane = 0; lane < GPUSIM_WARP; lane++) {
        const load_request *own = requests[lane];
        int group = lane / 4;
        int pair = 2 * (lane % 4);
        for (int tile = 0; tile < first->tiles; tile++) {
            int top = TILE * tile;
            uint32_t low = first->transposed ? rows[top + pair][group] : rows[top + group][pair];
            uint32_t high = first->transposed ? rows[top + pair + 1][group] : rows[top + group][pair + 1];
            own->registers[tile] = low | high << 16;
        }
    }
}

void gpusim_ldmatrix(uint32_t *regs, int tiles, bool trans, const void *shared_row)
{
    static const gpusim_collective operation = {"ldmatrix", true, perform_ldmatrix};
    if (tiles != 1 && tiles != 2 && tiles != 4)
        gpusim_kernel_fault(cudaErrorIllegalInstruction, "ldmatrix loads 1, 2 or 4 tiles, not %d", tiles);
    require_registers(regs, operation.name);
    load_request request = {regs, tiles, trans, shared_row};
    gpusim_join_collective(&operation, GPUSIM_ALL_LANES, &request);
}
