#include "opcheck/compare.h"

static mt_result field_of(const mt_view *record, size_t offset, mt_dtype type, int64_t count)
{
    return (mt_result){{(char *)record->data + offset, 1, 1, count, type}, 1};
}

static int update_fields(const mt_op_check *check, const mt_view *update, mt_result *results)
{
    results[0] = field_of(update, offsetof(mt_update, applied), MT_I32, 2);
    results[1] = field_of(update, offsetof(mt_update, gradient_norm), MT_F32, 1);
    results[1].may_be_nan = isnan(check->spec->planted);
    results[2] = field_of(update, offsetof(mt_update, clip_scale), MT_F32, 1);
    results[3] = field_of(update, offsetof(mt_update, first_correction), MT_F32, 1);
    results[4] = field_of(update, offsetof(mt_update, second_correction), MT_F32, 1);
    return 5;
}

/* How many terms are summed in each value of a result. Seeded values are about 1, so a sum of n is about
 * sqrt(n). */
static int64_t terms_in(const mt_call *call, int result)
{
    const mt_view *x = &call->in[0];
    if (call->op == MT_OP_WEIGHTED_SUM)
        return mt_values(x);
    if (!((mt_ops[call->op].row_sums >> result) & 1))
        return 1;
    /* A Mixer over tokens gives its MLP one row for each column of each element. */
    return call->attributes.over_tokens && result <= MT_MIXER_B2 ? x->elements * x->cols : mt_rows(x);
}

bool mt_rounds_within(const mt_backend *backend, const mt_device *device, const mt_call *call)
{
    if (backend->rounds_within)
        return backend->rounds_within(device, call);
    return mt_ops[call->op].rounds_within && call->in[0].type == MT_BF16;
}

int mt_results_of(const mt_op_check *check, const mt_call *call, mt_result results[MT_MAX_RESULTS])
{
    if (call->op == MT_OP_GRADIENT_NORM)
        return update_fields(check, &call->out[0], results);
    int count = call->out_count - mt_ops[call->op].ends_in_scratch - mt_ops[call->op].has_second_scratch;
    for (int i = 0; i < count; i++)
        results[i] = (mt_result){call->out[i], sqrt((double)mt_max(terms_in(call, i), 1))};
    results[0].bias = call->op == MT_OP_LINEAR ? &call->in[2] : NULL;
    return count;
}

static double value_at(const mt_view *view, int64_t index)
{
    if (view->type == MT_I32)
        return ((const int32_t *)view->data)[index];
    return view->type == MT_BF16 ? mt_from_bf16(((const mt_bf16 *)view->data)[index])
                                 : ((const float *)view->data)[index];
}

void mt_view_to_doubles(const mt_view *view, double *values)
{
    for (int64_t i = 0; i < mt_values(view); i++)
        values[i] = value_at(view, i);
}

/* The gap between neighbouring bf16 values near `value`. */
static double bf16_step(double value)
{
    enum { SIGNIFICANT_BITS = 8 };
    int exponent = 0;
    return frexp(value, &exponent) == 0 ? 0 : ldexp(1, exponent - SIGNIFICANT_BITS);
}

static double rounding_of(const mt_result *result, int64_t index, double got, double wanted, double steps)
{
    if (result->view.type != MT_BF16)
        return 0;
    double step = bf16_step(fmax(fabs(got), fabs(wanted)));
    if (!result->bias)
        return steps * step;
    double before_bias = fabs(wanted - value_at(result->bias, index % result->bias->cols)) + step;
    return steps * step + bf16_step(before_bias) / 2;
}

double mt_result_error(const mt_result *result, const mt_view *got, const double *wanted, double steps)
{
    double size = result->least_size;
    double worst = 0;
    for (int64_t i = 0; i < mt_values(got); i++) {
        double value = value_at(got, i);
        if (isfinite(wanted[i]) && fabs(wanted[i]) > size)
            size = fabs(wanted[i]);
        if (value == wanted[i] || (result->may_be_nan && isnan(value) && isnan(wanted[i])))
            continue;
        if (!isfinite(value) || !isfinite(wanted[i]) || got->type == MT_I32)
            return INFINITY;
        double excess = fabs(value - wanted[i]) - rounding_of(result, i, value, wanted[i], steps);
        worst = excess > worst ? excess : worst;
    }
    return worst / size;
}
