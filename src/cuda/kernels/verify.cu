/* verify.cu - inputs for trying out a GEMM algorithm: ones, whose result is known exactly, and noise, for
 * timing. */
#include "base/random.h"
#include "cuda/kernels/values.cuh"

namespace
{

struct Fill {
    Cut cut;
    Operand y;
    int64_t run, period, first;
};

__global__ void __launch_bounds__(BLOCK) fill_ones_kernel(Fill k)
{
    Piece p = my_piece(k.cut);
    Vector ones;
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        ones.at[i] = k.first == 0 || (p.at + i) / k.run % k.period >= k.first ? 1 : 0;
    store_vector(k.y, p.at, p.count, ones);
}

struct Noise {
    Cut cut;
    Operand y;
    uint32_t key;
};

__global__ void __launch_bounds__(BLOCK) fill_noise_kernel(Noise k)
{
    Piece p = my_piece(k.cut);
    Vector noise;
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        noise.at[i] = static_cast<float>(mt_draw(k.key, static_cast<uint32_t>(p.at + i)) >> 8) * 0x1p-23F - 1;
    store_vector(k.y, p.at, p.count, noise);
}

struct Compare {
    Cut cut;
    Operand x;
    float expected;
    int32_t *flag;
};

/* Threads that race to set the flag all write the same word. */
__global__ void __launch_bounds__(BLOCK) compare_kernel(Compare k)
{
    Piece p = my_piece(k.cut);
    Vector x = load_vector(k.x, p.at, p.count);
    bool differs = false;
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        differs |= i < p.count && x.at[i] != k.expected;
    if (differs)
        *k.flag = 1;
}

} // namespace

void mt_launch_fill_ones(mt_queue *queue, const mt_view *view, int64_t run, int64_t period, int64_t first)
{
    Fill k = {flat(*view), operand_of(*view), run, period, first};
    launch_threads(queue, fill_ones_kernel, k.cut.threads(), k);
}

void mt_launch_fill_noise(mt_queue *queue, const mt_view *view, uint32_t seed)
{
    Noise k = {flat(*view), operand_of(*view), mt_mix32(seed)};
    launch_threads(queue, fill_noise_kernel, k.cut.threads(), k);
}

void mt_launch_compare(mt_queue *queue, const mt_view *view, float expected, int32_t *flag)
{
    Compare k = {flat(*view), operand_of(*view), expected, flag};
    launch_clear(queue, flag, sizeof *flag);
    launch_threads(queue, compare_kernel, k.cut.threads(), k);
}
