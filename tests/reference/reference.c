/* reference.c - the references of the ops that draw no random numbers, each op's tolerance, and the
 * shadow. */
#include "reference/reference.h"

#include "opcheck/compare.h"
#include "support/suite.h"

void mt_reference_linear(const mt_operands *o)
{
    int64_t k = o->call->in[0].cols, n = o->call->out[0].cols;
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        for (int64_t j = 0; j < n; j++) {
            double sum = o->in[2][j];
            for (int64_t i = 0; i < k; i++)
                sum += o->in[0][row * k + i] * o->in[1][j * k + i];
            o->out[0][row * n + j] = sum;
        }
    }
}

void mt_reference_linear_dx(const mt_operands *o)
{
    int64_t n = o->call->in[0].cols, k = o->call->out[0].cols;
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        for (int64_t i = 0; i < k; i++) {
            double sum = 0;
            for (int64_t j = 0; j < n; j++)
                sum += o->in[0][row * n + j] * o->in[1][j * k + i];
            o->out[0][row * k + i] = sum;
        }
    }
}

void mt_reference_linear_dw(const mt_operands *o)
{
    int64_t n = o->call->in[0].cols, k = o->call->in[1].cols;
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++)
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = 0; i < k; i++)
                o->out[0][j * k + i] += o->in[0][row * n + j] * o->in[1][row * k + i];
}

void mt_reference_small_linear(const mt_operands *o)
{
    mt_reference_linear(o);
}

void mt_reference_small_linear_dx(const mt_operands *o)
{
    mt_reference_linear_dx(o);
}

void mt_reference_small_linear_dw(const mt_operands *o)
{
    mt_reference_linear_dw(o);
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++)
        for (int64_t j = 0; j < mt_values(&o->call->out[1]); j++)
            o->out[1][j] += o->in[0][row * o->call->in[0].cols + j];
}

void mt_reference_add_parts(const mt_operands *o)
{
    const mt_view *parts = &o->call->in[1];
    for (int64_t part = 0; part < mt_part_count(&o->call->in[0], parts); part++)
        for (int64_t i = 0; i < mt_values(&o->call->out[0]); i++)
            o->out[0][i] += o->in[1][part * parts->cols + o->call->attributes.first_col + i];
}

void mt_reference_column_sum(const mt_operands *o)
{
    int64_t cols = o->call->in[0].cols;
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        int64_t label = o->call->in_count > 1 ? ((const int32_t *)o->call->in[1].data)[row] : 0;
        for (int64_t j = 0; label >= 0 && j < cols; j++)
            o->out[0][label * cols + j] += o->in[0][row * cols + j];
    }
}

void mt_reference_layer_norm(const mt_operands *o)
{
    int64_t cols = o->call->in[0].cols;
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        const double *x = o->in[0] + row * cols;
        double mean = 0, variance = 0;
        for (int64_t j = 0; j < cols; j++)
            mean += x[j] / (double)cols;
        for (int64_t j = 0; j < cols; j++)
            variance += (x[j] - mean) * (x[j] - mean) / (double)cols;
        double deviation = sqrt(variance + 1e-5);
        for (int64_t j = 0; j < cols; j++)
            o->out[0][row * cols + j] = (x[j] - mean) / deviation * o->in[1][j] + o->in[2][j];
        o->out[1][2 * row] = mean;
        o->out[1][2 * row + 1] = 1 / deviation;
    }
}

