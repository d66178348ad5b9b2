/* verify.cu - inputs whose product is known exactly, and the comparison with it. */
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
    Pack ones;
#pragma unroll
    for (int i = 0; i < PACK; i++)
        ones.at[i] = k.first == 0 || (p.at + i) / k.run % k.period >= k.first ? 1 : 0;
    store_pack(k.y, p.at, p.count, ones);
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
    Pack x = load_pack(k.x, p.at, p.count);
    bool differs = false;
#pragma unroll
    for (int i = 0; i < PACK; i++)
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

void mt_launch_compare(mt_queue *queue, const mt_view *view, float expected, int32_t *flag)
{
    Compare k = {flat(*view), operand_of(*view), expected, flag};
    launch_clear(queue, flag, sizeof *flag);
    launch_threads(queue, compare_kernel, k.cut.threads(), k);
}
