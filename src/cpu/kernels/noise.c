/* noise.c - random values and the forward diffusion; graph/noise.h has the arithmetic. */
#include "cpu/kernels/kernels.h"

static void draw_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const mt_attributes *a = &call->attributes;
    const uint32_t step_key = ((const mt_control *)call->in[0].data)->step_key;
    const int32_t *identity = call->in[1].data;
    const int64_t size = call->out[0].tokens * call->out[0].cols;
    float *y = call->out[0].data;
    for (int64_t e = r.begin; e < r.end; e++)
        for (int64_t i = 0; i < size; i++)
            y[e * size + i] = a->offset + a->factor * mt_drawn_value(a->draw, step_key, a->salt,
                                                                     identity + 2 * e, (uint32_t)i);
}

void ISA(draw)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, y->elements, mt_cpu_grain(4 * y->tokens * y->cols), draw_elements);
}

static const float *floats_of(const mt_call *call, int input, int64_t element)
{
    return (const float *)call->in[input].data + element * call->in[input].cols;
}

static mt_noising noising_of(const mt_call *call, int64_t e)
{
    return mt_noising_of(call->attributes.schedule, *floats_of(call, MT_DIFFUSE_TIME, e),
                         *floats_of(call, MT_DIFFUSE_PREFIX_END, e),
                         *floats_of(call, MT_DIFFUSE_TIME_SHARE, e),
                         *floats_of(call, MT_DIFFUSE_HAS_PREFIX, e));
}

static void diffuse_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const mt_view *x = &call->out[0];
    const int64_t size = call->in[MT_DIFFUSE_CLEAN].cols;
    for (int64_t e = r.begin; e < r.end; e++) {
        const float *clean = floats_of(call, MT_DIFFUSE_CLEAN, e);
        const float *noise = floats_of(call, MT_DIFFUSE_NOISE, e);
        mt_noising n = noising_of(call, e);
        for (int64_t i = 0; i < x->cols; i++)
            store_one(operand_of(x), e * x->cols + i,
                      i < size ? mt_noised(&n, i / MT_POSE, clean[i], i < MT_POSE ? 0 : noise[i - MT_POSE])
                               : 0);
    }
}

static void write_times(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const mt_view *times = &call->out[1];
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t e = mt_timed_path(call->in[MT_DIFFUSE_RANGES].data, times->tokens, row);
        clear_values(advanced(operand_of(times), row * times->cols), times->cols);
        if (e < 0)
            continue;
        mt_noising n = noising_of(call, e);
        for (int64_t step = 0; step < call->in[MT_DIFFUSE_CLEAN].cols / MT_POSE; step++)
            store_one(operand_of(times), row * times->cols + step, mt_time_of_step(&n, step));
    }
}

void ISA(diffuse)(const mt_cpu_job *job)
{
    const mt_view *x = &job->call->out[0];
    const mt_view *times = &job->call->out[1];
    mt_cpu_for(job, x->elements, mt_cpu_grain(x->cols), diffuse_elements);
    mt_cpu_for(job, mt_rows(times), mt_cpu_grain(times->cols), write_times);
}
