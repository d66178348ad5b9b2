/* chains.c - kernels that pass over rows: LayerNorm, and the fused chains around it and GELU. */
#include "cpu/kernels/functions.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/norm.h"

/* One row's dropout and drop path. Every fused chain ends its inputs with the control record and the
 * identities, from which these come. */
typedef struct row_mask {
    dropper drop, drop_path;
    uint32_t seed; /* of the row */
    float path;    /* drop path's factor for the row */
} row_mask;

ALWAYS_INLINE row_mask start_mask(const mt_call *call)
{
    return (row_mask){dropper_of(call->attributes.rate), dropper_of(call->attributes.path_rate)};
}

ALWAYS_INLINE void move_mask(row_mask *mask, const mt_call *call, int64_t row)
{
    const mt_view *x = &call->in[0];
    const mt_view *control = &call->in[call->in_count - 2];
    int64_t element = x->tokens == 1 ? row : row / x->tokens;
    mask->seed =
        row_seed(element_key(control, call->attributes.salt, element), row - element * x->tokens, x->cols);
    mask->path = path_factor(mask->drop_path, control, call->attributes.path_salt, element);
}

ALWAYS_INLINE vec masked(row_mask mask, int64_t col, vec x)
{
    return dropped(mask.drop, mask.seed, col, x);
}

static void activate_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const int64_t cols = call->in[0].cols;
    row_mask mask = start_mask(call);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        move_mask(&mask, call, row);
        const operand x = row_of(&call->in[0], row);
        const operand y = row_of(&call->out[0], row);
        for (int64_t j = 0; j < cols; j += LANES)
            store(y, j, cols - j, masked(mask, j, gelu_of(load(x, j, cols - j)).value));
    }
}

void ISA(activate)(const mt_cpu_job *job)
{
    const mt_view *x = &job->call->in[0];
    mt_cpu_for(job, mt_rows(x), mt_cpu_grain(x->cols), activate_rows);
}

/* This task's row of `parts`, cleared. */
static operand own_sums(const mt_view *parts, mt_range task)
{
    operand sums = floats_at((float *)parts->data + task.part * parts->cols);
    clear_values(sums, parts->cols);
    return sums;
}

/* Runs `body` over the rows, then adds the parts to the `count` gradients that follow out[0]. */
static void sum_over_rows(const mt_cpu_job *job, mt_range_body *body, int count)
{
    const mt_call *call = job->call;
    const mt_view *parts = &call->out[call->out_count - 1];
    int64_t cols = call->in[0].cols;
    mt_split split = ISA(split)(mt_rows(&call->in[0]), cols, parts);
    mt_cpu_for(job, mt_rows(&call->in[0]), split.per_part, body);
    for (int i = 0; i < count; i++)
        ISA(sum_parts)
    (call->out[1 + i].data, (float *)parts->data + i * cols, split.parts, parts->cols, cols);
}

ALWAYS_INLINE vec activation_derivative(const mt_attributes *a, vec x)
{
    return a->factor == 0 ? gelu_of(x).derivative : swish_derivative(x, a->factor, a->cubic);
}

static void activate_grad_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const int64_t cols = call->in[0].cols;
    const operand sums = own_sums(&call->out[2], rows);
    row_mask mask = start_mask(call);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        move_mask(&mask, call, row);
        const operand dy = row_of(&call->in[0], row);
        const operand x = row_of(&call->in[1], row);
        const operand dx = row_of(&call->out[0], row);
        for (int64_t j = 0; j < cols; j += LANES) {
            vec d = masked(mask, j, load(dy, j, cols - j)) *
                    activation_derivative(&call->attributes, load(x, j, cols - j));
            store(dx, j, cols - j, d);
            add_to(sums, j, cols - j, d);
        }
    }
}

void ISA(activate_grad)(const mt_cpu_job *job)
{
    sum_over_rows(job, activate_grad_rows, 1);
}

static void residual_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const norm n = norm_of(call, &call->in[2], &call->in[3]);
    row_mask mask = start_mask(call);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        move_mask(&mask, call, row);
        const operand skip = row_of(&call->in[0], row);
        const operand branch = row_of(&call->in[1], row);
        const operand sum = row_of(&call->out[0], row);
        for (int64_t j = 0; j < n.cols; j += LANES) {
            vec value = load(skip, j, n.cols - j) + mask.path * masked(mask, j, load(branch, j, n.cols - j));
            store(sum, j, n.cols - j, value);
            storef(rows.scratch + j, value);
        }
        normalise_row(n, row_of(&call->out[1], row), floats_at(rows.scratch),
                      (float *)call->out[2].data + 2 * row);
    }
}

void ISA(residual)(const mt_cpu_job *job)
{
    const mt_view *x = &job->call->in[0];
    mt_cpu_for(job, mt_rows(x), mt_cpu_grain(x->cols), residual_rows);
}

static void residual_grad_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const norm n = norm_of(call, &call->in[3], NULL);
    const operand sums = own_sums(&call->out[5], rows);
    const operand exact = floats_at(rows.scratch);
    const bool has_bias = call->out[3].cols > 0;
    row_mask mask = start_mask(call);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        move_mask(&mask, call, row);
        const operand dsum = row_of(&call->out[0], row);
        const operand dbranch = optional_row_of(&call->out[4], row);
        const operand another = optional_row_of(&call->in[5], row);
        differentiate_row(n, exact, row_of(&call->in[0], row), row_of(&call->in[1], row),
                          (const float *)call->in[2].data + 2 * row, optional_row_of(&call->in[4], row),
                          sums);
        for (int64_t j = 0; j < n.cols; j += LANES) {
            vec d = load(exact, j, n.cols - j);
            if (another.data)
                d += load(another, j, n.cols - j);
            store(dsum, j, n.cols - j, d);
            d = mask.path * masked(mask, j, d);
            if (dbranch.data)
                store(dbranch, j, n.cols - j, d);
            if (has_bias)
                add_to(sums, 2 * n.cols + j, n.cols - j, d);
        }
    }
}

void ISA(residual_grad)(const mt_cpu_job *job)
{
    sum_over_rows(job, residual_grad_rows, job->call->out[3].cols > 0 ? 3 : 2);
}

static void normalise_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const norm n = norm_of(call, &call->in[1], &call->in[2]);
    for (int64_t row = rows.begin; row < rows.end; row++)
        normalise_row(n, row_of(&call->out[0], row), row_of(&call->in[0], row),
                      (float *)call->out[1].data + 2 * row);
}

void ISA(layer_norm)(const mt_cpu_job *job)
{
    const mt_view *x = &job->call->in[0];
    mt_cpu_for(job, mt_rows(x), mt_cpu_grain(x->cols), normalise_rows);
}

static void norm_grad_rows(const mt_cpu_job *job, mt_range rows)
{
    const mt_call *call = job->call;
    const norm n = norm_of(call, &call->in[3], NULL);
    const operand sums = own_sums(&call->out[3], rows);
    for (int64_t row = rows.begin; row < rows.end; row++)
        differentiate_row(n, row_of(&call->out[0], row), row_of(&call->in[0], row), row_of(&call->in[1], row),
                          (const float *)call->in[2].data + 2 * row, floats_at(NULL), sums);
}

void ISA(layer_norm_grad)(const mt_cpu_job *job)
{
    sum_over_rows(job, norm_grad_rows, 2);
}
