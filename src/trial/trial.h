/* trial.h - a case, planned in one precision, with an image of its arena on the host.
 *
 * A trial is walked a call at a time, and all that run a call start from the same image. So
 * rounding never builds up, bounds can be tight, and a mismatch names the kernel at fault. */
#ifndef MT_TRIAL_TRIAL_H
#define MT_TRIAL_TRIAL_H

#include "graph/plan.h"
#include "trial/case.h"

typedef struct mt_trial {
    mt_heap heap;
    const mt_case *spec;
    mt_blueprint blueprint;
    mt_graph graph;
    mt_counts capacity;
    mt_plan plan;
    char *image;       /* the arena without its workspace, then a margin */
    int64_t bytes;     /* of the image */
    mt_call_list list; /* its views point into the image */
} mt_trial;

/* `fusion` may be NULL, and counts only for a fused case. The image still needs mt_trial_seed.
 * On failure too, free the trial. It may not be moved. */
mt_status mt_trial_open(mt_trial *trial, const mt_case *spec, mt_dtype activation, const mt_fusion *fusion,
                        mt_error *err);
void mt_trial_free(mt_trial *trial);

/* A fused case is about its fused calls alone: the plain cases cover the others. */
bool mt_trial_is_about(const mt_trial *trial, const mt_call *call);
/* A fused case of which the fusion takes nothing. */
bool mt_trial_is_moot(const mt_trial *trial);

/* seed.c. Fill inputs, weights and state from the case's name, and all else with NaN. */
void mt_trial_seed(mt_trial *trial);
/* seed.c. NaN in either type, and unlike its neighbours, so that a copy of it shows as a write. */
void mt_poison(char *arena, int64_t offset, int64_t bytes);

/* Below, `after` is the image as some device left it after `call`. */

/* The same tensor in `after`. */
mt_view mt_trial_view_in(const mt_trial *trial, const mt_view *view, char *after);
/* The offset of the first changed byte that is in none of the call's results, or -1. */
int64_t mt_trial_stray_write(const mt_trial *trial, const mt_call *call, const char *after);
/* Take over the call's results, and turn the tensors whose life ends with it to NaN. */
void mt_trial_advance(mt_trial *trial, const mt_call *call, const char *after);

#endif
