/* rotary.cu - rotate each head's channels by its token's place in a grid. A Vector lies within one head. */
#include "cuda/kernels/values.cuh"

namespace
{

struct GridRope {
    Cut cut;
    Operand x, y;
    mt_rotary rotary;
    int64_t rotated; /* leading columns that are rotated; the others are copied */
};

__global__ void __launch_bounds__(BLOCK) grid_rope_kernel(GridRope k)
{
    Piece p = my_piece(k.cut);
    if (p.count == 0)
        return;
    Vector x = load_vector(k.x, p.at, p.count);
    Vector y = x;
    if (p.col < k.rotated) {
        mt_angles angles = mt_angles_of(&k.rotary, p.row);
        int32_t channel = static_cast<int32_t>(p.col) % mt_rotary_head_size(&k.rotary);
#pragma unroll
        for (int i = 0; i < VECTOR; i += 2) {
            mt_rotation rotation = mt_rotation_of(&k.rotary, angles, (channel + i) / 2);
            y.at[i] = x.at[i] * rotation.own[0] + x.at[i + 1] * rotation.other[0];
            y.at[i + 1] = x.at[i + 1] * rotation.own[1] + x.at[i] * rotation.other[1];
        }
    }
    store_vector(k.y, p.at, p.count, y);
}

} // namespace

void mt_launch_grid_rope(mt_queue *queue, const mt_call *call)
{
    mt_rotary rotary = mt_rotary_of(call);
    GridRope k = {by_row(call->out[0]), operand_of(call->in[MT_GRID_ROPE_X]), operand_of(call->out[0]),
                  rotary, call->attributes.heads * mt_rotary_head_size(&rotary)};
    launch_threads(queue, grid_rope_kernel, k.cut.threads(), k);
}
