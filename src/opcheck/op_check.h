/* op_check.h - a case, planned in one precision, with an image of its arena on the host.
 *
 * A trial is walked a call at a time, and all that run a call start from the same image. So
 * rounding never builds up, bounds can be tight, and a mismatch names the kernel at fault. */
#ifndef MT_OPCHECK_OP_CHECK_H
#define MT_OPCHECK_OP_CHECK_H

#include "graph/plan.h"
#include "opcheck/case.h"

typedef struct mt_op_check {
    mt_heap heap;
    const mt_case *spec;
    mt_model_spec model_spec;
    mt_graph graph;
    mt_counts capacity;
    mt_plan plan;
    char *host_copy;   /* the arena without its workspace, then a margin */
    int64_t bytes;     /* of the image */
    mt_call_list list; /* its views point into the image */
} mt_op_check;

/* `fusion` may be NULL, and counts only for a fused case. The image still needs mt_op_check_seed.
 * On failure too, free the trial. It may not be moved. */
mt_status mt_op_check_open(mt_op_check *check, const mt_case *spec, mt_dtype activation,
                           const mt_fusion *fusion, mt_error *err);
void mt_op_check_free(mt_op_check *check);

/* A fused case is about its fused calls alone: the plain cases cover the others. */
bool mt_op_check_is_about(const mt_op_check *check, const mt_call *call);
/* A fused case of which the fusion takes nothing. */
bool mt_op_check_is_moot(const mt_op_check *check);

/* seed.c. Fill inputs, weights and state from the case's name, and all else with NaN. */
void mt_op_check_seed(mt_op_check *check);
/* seed.c. NaN in either type, and unlike its neighbours, so that a copy of it shows as a write. */
void mt_poison(char *arena, int64_t offset, int64_t bytes);

/* Below, `after` is the image as some device left it after `call`. */

/* The same tensor in `after`. */
mt_view mt_op_check_view_in(const mt_op_check *check, const mt_view *view, char *after);
/* The offset of the first changed byte that is in none of the call's results, or -1. */
int64_t mt_op_check_stray_write(const mt_op_check *check, const mt_call *call, const char *after);
/* Take over the call's results, and turn the tensors whose life ends with it to NaN. */
void mt_op_check_advance(mt_op_check *check, const mt_call *call, const char *after);

#endif