/* The chain rule through the mean and the variance, one after the other. */
void mt_reference_layer_norm_grad(const mt_operands *o)
{
    int64_t cols = o->call->in[0].cols;
    const double *weight = o->in[3];
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        const double *dy = o->in[0] + row * cols, *x = o->in[1] + row * cols;
        double mean = o->in[2][2 * row], inverse = o->in[2][2 * row + 1];
        double by_mean = 0, by_variance = 0;
        for (int64_t j = 0; j < cols; j++) {
            by_mean -= dy[j] * weight[j] * inverse;
            by_variance -= dy[j] * weight[j] * (x[j] - mean) * inverse * inverse * inverse / 2;
            o->out[1][j] += dy[j] * (x[j] - mean) * inverse;
            o->out[2][j] += dy[j];
        }
        for (int64_t j = 0; j < cols; j++)
            o->out[0][row * cols + j] =
                dy[j] * weight[j] * inverse + (by_mean + by_variance * 2 * (x[j] - mean)) / (double)cols;
    }
}

static int64_t result_values(const mt_operands *o)
{
    return mt_values(&o->call->out[0]);
}

void mt_reference_add(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = o->in[0][i] + o->in[1][i];
}

void mt_reference_scale(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++) {
        double entry = o->call->in_count > 1 ? o->in[1][i % mt_values(&o->call->in[1])] : 1;
        o->out[0][i] = o->call->attributes.factor * o->in[0][i] * entry;
    }
}

double mt_exact_gelu(double x)
{
    return x * erfc(-x / M_SQRT2) / 2;
}

double mt_exact_gelu_derivative(double x)
{
    return erfc(-x / M_SQRT2) / 2 + x * exp(-x * x / 2) / sqrt(2 * M_PI);
}

void mt_reference_gelu(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = mt_exact_gelu(o->in[0][i]);
}

void mt_reference_gelu_grad(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = o->in[0][i] * mt_exact_gelu_derivative(o->in[1][i]);
}

static double swish_argument(const mt_operands *o, double x)
{
    return o->call->attributes.factor * x + o->call->attributes.cubic * x * x * x;
}

void mt_reference_swish(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = o->in[0][i] * (1 + tanh(swish_argument(o, o->in[0][i]) / 2)) / 2;
}

void mt_reference_swish_grad(const mt_operands *o)
{
    const mt_attributes *a = &o->call->attributes;
    for (int64_t i = 0; i < result_values(o); i++) {
        double x = o->in[1][i], t = tanh(swish_argument(o, x) / 2);
        o->out[0][i] =
            o->in[0][i] * ((1 + t) / 2 + x * (1 - t * t) / 4 * (a->factor + 3.0 * a->cubic * x * x));
    }
}

void mt_reference_multiply(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++) {
        double c = o->call->in_count > 2 ? o->in[2][i % mt_values(&o->call->in[2])] : 0;
        o->out[0][i] =
            o->in[0][i] * (o->in[1][i % mt_values(&o->call->in[1])] + o->call->attributes.offset) + c;
    }
}

void mt_reference_pick(const mt_operands *o)
{
    const mt_picking *p = &o->call->attributes.picking;
    int64_t x_cols = o->call->in[0].cols, y_cols = o->call->out[0].cols;
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = 0;
    for (int64_t row = 0; row < mt_rows(&o->call->out[0]); row++)
        for (int64_t run = 0; run < p->runs; run++)
            for (int64_t i = 0; i < p->length; i++)
                o->out[0][row * y_cols + p->to + run * p->to_stride + i] =
                    o->in[0][row * x_cols + p->from + run * p->from_stride + i];
}

/* This also serves for the spread, which is the sum's transpose. */
void mt_reference_sample_sum(const mt_operands *o)
{
    const int32_t *ranges = o->call->in[1].data;
    int64_t cols = o->call->out[0].cols;
    bool spreads = o->call->op == MT_OP_SAMPLE_SPREAD;
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = 0;
    for (int64_t sample = 0; sample < o->call->in[1].elements; sample++, ranges += 2) {
        double count = o->call->attributes.is_mean ? ranges[1] - ranges[0] : 1;
        for (int64_t i = ranges[0] * cols; i < ranges[1] * cols; i++) {
            int64_t total = sample * cols + i % cols;
            o->out[0][spreads ? i : total] +=
                o->call->attributes.factor * o->in[0][spreads ? total : i] / count;
        }
    }
}

