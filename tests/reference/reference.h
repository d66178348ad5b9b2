/* reference.h - every op in float64, as plain loops written from its definition in ops.def.
 *
 * The references share no arithmetic with the back ends. They work on a shadow of an op check's host copy,
 * which has one double for each stored value, so that tensors overlap in the shadow just as they do in the
 * arena. */
#ifndef MT_TESTS_REFERENCE_H
#define MT_TESTS_REFERENCE_H

#include "opcheck/op_check.h"

typedef struct mt_shadow {
    const char *host_copy;
    double *wide, *narrow; /* for values of four bytes, and of two */
} mt_shadow;

/* Allocate a shadow, which is freed with the check. */
mt_shadow mt_shadow_of(mt_op_check *check);
double *mt_shadow_values(const mt_shadow *shadow, const mt_view *view);
/* Copy a tensor from the host copy into the shadow. */
void mt_shadow_load(const mt_shadow *shadow, const mt_view *view);

/* Run a call's reference. It reads floats from the shadow, and integers and records from the host copy.
 * Its results go to the shadow. */
void mt_reference_run(const mt_shadow *shadow, const mt_call *call);

/* The error that a kernel of `op` may have against its reference, as compare.h measures it. One rounding to
 * fp32 is up to 6e-8. */
double mt_reference_tolerance(mt_op_id op);

/* What a reference is given: the call, and where its inputs and results lie in the shadow. */
typedef struct mt_operands {
    const mt_call *call;
    const double *in[MT_MAX_OPERANDS];
    double *out[MT_MAX_RESULTS];
} mt_operands;

typedef void mt_reference_op(const mt_operands *o);

/* The reference of each op: mt_reference_linear, mt_reference_gelu and so on. */
#define MT_OP(id, name, ...) mt_reference_op mt_reference_##name;
#include "graph/ops.def"

double mt_exact_gelu(double x);
double mt_exact_gelu_derivative(double x);

/* One dropout of a call, whose control record is input `control_at`, with the identities after it. */
typedef struct mt_mask {
    const mt_call *call;
    int control_at;
    uint32_t salt;
    double rate;
    bool per_sample;
} mt_mask;

/* 0 or 1 over the chance of being kept, for value `index` of a tensor of [elements, tokens, cols]. */
double mt_mask_factor(mt_mask mask, int64_t index, int64_t tokens, int64_t cols);

#endif
