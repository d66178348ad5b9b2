/* rotary.c - rotate each head's channels by its token's place in a grid. */
#include "cpu/kernels/kernels.h"

static void rotate_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const mt_rotary rotary = mt_rotary_of(call);
    const int64_t head_size = mt_rotary_head_size(&rotary);
    const int64_t rotated = call->attributes.heads * head_size;
    const int64_t cols = call->out[0].cols;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const operand x = advanced(operand_of(&call->in[MT_GRID_ROPE_X]), row * cols);
        const operand y = advanced(operand_of(&call->out[0]), row * cols);
        const mt_angles angles = mt_angles_of(&rotary, row);
        for (int64_t channel = 0; channel < head_size; channel += LANES) {
            float own[LANES];
            float other[LANES];
            for (int i = 0; i < LANES; i += 2) {
                mt_rotation rotation = mt_rotation_of(&rotary, angles, (int32_t)(channel + i) / 2);
                memcpy(own + i, rotation.own, sizeof rotation.own);
                memcpy(other + i, rotation.other, sizeof rotation.other);
            }
            const vec of_own = load(floats_at(own), 0, LANES);
            const vec of_other = load(floats_at(other), 0, LANES);
            for (int64_t at = channel; at < rotated; at += head_size) {
                vec pairs = load(x, at, LANES);
                store(y, at, LANES, fma_of(pairs, of_own, SHUFFLE(pairs, pairs, NEIGHBOURS) * of_other));
            }
        }
        copy_values(advanced(y, rotated), advanced(x, rotated), cols - rotated);
    }
}

void ISA(grid_rope)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, mt_rows(y), mt_cpu_grain(y->cols), rotate_rows);
}