void mt_reference_sample_spread(const mt_operands *o)
{
    mt_reference_sample_sum(o);
}

void mt_reference_rope(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i += 2) {
        const double *entry = o->in[1] + i % mt_values(&o->call->in[1]);
        double angle = o->call->attributes.factor * atan2(entry[1], entry[0]);
        o->out[0][i] = o->in[0][i] * cos(angle) - o->in[0][i + 1] * sin(angle);
        o->out[0][i + 1] = o->in[0][i] * sin(angle) + o->in[0][i + 1] * cos(angle);
    }
}

/* Angle `index` of the row's half table. */
static double grid_angle(const mt_operands *o, int64_t row, int64_t index)
{
    const mt_view *places = &o->call->in[MT_GRID_ROPE_PLACES], *tables = &o->call->in[MT_GRID_ROPE_TABLES];
    const int32_t *given = (const int32_t *)places->data + row * places->cols;
    int64_t number = mt_max(given[places->cols - 1], 0);
    int64_t place[] = {number / tables[2].tokens / tables[1].tokens,
                       number / tables[2].tokens % tables[1].tokens, number % tables[2].tokens};
    int axis = 0;
    for (; axis < 2 && index >= tables[axis].cols / 2; axis++)
        index -= tables[axis].cols / 2;
    int64_t position = places->cols == 3 ? mt_max(given[axis], 0) : place[axis];
    const double *entry = o->in[MT_GRID_ROPE_TABLES + axis] + position * tables[axis].cols + 2 * index;
    return atan2(entry[1], entry[0]);
}

void mt_reference_grid_rope(const mt_operands *o)
{
    const mt_attributes *at = &o->call->attributes;
    const mt_view *tables = &o->call->in[MT_GRID_ROPE_TABLES];
    int64_t size = tables[0].cols + tables[1].cols + tables[2].cols, cols = o->call->in[0].cols;
    memcpy(o->out[0], o->in[0], (size_t)result_values(o) * sizeof(double));
    for (int64_t row = 0; row < mt_rows(&o->call->in[0]); row++) {
        for (int64_t j = 0; j < at->heads * size; j += 2) {
            const double *x = o->in[0] + row * cols + j;
            double *y = o->out[0] + row * cols + j;
            double a = grid_angle(o, row, at->is_doubled ? j % (size / 2) : j % size / 2);
            double b = at->is_doubled ? grid_angle(o, row, (j + 1) % (size / 2)) : a;
            y[0] = x[0] * cos(a) + x[1] * (at->factor > 0 ? -sin(a) : sin(b));
            y[1] = x[1] * cos(b) + x[0] * (at->factor > 0 ? sin(b) : -sin(a));
        }
    }
}

void mt_reference_transpose(const mt_operands *o)
{
    const mt_view *x = &o->call->in[0], *y = &o->call->out[0];
    double *next = o->out[0];
    for (int64_t e = 0; e < y->elements; e++)
        for (int64_t i = 0; i < y->tokens; i++)
            for (int64_t j = 0; j < y->cols; j++)
                *next++ = j < x->tokens && i < x->cols ? o->in[0][(e * x->tokens + j) * x->cols + i] : 0;
}

void mt_reference_pool(const mt_operands *o)
{
    const mt_view *x = &o->call->in[0];
    for (int64_t i = 0; i < result_values(o); i++) {
        double sum = 0;
        for (int64_t token = 0; token < x->tokens; token++)
            sum += o->in[0][(i / x->cols * x->tokens + token) * x->cols + i % x->cols];
        o->out[0][i] = o->call->attributes.factor * sum;
    }
}

void mt_reference_spread(const mt_operands *o)
{
    const mt_view *y = &o->call->out[0];
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] =
            o->call->attributes.factor * o->in[0][i / (y->tokens * y->cols) * y->cols + i % y->cols];
}

