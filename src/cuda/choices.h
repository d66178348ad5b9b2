/* choices.h - one cuBLASLt algorithm per distinct product, chosen at start-up and checked there.
 *
 * The choice is the first that multiplies ones correctly: of the offered tables, then of the
 * heuristic's candidates. Nothing is timed, so it repeats. Released versions of cuBLASLt have split-K
 * algorithms that drop the end of k for some shapes. The check also loads each algorithm's kernels
 * before any capture. */
#ifndef MT_CUDA_CHOICES_H
#define MT_CUDA_CHOICES_H

#include "base/logger.h"
#include "base/memory.h"
#include "cuda/gemm.h"
#include "graph/algorithms.h"

typedef struct mt_choice {
    struct mt_choice *older;
    mt_gemm gemm;
    bool was_offered;
    cublasLtMatmulAlgo_t rivals[MT_MOST_CANDIDATES - 1]; /* the heuristic's later candidates, unchecked */
    int rival_count;
} mt_choice;

typedef struct mt_choices {
    mt_heap heap;
    mt_lt_queue *on;
    mt_logger logger;
    int32_t *verdict; /* one pinned word */
    mt_choice *newest;
    mt_algorithms algorithms;
    int64_t count, checked, separate_biases;
    json_t *rejections; /* NULL while there are none */
} mt_choices;

/* Makes the empty tables. */
mt_status mt_choices_start(mt_choices *choices, mt_error *err);
/* Does nothing for a problem that is already decided. Overwrites the call's tensors, and waits. */
mt_status mt_choose_gemm(mt_choices *choices, const mt_call *call, mt_error *err);
/* The start-up check of product->algorithm, for the problem that was chosen last. Notes a failure. */
mt_status mt_check_gemm(mt_choices *choices, const mt_gemm *gemm, const mt_call *call, bool *works,
                        mt_error *err);
/* For a call that mt_choose_gemm has seen. */
const mt_gemm *mt_chosen_gemm(const mt_choices *choices, const mt_call *call);
/* Returns how many cuBLASLt calls failed. */
int mt_choices_free(mt_choices *choices);

#endif
