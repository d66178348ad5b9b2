/* rows.c - kernels that move, repeat or pool rows. */
#include "cpu/kernels/kernels.h"

static void transpose_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_view *in = &job->call->in[0];
    const mt_view *out = &job->call->out[0];
    for (int64_t e = r.begin; e < r.end; e++) {
        const operand x = advanced(operand_of(in), e * in->tokens * in->cols);
        const operand y = advanced(operand_of(out), e * out->tokens * out->cols);
        for (int64_t i = 0; i < out->tokens; i += LANES) {
            for (int64_t j = 0; j < out->cols; j += LANES) {
                vec tile[LANES];
                bool inside = j < in->tokens && i < in->cols;
                load_transposed(tile, advanced(x, inside ? j * in->cols + i : 0), in->cols, in->tokens - j,
                                in->cols - i);
                for (int64_t v = 0; v < mt_min(LANES, out->tokens - i); v++)
                    store(y, (i + v) * out->cols + j, out->cols - j, tile[v]);
            }
        }
    }
}

void ISA(transpose)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, y->elements, mt_cpu_grain(y->tokens * y->cols), transpose_elements);
}

static void pool_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_view *in = &job->call->in[0];
    const operand x = operand_of(in);
    const operand y = operand_of(&job->call->out[0]);
    const int64_t cols = in->cols;
    for (int64_t e = r.begin; e < r.end; e++) {
        for (int64_t j = 0; j < cols; j += LANES) {
            vec sum = splat(0);
            for (int64_t row = e * in->tokens; row < (e + 1) * in->tokens; row++)
                sum += load(x, row * cols + j, cols - j);
            store(y, e * cols + j, cols - j, job->call->attributes.factor * sum);
        }
    }
}

void ISA(pool)(const mt_cpu_job *job)
{
    const mt_view *x = &job->call->in[0];
    mt_cpu_for(job, x->elements, mt_cpu_grain(x->tokens * x->cols), pool_elements);
}

static void spread_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_view *out = &job->call->out[0];
    const operand x = operand_of(&job->call->in[0]);
    const operand y = operand_of(out);
    const int64_t cols = out->cols;
    for (int64_t e = r.begin; e < r.end; e++) {
        for (int64_t j = 0; j < cols; j += LANES) {
            vec value = job->call->attributes.factor * load(x, e * cols + j, cols - j);
            for (int64_t row = e * out->tokens; row < (e + 1) * out->tokens; row++)
                store(y, row * cols + j, cols - j, value);
        }
    }
}

void ISA(spread)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, y->elements, mt_cpu_grain(y->tokens * y->cols), spread_elements);
}

static void gather_rows(const mt_cpu_job *job, mt_range r)
{
    const int32_t *indices = job->call->in[1].data;
    const int64_t cols = job->call->out[0].cols;
    for (int64_t row = r.begin; row < r.end; row++) {
        operand y = advanced(operand_of(&job->call->out[0]), row * cols);
        if (indices[row] >= 0)
            copy_values(y, advanced(operand_of(&job->call->in[0]), indices[row] * cols), cols);
        else
            clear_values(y, cols);
    }
}

void ISA(gather)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, y->elements, mt_cpu_grain(y->cols), gather_rows);
}

static void clear_result(const mt_cpu_job *job, mt_range values)
{
    clear_values(advanced(operand_of(&job->call->out[0]), values.begin), values.end - values.begin);
}

/* The range counts through the rows of all sources, one source after another. */
static void scatter_rows(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const int64_t cols = call->out[0].cols;
    int64_t before = 0;
    for (const mt_view *x = call->in; x < call->in + call->in_count; before += x->elements, x += 2) {
        const int32_t *indices = x[1].data;
        for (int64_t row = mt_max(r.begin - before, 0); row < mt_min(r.end - before, x->elements); row++)
            if (indices[row] >= 0)
                copy_values(advanced(operand_of(&call->out[0]), indices[row] * cols),
                            advanced(operand_of(x), row * cols), cols);
    }
}

void ISA(scatter)(const mt_cpu_job *job)
{
    const mt_call *call = job->call;
    int64_t rows = 0;
    for (int i = 0; i < call->in_count; i += 2)
        rows += call->in[i].elements;
    mt_cpu_for(job, mt_values(&call->out[0]), 4 * mt_cpu_grain(1), clear_result);
    mt_cpu_for(job, rows, mt_cpu_grain(call->out[0].cols), scatter_rows);
}

static void pick_rows(const mt_cpu_job *job, mt_range r)
{
    const mt_view *x = &job->call->in[0];
    const mt_view *y = &job->call->out[0];
    const mt_picking *p = &job->call->attributes.picking;
    clear_values(advanced(operand_of(y), r.begin * y->cols), (r.end - r.begin) * y->cols);
    for (int64_t row = r.begin; row < r.end; row++)
        for (int64_t run = 0; run < p->runs; run++)
            copy_values(advanced(operand_of(y), row * y->cols + p->to + run * p->to_stride),
                        advanced(operand_of(x), row * x->cols + p->from + run * p->from_stride), p->length);
}

void ISA(pick)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, mt_rows(y), mt_cpu_grain(y->cols), pick_rows);
}

static const int32_t *range_of(const mt_call *call, int64_t sample)
{
    return (const int32_t *)call->in[1].data + 2 * sample;
}

static float share_in(const mt_call *call, const int32_t *range)
{
    float factor = call->attributes.factor;
    return call->attributes.is_mean ? factor / (float)mt_max(range[1] - range[0], 1) : factor;
}

static void sum_samples(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const int64_t cols = call->out[0].cols;
    for (int64_t sample = r.begin; sample < r.end; sample++) {
        const int32_t *range = range_of(call, sample);
        float share = share_in(call, range);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec sum = splat(0);
            for (int64_t row = range[0]; row < range[1]; row++)
                sum += load(operand_of(&call->in[0]), row * cols + j, cols - j);
            store(operand_of(&call->out[0]), sample * cols + j, cols - j, share * sum);
        }
    }
}

void ISA(sample_sum)(const mt_cpu_job *job)
{
    int64_t samples = job->call->in[1].elements;
    mt_cpu_for(job, samples, mt_cpu_grain(mt_values(&job->call->in[0]) / samples), sum_samples);
}

static void spread_samples(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const int64_t cols = call->out[0].cols;
    for (int64_t sample = r.begin; sample < r.end; sample++) {
        const int32_t *range = range_of(call, sample);
        float share = share_in(call, range);
        for (int64_t row = range[0]; row < range[1]; row++)
            for (int64_t j = 0; j < cols; j += LANES)
                store(operand_of(&call->out[0]), row * cols + j, cols - j,
                      share * load(operand_of(&call->in[0]), sample * cols + j, cols - j));
    }
}

void ISA(sample_spread)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    int64_t samples = job->call->in[1].elements;
    int64_t used = range_of(job->call, samples - 1)[1];
    mt_cpu_for(job, samples, mt_cpu_grain(mt_values(y) / samples), spread_samples);
    clear_values(advanced(operand_of(y), used * y->cols), (y->elements - used) * y->cols);
}