void mt_reference_gather(const mt_operands *o)
{
    const int32_t *indices = o->call->in[1].data;
    int64_t cols = o->call->out[0].cols;
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = indices[i / cols] < 0 ? 0 : o->in[0][indices[i / cols] * cols + i % cols];
}

void mt_reference_scatter(const mt_operands *o)
{
    int64_t cols = o->call->out[0].cols;
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = 0;
    for (int source = 0; source < o->call->in_count; source += 2) {
        const int32_t *indices = o->call->in[source + 1].data;
        for (int64_t i = 0; i < mt_values(&o->call->in[source]); i++)
            if (indices[i / cols] >= 0)
                o->out[0][indices[i / cols] * cols + i % cols] = o->in[source][i];
    }
}

static double smooth_length(const mt_operands *o, const double *a, const double *b)
{
    return hypot(hypot(a[0] - b[0], a[1] - b[1]), o->call->attributes.epsilon);
}

void mt_reference_distance(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++)
        o->out[0][i] = smooth_length(o, o->in[0] + 2 * i, o->in[1] + 2 * i) - o->call->attributes.epsilon;
}

void mt_reference_distance_grad(const mt_operands *o)
{
    for (int64_t i = 0; i < result_values(o); i++) {
        double length = smooth_length(o, o->in[1] + i / 2 * 2, o->in[2] + i / 2 * 2);
        o->out[0][i] = length == 0 ? 0 : o->in[0][i / 2] * (o->in[1][i] - o->in[2][i]) / length;
    }
}

void mt_reference_weighted_sum(const mt_operands *o)
{
    o->out[0][0] = 0;
    for (int64_t i = 0; i < mt_values(&o->call->in[0]); i++)
        o->out[0][0] += o->in[0][i] * o->in[1][i];
}

#define WORD_OF(field) (offsetof(mt_update, field) / sizeof(int32_t))

/* As PyTorch's clip_grad_norm_, except that a step whose norm is not finite is not counted. */
void mt_reference_gradient_norm(const mt_operands *o)
{
    const mt_control *control = o->call->in[0].data;
    const mt_adamw *adamw = &o->call->attributes.adamw;
    mt_update update = *(const mt_update *)o->call->out[0].data;
    if (control->apply) {
        double squares = 0;
        for (int64_t i = 0; i < mt_values(&o->call->in[1]); i++)
            squares += o->in[1][i] * o->in[1][i];
        update.applied += isfinite(squares) ? 1 : 0;
        double t = fmax((double)update.applied, 1);
        update.gradient_norm = (float)sqrt(squares);
        update.clip_scale =
            adamw->max_norm > 0 ? (float)fmin(1, adamw->max_norm / (sqrt(squares) + 1e-6)) : 1;
        update.first_correction = (float)(1 / (1 - pow(adamw->beta1, t)));
        update.second_correction = (float)(1 / (1 - pow(adamw->beta2, t)));
    }
    mt_view_to_doubles(&(mt_view){&update.applied, 1, 1, 2, MT_I32}, o->out[0] + WORD_OF(applied));
    o->out[0][WORD_OF(gradient_norm)] = update.gradient_norm;
    o->out[0][WORD_OF(clip_scale)] = update.clip_scale;
    o->out[0][WORD_OF(first_correction)] = update.first_correction;
    o->out[0][WORD_OF(second_correction)] = update.second_correction;
}

