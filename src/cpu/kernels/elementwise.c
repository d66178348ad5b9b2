/* elementwise.c - kernels whose every output value comes from the inputs at the same place. */
#include "cpu/kernels/functions.h"
#include "cpu/kernels/kernels.h"

static void over_values(const mt_cpu_job *job, mt_range_body *body)
{
    mt_cpu_for(job, mt_values(&job->call->out[0]), mt_cpu_grain(1), body);
}

static void over_elements(const mt_cpu_job *job, mt_range_body *body)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, y->elements, mt_cpu_grain(y->tokens * y->cols), body);
}

static void add_values(const mt_cpu_job *job, mt_range r)
{
    const operand a = operand_of(&job->call->in[0]);
    const operand b = operand_of(&job->call->in[1]);
    const operand y = operand_of(&job->call->out[0]);
    for (int64_t i = r.begin; i < r.end; i += LANES)
        store(y, i, r.end - i, load(a, i, r.end - i) + load(b, i, r.end - i));
}

void ISA(add)(const mt_cpu_job *job)
{
    over_values(job, add_values);
}

static void scale_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const operand x = operand_of(&call->in[0]);
    const operand y = operand_of(&call->out[0]);
    const int64_t size = call->in[0].tokens * call->in[0].cols;
    for (int64_t start = r.begin * size; start < r.end * size; start += size) {
        for (int64_t i = 0; i < size; i += LANES) {
            vec value = call->attributes.factor * load(x, start + i, size - i);
            if (call->in_count > 1)
                value *= load(operand_of(&call->in[1]), i, size - i);
            store(y, start + i, size - i, value);
        }
    }
}

void ISA(scale)(const mt_cpu_job *job)
{
    over_elements(job, scale_elements);
}

static void gelu_values(const mt_cpu_job *job, mt_range r)
{
    const operand x = operand_of(&job->call->in[0]);
    const operand y = operand_of(&job->call->out[0]);
    for (int64_t i = r.begin; i < r.end; i += LANES)
        store(y, i, r.end - i, gelu_of(load(x, i, r.end - i)).value);
}

void ISA(gelu)(const mt_cpu_job *job)
{
    over_values(job, gelu_values);
}

static void gelu_grad_values(const mt_cpu_job *job, mt_range r)
{
    const operand dy = operand_of(&job->call->in[0]);
    const operand x = operand_of(&job->call->in[1]);
    const operand dx = operand_of(&job->call->out[0]);
    for (int64_t i = r.begin; i < r.end; i += LANES)
        store(dx, i, r.end - i, load(dy, i, r.end - i) * gelu_of(load(x, i, r.end - i)).derivative);
}

void ISA(gelu_grad)(const mt_cpu_job *job)
{
    over_values(job, gelu_grad_values);
}

static void swish_values(const mt_cpu_job *job, mt_range r)
{
    const mt_attributes *a = &job->call->attributes;
    const operand in = operand_of(&job->call->in[0]);
    const operand y = operand_of(&job->call->out[0]);
    for (int64_t i = r.begin; i < r.end; i += LANES) {
        vec x = load(in, i, r.end - i);
        vec rest;
        store(y, i, r.end - i, x * sigmoid_of(x * (a->factor + a->cubic * x * x), &rest));
    }
}

void ISA(swish)(const mt_cpu_job *job)
{
    over_values(job, swish_values);
}

static void swish_grad_values(const mt_cpu_job *job, mt_range r)
{
    const mt_attributes *a = &job->call->attributes;
    const operand dy = operand_of(&job->call->in[0]);
    const operand in = operand_of(&job->call->in[1]);
    const operand dx = operand_of(&job->call->out[0]);
    for (int64_t i = r.begin; i < r.end; i += LANES) {
        vec derivative = swish_derivative(load(in, i, r.end - i), a->factor, a->cubic);
        store(dx, i, r.end - i, load(dy, i, r.end - i) * derivative);
    }
}

void ISA(swish_grad)(const mt_cpu_job *job)
{
    over_values(job, swish_grad_values);
}

ALWAYS_INLINE operand row_or_only(const mt_view *view, int64_t row)
{
    return advanced(operand_of(view), mt_rows(view) == 1 ? 0 : row * view->cols);
}

static void multiply_rows(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const int64_t cols = call->out[0].cols;
    for (int64_t row = r.begin; row < r.end; row++) {
        const operand a = row_or_only(&call->in[0], row);
        const operand b = row_or_only(&call->in[1], row);
        const operand y = row_or_only(&call->out[0], row);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec c = call->in_count > 2 ? load(row_or_only(&call->in[2], row), j, cols - j) : splat(0);
            store(y, j, cols - j,
                  fma_of(load(a, j, cols - j), load(b, j, cols - j) + call->attributes.offset, c));
        }
    }
}

void ISA(multiply)(const mt_cpu_job *job)
{
    const mt_view *y = &job->call->out[0];
    mt_cpu_for(job, mt_rows(y), mt_cpu_grain(y->cols), multiply_rows);
}

static void drop_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const operand x = operand_of(&call->in[0]);
    const operand y = operand_of(&call->out[0]);
    const int64_t size = call->in[0].tokens * call->in[0].cols;
    /* Rows of whole groups have the same mask as one long row. */
    const int64_t cols = call->in[0].cols % MT_DROP_GROUP == 0 ? size : call->in[0].cols;
    const dropper drop = dropper_of(call->attributes.rate);
    for (int64_t e = r.begin; e < r.end; e++) {
        uint32_t key = element_key(&call->in[1], call->attributes.salt, e);
        for (int64_t row = 0; row * cols < size; row++) {
            const uint32_t seed = row_seed(key, row, cols);
            const int64_t at = e * size + row * cols;
            for (int64_t j = 0; j < cols; j += LANES)
                store(y, at + j, cols - j, keep_factors(drop, seed, j) * load(x, at + j, cols - j));
        }
    }
}

