#include "grid.h"

uint3 gpusim_coordinates_of(uint64_t index, uint3 extent)
{
    return (uint3){(unsigned)(index % extent.x), (unsigned)(index / extent.x % extent.y),
                   (unsigned)(index / extent.x / extent.y)};
}

uint64_t gpusim_coprime_step(uint64_t least, uint64_t count)
{
    for (uint64_t step = least;; step++) {
        uint64_t divisor = count;
        for (uint64_t rest = step; rest > 0;) {
            uint64_t remainder = divisor % rest;
            divisor = rest;
            rest = remainder;
        }
        if (divisor == 1)
            return step;
    }
}

gpusim_block_order gpusim_order_blocks(const gpusim_launch *launch)
{
    uint64_t count = (uint64_t)launch->grid.x * launch->grid.y * launch->grid.z;
    uint64_t step = gpusim_coprime_step(gpusim_random() % count, count);
    if (launch->last_block_only)
        return (gpusim_block_order){count, count - 1, step, 1};
    return (gpusim_block_order){count, gpusim_random() % count, step, count};
}

uint64_t gpusim_next_block(gpusim_block_order *order)
{
    uint64_t block = order->next;
    order->next = (block + order->step) % order->count;
    order->left--;
    return block;
}