/* Algorithm 2 of Loshchilov and Hutter, with the decay scaled by the rate as in PyTorch. */
void mt_reference_adamw(const mt_operands *o)
{
    const mt_control *control = o->call->in[0].data;
    const mt_update *update = o->call->in[1].data;
    const mt_adamw *a = &o->call->attributes.adamw;
    double *w = o->out[0], *gradients = o->out[1], *m = o->out[2], *v = o->out[3];
    for (int64_t i = 0; control->apply && i < result_values(o); i++) {
        double g = gradients[i] * update->clip_scale;
        gradients[i] = 0;
        if (!isfinite(update->gradient_norm))
            continue;
        m[i] = a->beta1 * m[i] + (1 - a->beta1) * g;
        v[i] = a->beta2 * v[i] + (1 - a->beta2) * g * g;
        double mean = m[i] / (1 - pow(a->beta1, (double)update->applied));
        double square = v[i] / (1 - pow(a->beta2, (double)update->applied));
        w[i] -= control->learning_rate * (mean / (sqrt(square) + a->epsilon) + a->weight_decay * w[i]);
        if (o->call->out[4].cols > 0)
            o->out[4][i] = w[i];
        if (a->ema_rate > 0)
            o->out[5][i] = (1 - a->ema_rate) * o->out[5][i] + a->ema_rate * w[i];
    }
}

double mt_reference_tolerance(mt_op_id op)
{
    switch (op) {
    case MT_OP_TRANSPOSE:
    case MT_OP_CHUNK_SPREAD:
    case MT_OP_GATHER:
    case MT_OP_SCATTER:
    case MT_OP_APPEND:
        return 0;
    case MT_OP_ATTENTION: /* sharp scores reach 100, and a probability takes on their absolute error */
    case MT_OP_ATTENTION_GRAD:
    case MT_OP_FLASH_ATTENTION:
    case MT_OP_FLASH_ATTENTION_GRAD:
    case MT_OP_DECODE_ATTENTION:
        return 1e-5;
    case MT_OP_INTRUSION: /* a short gap is the difference of long ones */
    case MT_OP_LINEAR:    /* sums of thousands */
    case MT_OP_LINEAR_DX:
    case MT_OP_LINEAR_DW:
    case MT_OP_SMALL_LINEAR:
    case MT_OP_SMALL_LINEAR_DX:
    case MT_OP_SMALL_LINEAR_DW:
    case MT_OP_WEIGHTED_SUM:
    case MT_OP_LAYER_NORM: /* a mean of 30 deviations */
    case MT_OP_ADALN:
    case MT_OP_RESIDUAL:
    case MT_OP_MIXER:
    case MT_OP_MIXER_GRAD:
        return 5e-6;
    case MT_OP_COLUMN_SUM:
    case MT_OP_ADD_PARTS:
    case MT_OP_CHUNK_SUM:
    case MT_OP_LAYER_NORM_GRAD:
    case MT_OP_ADALN_GRAD:
    case MT_OP_ACTIVATE_GRAD:
    case MT_OP_RESIDUAL_GRAD:
        return 2e-6;
    default:
        return 5e-7;
    }
}

static mt_reference_op *const ops[MT_OP_COUNT] = {
#define MT_OP(id, name, ...) mt_reference_##name,
#include "graph/ops.def"
};

void mt_reference_run(const mt_shadow *shadow, const mt_call *call)
{
    for (; call; call = call->next) {
        mt_operands o = {.call = call};
        for (int i = 0; i < call->in_count; i++)
            o.in[i] = mt_shadow_values(shadow, &call->in[i]);
        for (int i = 0; i < call->out_count; i++)
            o.out[i] = mt_shadow_values(shadow, &call->out[i]);
        ops[call->op](&o);
    }
}

mt_shadow mt_shadow_of(mt_op_check *check)
{
    mt_error err;
    double *values = mt_heap_alloc(&check->heap, (size_t)check->bytes / 4 * 3, sizeof(double), &err);
    ck_assert_msg(values, "%s", err.message);
    return (mt_shadow){check->host_copy, values, values + check->bytes / 4};
}

double *mt_shadow_values(const mt_shadow *shadow, const mt_view *view)
{
    int64_t offset = (const char *)view->data - shadow->host_copy;
    return view->type == MT_BF16 ? shadow->narrow + offset / 2 : shadow->wide + offset / 4;
}

void mt_shadow_load(const mt_shadow *shadow, const mt_view *view)
{
    mt_view_to_doubles(view, mt_shadow_values(shadow, view));
}
