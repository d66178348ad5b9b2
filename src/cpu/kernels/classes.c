/* classes.c - argmax and cross-entropy, on rows of fp32 logits. */
#include "cpu/kernels/functions.h"
#include "cpu/kernels/kernels.h"

static int64_t first_largest(const float *logits, int64_t classes)
{
    int64_t best = 0;
    for (int64_t j = 1; j < classes; j++)
        best = logits[j] > logits[best] ? j : best;
    return best;
}

static void argmax_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_view *logits = &job->call->in[0];
    int32_t *labels = job->call->out[0].data;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *values = (const float *)logits->data + row * logits->cols;
        bool is_finite = true;
        for (int64_t j = 0; j < logits->cols; j++)
            is_finite &= fabsf(values[j]) < INFINITY;
        labels[row] = is_finite ? (int32_t)first_largest(values, logits->cols) : -1;
    }
}

void ISA(argmax)(const mt_cpu_job *job)
{
    const mt_view *logits = &job->call->in[0];
    mt_cpu_for(job, mt_rows(logits), mt_cpu_grain(logits->cols), argmax_rows);
}

static void cross_entropy_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const int64_t classes = call->in[0].cols;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        float *logits = (float *)call->in[0].data + row * classes;
        int32_t label = ((const int32_t *)call->in[1].data)[row];
        int64_t best = first_largest(logits, classes);
        vec sum = splat(0);
        for (int64_t j = 0; j < classes; j += LANES)
            sum += only(first_lanes(classes - j),
                        exp_of(load(floats_at(logits), j, classes - j) - logits[best]));
        float above_peak = logf(lane_sum(sum));
        ((float *)call->out[0].data)[row] = label < 0 ? 0 : logits[best] - logits[label] + above_peak;
        ((float *)call->out[1].data)[row] = label == best ? 1 : 0;
        ((float *)call->out[2].data)[row] = logits[best] + above_peak;
    }
}

void ISA(cross_entropy)(const mt_cpu_job *job)
{
    const mt_view *logits = &job->call->in[0];
    mt_cpu_for(job, mt_rows(logits), mt_cpu_grain(logits->cols), cross_entropy_rows);
}

static void differentiate_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const int64_t classes = call->in[1].cols;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const operand logits = advanced(operand_of(&call->in[1]), row * classes);
        int32_t label = ((const int32_t *)call->in[2].data)[row];
        float log_sum = ((const float *)call->in[3].data)[row];
        float dy = label < 0 ? 0 : ((const float *)call->in[0].data)[row];
        for (int64_t j = 0; j < classes; j += LANES) {
            vec wanted = only(lane_numbers() + (int32_t)j == label, splat(1));
            store(operand_of(&call->out[0]), row * classes + j, classes - j,
                  dy * (exp_of(load(logits, j, classes - j) - log_sum) - wanted));
        }
    }
}

void ISA(cross_entropy_grad)(const mt_cpu_job *job)
{
    const mt_view *dx = &job->call->out[0];
    mt_cpu_for(job, mt_rows(dx), mt_cpu_grain(dx->cols), differentiate_rows);
}
