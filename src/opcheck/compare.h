/* compare.h - how far a call's results are from the wanted ones.
 *
 * The error is the largest difference, over the size of the largest wanted value. What rounding to
 * bf16 explains is first taken off each difference, so one bound serves both precisions. */
#ifndef MT_OPCHECK_COMPARE_H
#define MT_OPCHECK_COMPARE_H

#include "opcheck/op_check.h"

typedef struct mt_result {
    mt_view view;
    double least_size; /* of what was added up to give it: terms may cancel, and their errors stay */
    bool may_be_nan;
    const mt_view *bias; /* of a product: a GPU may round before adding it, as well as after */
} mt_result;

/* A call's results without its scratch, and with an mt_update taken apart. Returns how many. */
int mt_results_of(const mt_op_check *check, const mt_call *call, mt_result results[MT_MAX_RESULTS]);

/* Tensor cores take bf16, so a fused GPU kernel rounds what it passes from one product to the next.
 * Each rounding is up to 4e-3, but they average out over a product's terms. */
#define MT_MOST_ROUNDED_ERROR 1e-2
bool mt_rounds_within(const mt_backend *backend, const mt_call *call);

void mt_view_to_doubles(const mt_view *view, double *values);

/* `got` is the result in another image. A bf16 value may be off by `steps` of that type for free.
 * Infinite if either side is NaN where none may be. */
double mt_result_error(const mt_result *result, const mt_view *got, const double *wanted, double steps);

#endif
