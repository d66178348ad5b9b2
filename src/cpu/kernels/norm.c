/* norm.c - LayerNorm and its gradient, a row at a time. */
#include "cpu/kernels/kernels.h"

static void normalise_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const int64_t cols = call->in[0].cols;
    const float share = 1.0F / (float)cols;
    const operand weight = floats_at(call->in[1].data);
    const operand bias = floats_at(call->in[2].data);
    float *statistics = call->out[1].data;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const operand x = advanced(operand_of(&call->in[0]), row * cols);
        const operand y = advanced(operand_of(&call->out[0]), row * cols);
        vec sum = splat(0);
        for (int64_t j = 0; j < cols; j += LANES)
            sum += load(x, j, cols - j);
        float mean = lane_sum(sum) * share;
        sum = splat(0);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec centred = only(first_lanes(cols - j), load(x, j, cols - j) - mean);
            sum = fma_of(centred, centred, sum);
        }
        float scale = 1 / sqrtf(lane_sum(sum) * share + call->attributes.epsilon);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec unit = (load(x, j, cols - j) - mean) * scale;
            store(y, j, cols - j, fma_of(unit, load(weight, j, cols - j), load(bias, j, cols - j)));
        }
        statistics[2 * row] = mean;
        statistics[2 * row + 1] = scale;
    }
}

void ISA(layer_norm)(const mt_cpu_job *job)
{
    const mt_view *x = &job->call->in[0];
    mt_cpu_for(job, mt_rows(x), mt_cpu_grain(x->cols), normalise_rows);
}

/* With u the normalised x and g = dy * weight:  dx = (g - mean(g) - u mean(g u)) / deviation. */
static void differentiate_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const int64_t cols = call->in[0].cols;
    const float share = 1.0F / (float)cols;
    const float *statistics = call->in[2].data;
    const operand weight = floats_at(call->in[3].data);
    const operand sums = floats_at((float *)call->out[3].data + rows.part * 2 * cols); /* dweight, dbias */
    clear_values(sums, 2 * cols);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const operand dy = advanced(operand_of(&call->in[0]), row * cols);
        const operand x = advanced(operand_of(&call->in[1]), row * cols);
        const operand dx = advanced(operand_of(&call->out[0]), row * cols);
        float mean = statistics[2 * row];
        float scale = statistics[2 * row + 1];
        vec g_sum = splat(0);
        vec gu_sum = splat(0);
        for (int64_t j = 0; j < cols; j += LANES) {
            int64_t count = cols - j;
            vec unit = (load(x, j, count) - mean) * scale;
            vec d = load(dy, j, count);
            vec g = d * load(weight, j, count);
            g_sum += g;
            gu_sum = fma_of(g, unit, gu_sum);
            store(sums, j, count, fma_of(d, unit, load(sums, j, count)));
            store(sums, cols + j, count, d + load(sums, cols + j, count));
        }
        float g_mean = lane_sum(g_sum) * share;
        float gu_mean = lane_sum(gu_sum) * share;
        for (int64_t j = 0; j < cols; j += LANES) {
            vec unit = (load(x, j, cols - j) - mean) * scale;
            vec g = load(dy, j, cols - j) * load(weight, j, cols - j);
            store(dx, j, cols - j, (g - g_mean - unit * gu_mean) * scale);
        }
    }
}

void ISA(layer_norm_grad)(const mt_cpu_job *job)
{
    const mt_call *call = job->call;
    int64_t cols = call->in[0].cols;
    float *parts = call->out[3].data;
    mt_split split = ISA(split)(mt_rows(&call->in[0]), cols, &call->out[3]);
    mt_cpu_for(job, mt_rows(&call->in[0]), split.per_part, differentiate_rows);
    ISA(add_parts)(call->out[1].data, parts, split.parts, 2 * cols, cols);
    ISA(add_parts)(call->out[2].data, parts + cols, split.parts, 2 * cols, cols);
}
