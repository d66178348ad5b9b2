/* compare.h - how far a call's results are from the wanted ones.
 *
 * The error is the largest absolute difference, divided by the largest wanted magnitude. The part of each
 * difference that rounding to bf16 explains is taken off first, so one bound serves both precisions. */
#ifndef MT_OPCHECK_COMPARE_H
#define MT_OPCHECK_COMPARE_H

#include "opcheck/op_check.h"

/* One result of a call, with what is needed to judge its error. */
typedef struct mt_result {
    mt_view view;
    /* The least magnitude to divide the error by. For a sum it is that of a typical total, since terms may
     * cancel while their rounding errors stay. */
    double least_size;
    bool may_be_nan;
    const mt_view *bias; /* the bias of a GEMM, or NULL: a GPU may round both before and after adding it */
} mt_result;

/* List a call's results, without its scratch and with an mt_update split into its members. Returns how
 * many. */
int mt_results_of(const mt_op_check *check, const mt_call *call, mt_result results[MT_MAX_RESULTS]);

/* The error allowed where mt_rounds_within holds. Tensor cores and a CPU's dot products take bf16, so a
 * kernel on them rounds what it passes from one GEMM to the next. Each rounding is up to 4e-3, but they
 * average out over a GEMM's terms. */
#define MT_MOST_ROUNDED_ERROR 1e-2
bool mt_rounds_within(const mt_backend *backend, const mt_device *device, const mt_call *call);

void mt_view_to_doubles(const mt_view *view, double *values);

/* The error of `got`, which is `result` in another copy of the arena. A bf16 value may be off by `steps`
 * units in its last place at no cost. The error is infinite if an integer differs, or for an unexpected
 * NaN or infinity. */
double mt_result_error(const mt_result *result, const mt_view *got, const double *wanted, double steps);

#endif
