/* choices.h - choose and check one cuBLASLt algorithm for each distinct GEMM problem, at start-up.
 *
 * Algorithms are tried in order: the one in the run's record, the one in the algorithm cache, then the
 * candidates of cuBLASLt's heuristic. The first that multiplies matrices of ones correctly is chosen. Nothing
 * is timed, so the choice repeats.
 *
 * The check is needed because released versions of cuBLASLt have split-K algorithms that leave out the end of
 * k for some shapes. It also loads each algorithm's kernels before any graph is captured. */
#ifndef MT_CUDA_CHOICES_H
#define MT_CUDA_CHOICES_H

#include "base/logger.h"
#include "base/memory.h"
#include "cuda/gemm.h"
#include "graph/algorithms.h"

/* The algorithm for one problem. */
typedef struct mt_choice {
    struct mt_choice *older; /* the next in the list of choices */
    mt_gemm gemm;
    bool was_offered; /* it came from the run's record or the cache, not from the heuristic */
    /* The heuristic's candidates after the chosen one, which tuning may time. They are not yet checked. */
    cublasLtMatmulAlgo_t rivals[MT_MOST_CANDIDATES - 1];
    int rival_count;
} mt_choice;

/* The choices for one device. Its owner sets `on`, `logger` and `verdict`, then calls mt_choices_start. */
typedef struct mt_choices {
    mt_heap heap;
    mt_lt_queue *on;
    mt_logger logger;
    int32_t *verdict;  /* pinned host memory that receives a check's result: not 0 if it was wrong */
    mt_choice *newest; /* the head of the list of choices */
    mt_algorithms algorithms;
    int64_t count;           /* problems that have an algorithm */
    int64_t checked;         /* checks run on the device */
    int64_t separate_biases; /* problems whose bias is added by our kernel, not by cuBLASLt's epilogue */
    json_t *rejections; /* an array with a line of text for each failed check; NULL while there is none */
} mt_choices;

/* Creates the tables of choices->algorithms, all empty. */
mt_status mt_choices_start(mt_choices *choices, mt_error *err);
/* Chooses an algorithm for a GEMM call, unless its problem has one already. Checking overwrites the call's
 * tensors and waits for the device. */
mt_status mt_choose_gemm(mt_choices *choices, const mt_call *call, mt_error *err);
/* Checks gemm->algorithm on matrices of ones, and sets *works. `gemm` must be for the newest choice's
 * problem. A failed check is logged and added to `rejections`, and is no error. */
mt_status mt_check_gemm(mt_choices *choices, const mt_gemm *gemm, const mt_call *call, bool *works,
                        mt_error *err);
/* Returns the GEMM that was chosen for the call's problem, or NULL if there is none yet. */
const mt_gemm *mt_chosen_gemm(const mt_choices *choices, const mt_call *call);
/* Frees all choices and their descriptors. Returns the number of cuBLASLt calls that failed. */
int mt_choices_free(mt_choices *choices);

#endif
