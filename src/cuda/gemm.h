/* gemm.h - a Linear layer's three products as cuBLASLt sees them: column-major D = op(A) op(B).
 *
 *   call             m, n, k   A (op)   B (op)   D         for x [R, I], w [O, I], y [R, O]
 *   y = x w' + b     O, R, I   w (T)    x (N)    y
 *   dx = dy w        I, R, O   w (N)    dy (N)   dx
 *   dw += dy' x      I, O, R   x (N)    dy (T)   dw, fp32 */
#ifndef MT_CUDA_GEMM_H
#define MT_CUDA_GEMM_H

#include "cuda/lt.h"
#include "cuda/queue.h"

enum { MT_MOST_CANDIDATES = 8 };

/* All that an algorithm's choice may depend on. Compared as bytes, so every field is as wide. */
typedef struct mt_problem {
    int64_t m, n, k;
    int64_t transpose_a, transpose_b, accumulate;
    int64_t in_type, out_type;
    int64_t a_alignment, b_alignment, d_alignment;
    int64_t bias_alignment; /* 0: no bias */
} mt_problem;

typedef struct mt_operands {
    const mt_view *a, *b, *d;
    const mt_view *bias; /* NULL if none */
} mt_operands;

/* Where products run. */
typedef struct mt_lt_queue {
    mt_lt lt;
    mt_queue queue;
    void *workspace;
    size_t workspace_bytes;
} mt_lt_queue;

typedef struct mt_gemm {
    mt_problem problem;
    bool fuses_bias;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, d;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulAlgo_t algorithm;
} mt_gemm;

bool mt_is_gemm(const mt_call *call);
mt_operands mt_operands_of(const mt_call *call);
mt_problem mt_problem_of(const mt_call *call);

/* Makes the descriptors. `gemm` starts zeroed. On failure too, destroy it. */
mt_status mt_gemm_create(mt_gemm *gemm, const mt_lt_queue *on, const mt_call *call, bool fuse_bias,
                         mt_error *err);
/* Zeroes it again, and returns how many calls failed. */
int mt_gemm_destroy(mt_gemm *gemm, const mt_lt *lt);
/* cuBLASLt's candidates, likeliest first; *count may be 0. */
mt_status mt_gemm_candidates(const mt_gemm *gemm, const mt_lt *lt, bool allow_split_k,
                             cublasLtMatmulAlgo_t candidates[MT_MOST_CANDIDATES], int *count, mt_error *err);
/* Whether cuBLASLt accepts product->algorithm for this problem and workspace. It sees no pointers. */
mt_status mt_gemm_accepts(const mt_gemm *gemm, const mt_lt_queue *on, bool *accepted, mt_error *err);
/* A 32-bit attribute of product->algorithm. */
mt_status mt_algorithm_number(const mt_gemm *gemm, const mt_lt *lt,
                              cublasLtMatmulAlgoConfigAttributes_t attribute, int32_t *value, mt_error *err);
/* With product->algorithm, on any call of the same problem. Adds the bias only if it fuses it.
 * If `refused` is not NULL, the library's refusal of this algorithm is reported there, as no error. */
mt_status mt_gemm_enqueue(const mt_gemm *gemm, const mt_lt_queue *on, const mt_call *call, bool *refused,
                          mt_error *err);

#endif
