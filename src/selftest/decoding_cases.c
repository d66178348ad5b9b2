#include "selftest/decoding_cases.h"

#include "opcheck/graphs.h"

static mt_value constant_rows(mt_scope s, int axis, int64_t cols)
{
    return mt_case_constant(s, mt_case_activation(s), (mt_shape){axis, 1, cols});
}

/* Decoding has no gradient, and every case needs one, so a variable scales the result. */
static void finish(mt_scope s, mt_value y)
{
    mt_value x = mt_case_variable(s, "x", mt_case_activation(s), mt_shape_of(s, y));
    mt_case_finish(s, mt_multiply(s, x, y, 0, MT_NONE));
}

void mt_case_cached_attention(mt_scope s, const mt_case *c)
{
    mt_cache cache = {c->tokens + c->outputs};
    mt_value y = constant_rows(s, MT_SAMPLES, c->cols);
    for (int64_t pass = 0; pass < c->tokens; pass++) {
        mt_append(s, &cache, constant_rows(s, MT_SAMPLES, 2 * c->cols));
        y = mt_attend_to_cache(s, y, &cache, c->count);
    }
    finish(s, y);
}

void mt_case_range_attention(mt_scope s, const mt_case *c)
{
    mt_value q = constant_rows(s, MT_SAMPLES, c->cols);
    mt_value kv = constant_rows(s, MT_CASE_OTHERS, 2 * c->cols);
    finish(s, mt_attend_to_range(s, q, kv, mt_case_ranges(s, MT_CASE_OTHERS), c->count));
}