static void drop_paths(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const operand x = operand_of(&call->in[0]);
    const operand y = operand_of(&call->out[0]);
    const int64_t size = call->in[0].tokens * call->in[0].cols;
    const dropper path = dropper_of(call->attributes.rate);
    for (int64_t e = r.begin; e < r.end; e++) {
        float keep = path_factor(path, &call->in[1], call->attributes.salt, e);
        for (int64_t i = 0; i < size; i += LANES)
            store(y, e * size + i, size - i, keep * load(x, e * size + i, size - i));
    }
}

void ISA(dropout)(const mt_cpu_job *job)
{
    over_elements(job, job->call->attributes.per_sample ? drop_paths : drop_elements);
}

/* Each pair (a, b) becomes (a cos - b sin, b cos + a sin). The table holds (cos, sin) at the same offsets
 * as the pair has in its element. */
static void rotate_elements(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const operand x = operand_of(&call->in[0]);
    const operand y = operand_of(&call->out[0]);
    const int64_t size = call->in[0].tokens * call->in[0].cols;
    const ivec even = (lane_numbers() & 1) == 0;
    for (int64_t start = r.begin * size; start < r.end * size; start += size) {
        for (int64_t i = 0; i < size; i += LANES) {
            vec pairs = load(x, start + i, size - i);
            vec table = load(floats_at(call->in[1].data), i, size - i);
            vec swapped = SHUFFLE(table, table, NEIGHBOURS);
            vec cosines = choose(even, table, swapped);
            vec sines = call->attributes.factor * choose(even, -swapped, table);
            store(y, start + i, size - i, fma_of(pairs, cosines, SHUFFLE(pairs, pairs, NEIGHBOURS) * sines));
        }
    }
}

void ISA(rope)(const mt_cpu_job *job)
{
    over_elements(job, rotate_elements);
}

static void measure_pairs(const mt_cpu_job *job, mt_range r)
{
    const float *a = job->call->in[0].data;
    const float *b = job->call->in[1].data;
    float *y = job->call->out[0].data;
    float epsilon = job->call->attributes.epsilon;
    for (int64_t i = r.begin; i < r.end; i++) {
        float u = a[2 * i] - b[2 * i];
        float v = a[2 * i + 1] - b[2 * i + 1];
        y[i] = sqrtf(u * u + v * v + epsilon * epsilon) - epsilon;
    }
}

void ISA(distance)(const mt_cpu_job *job)
{
    over_values(job, measure_pairs);
}

static void differentiate_pairs(const mt_cpu_job *job, mt_range r)
{
    const float *dy = job->call->in[0].data;
    const float *a = job->call->in[1].data;
    const float *b = job->call->in[2].data;
    float *da = job->call->out[0].data;
    float epsilon = job->call->attributes.epsilon;
    for (int64_t i = r.begin; i < r.end; i++) {
        float u = a[2 * i] - b[2 * i];
        float v = a[2 * i + 1] - b[2 * i + 1];
        float length = sqrtf(u * u + v * v + epsilon * epsilon);
        float scale = length > 0 ? dy[i] / length : 0;
        da[2 * i] = scale * u;
        da[2 * i + 1] = scale * v;
    }
}

void ISA(distance_grad)(const mt_cpu_job *job)
{
    mt_cpu_for(job, mt_values(&job->call->in[0]), mt_cpu_grain(2), differentiate_pairs);
}

static vec binary_cross_entropy(vec x, vec target)
{
    vec tail = exp_of(-abs_of(x));
    for (int lane = 0; lane < LANES; lane++)
        tail[lane] = log1pf(tail[lane]);
    return max_of(splat(0), x) - x * target + tail;
}

static void pointwise_loss_values(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const mt_loss_kind kind = call->attributes.loss;
    for (int64_t i = r.begin; i < r.end; i += LANES) {
        vec x = load(operand_of(&call->in[0]), i, r.end - i);
        vec target = load(operand_of(&call->in[1]), i, r.end - i);
        vec error = x - target;
        store(operand_of(&call->out[0]), i, r.end - i,
              kind == MT_SQUARED_ERROR    ? error * error
              : kind == MT_ABSOLUTE_ERROR ? abs_of(error)
                                          : binary_cross_entropy(x, target));
    }
}

void ISA(pointwise_loss)(const mt_cpu_job *job)
{
    over_values(job, pointwise_loss_values);
}

static void pointwise_loss_grad_values(const mt_cpu_job *job, mt_range r)
{
    const mt_call *call = job->call;
    const mt_loss_kind kind = call->attributes.loss;
    for (int64_t i = r.begin; i < r.end; i += LANES) {
        vec x = load(operand_of(&call->in[1]), i, r.end - i);
        vec target = load(operand_of(&call->in[2]), i, r.end - i);
        vec rest;
        vec slope = kind == MT_SQUARED_ERROR    ? 2.0F * (x - target)
                    : kind == MT_ABSOLUTE_ERROR ? only(x > target, splat(1)) - only(x < target, splat(1))
                                                : sigmoid_of(x, &rest) - target;
        store(operand_of(&call->out[0]), i, r.end - i, load(operand_of(&call->in[0]), i, r.end - i) * slope);
    }
}

void ISA(pointwise_loss_grad)(const mt_cpu_job *job)
{
    over_values(job, pointwise_loss_grad_values);
}
