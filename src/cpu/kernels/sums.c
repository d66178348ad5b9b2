/* sums.c - long sums: each task adds up one part, and the parts are added in order. */
#include "cpu/kernels/kernels.h"

void ISA(sum_parts)(float *sums, float *parts, int64_t count, int64_t stride, int64_t width)
{
    enum { VECTORS = 8 }; /* a run of each part that is long enough for memory to stream */
    int64_t i = 0;
    for (; i + VECTORS * LANES <= width; i += VECTORS * LANES) {
        vec totals[VECTORS] = {0};
        for (int64_t part = 0; part < count; part++) {
#pragma GCC unroll 8
            for (int v = 0; v < VECTORS; v++)
                totals[v] += loadf(parts + part * stride + i + v * LANES);
        }
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; v++)
            add_to(floats_at(sums), i + v * LANES, LANES, totals[v]);
    }
    for (; i < width; i += LANES) {
        vec total = splat(0);
        for (int64_t part = 0; part < count; part++)
            total += load(floats_at(parts), part * stride + i, width - i);
        add_to(floats_at(sums), i, width - i, total);
    }
}

mt_split ISA(split)(int64_t total, int64_t item_values, const mt_view *parts)
{
    return mt_split_sum(total, mt_cpu_grain(item_values), mt_min(parts->tokens, MT_SUM_TASKS));
}

static void sum_columns(const mt_cpu_job *job, mt_range rows)
{
    enum { BLOCK_ROWS = 16 };
    const mt_call *call = job->call;
    const operand dy = operand_of(&call->in[0]);
    const int64_t cols = call->in[0].cols;
    const int32_t *labels = call->in_count > 1 ? call->in[1].data : NULL;
    const int64_t at_a_time = labels ? 1 : BLOCK_ROWS;
    operand sums = advanced(operand_of(&call->out[1]), rows.part * call->out[1].cols);
    clear_values(sums, call->out[1].cols);
    for (int64_t first = rows.begin; first < rows.end; first += at_a_time) {
        int64_t label = labels ? labels[first] : 0;
        int64_t end = mt_min(first + at_a_time, rows.end);
        for (int64_t j = 0; label >= 0 && j < cols; j += LANES) {
            vec total = splat(0);
            for (int64_t row = first; row < end; row++)
                total += load(dy, row * cols + j, cols - j);
            add_to(sums, label * cols + j, cols - j, total);
        }
    }
}

void ISA(column_sum)(const mt_cpu_job *job)
{
    const mt_view *dy = &job->call->in[0];
    const mt_view *parts = &job->call->out[1];
    mt_split split = ISA(split)(mt_rows(dy), dy->cols, parts);
    mt_cpu_for(job, mt_rows(dy), split.per_part, sum_columns);
    ISA(sum_parts)(job->call->out[0].data, parts->data, split.parts, parts->cols, parts->cols);
}

void ISA(add_parts)(const mt_cpu_job *job)
{
    const mt_call *call = job->call;
    const mt_view *parts = &call->in[1];
    float *first = (float *)parts->data + call->attributes.first_col;
    int64_t count = mt_part_count(&call->in[0], parts);
    ISA(sum_parts)(call->out[0].data, first, count, parts->cols, mt_values(&call->out[0]));
}

/* One part of a dot product: the gradients with themselves for their norm, or else x with its weights. */
static void dot_part(const mt_cpu_job *job, mt_range values)
{
    enum { BLOCK = 4096 }; /* short runs in fp32, added up in double, keep a long sum accurate */
    const mt_call *call = job->call;
    const operand b = operand_of(&call->in[1]);
    const operand a = call->op == MT_OP_GRADIENT_NORM ? b : operand_of(&call->in[0]);
    double total = 0;
    for (int64_t first = values.begin; first < values.end; first += BLOCK) {
        int64_t end = mt_min(first + BLOCK, values.end);
        vec sum = splat(0);
        for (int64_t i = first; i < end; i += LANES)
            sum = fma_of(load(a, i, end - i), load(b, i, end - i), sum);
        total += (double)lane_sum(sum);
    }
    ((float *)call->out[1].data)[values.part] = (float)total;
}

static float dot(const mt_cpu_job *job)
{
    const mt_view *parts = &job->call->out[1];
    int64_t count = mt_values(&job->call->in[1]);
    mt_split split = ISA(split)(count, 1, parts);
    float total = 0;
    mt_cpu_for(job, count, split.per_part, dot_part);
    ISA(sum_parts)(&total, parts->data, count > 0 ? split.parts : 0, 1, 1);
    return total;
}

void ISA(weighted_sum)(const mt_cpu_job *job)
{
    *(float *)job->call->out[0].data = dot(job);
}

void ISA(gradient_norm)(const mt_cpu_job *job)
{
    const mt_control *control = job->call->in[0].data;
    if (control->apply)
        mt_update_begin(job->call->out[0].data, &job->call->attributes.adamw, dot(job));
}
