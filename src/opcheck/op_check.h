/* op_check.h - an op check: one case, planned in one precision, with a host copy of its arena.
 *
 * The caller walks through the calls one at a time, and every device that runs a call starts from the same
 * host copy. So rounding errors never build up, bounds can be tight, and a mismatch names the kernel at
 * fault. */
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
    char *host_copy;   /* the arena without its workspace, followed by a margin */
    int64_t bytes;     /* the size of the host copy */
    mt_call_list list; /* the calls, whose views point into the host copy */
} mt_op_check;

/* Build and plan a case. `fusion` may be NULL, and is used only for a fused case. Call mt_op_check_seed
 * next. Free the check even if this fails. It points into itself, so it must not be moved. */
mt_status mt_op_check_open(mt_op_check *check, const mt_case *spec, mt_dtype activation,
                           const mt_fusion *fusion, mt_error *err);
void mt_op_check_free(mt_op_check *check);

/* Whether `call` should be compared. In a fused case only fused calls and groups are, since plain cases
 * cover the rest. */
bool mt_op_check_covers(const mt_op_check *check, const mt_call *call);
/* Whether this is a fused case in which nothing was fused or grouped, so that there is nothing to compare. */
bool mt_op_check_is_empty(const mt_op_check *check);

/* Fill the inputs, weights and optimiser state with values seeded by the case's name, and all else with
 * NaN. */
void mt_op_check_seed(mt_op_check *check);
/* Fill memory with words that are NaN as both fp32 and bf16. Neighbouring words differ, so that even a
 * stray copy of one shows as a write. */
void mt_poison(char *arena, int64_t offset, int64_t bytes);

/* In the functions below, `after` is a copy of the arena as some device left it after running `call`, which
 * stands for its whole group. */

/* The view of the same tensor in `after`. */
mt_view mt_op_check_view_in(const mt_op_check *check, const mt_view *view, char *after);
/* The offset of the first changed byte that is in none of the call's results, or -1. */
int64_t mt_op_check_stray_write(const mt_op_check *check, const mt_call *call, const char *after);
/* Move on to the next call: copy this call's results into the host copy, and fill the tensors whose life
 * ends here with NaN. */
void mt_op_check_advance(mt_op_check *check, const mt_call *call, const char *after);

#endif
