/* gemm.h - a Linear layer's three GEMMs as cuBLASLt sees them: column-major D = op(A) op(B).
 *
 *   call             m, n, k   A (op)   B (op)   D         for x [R, I], w [O, I], y [R, O]
 *   y = x w' + b     O, R, I   w (T)    x (N)    y
 *   dx = dy w        I, R, O   w (N)    dy (N)   dx
 *   dw += dy' x      I, O, R   x (N)    dy (T)   dw, fp32 */
#ifndef MT_CUDA_GEMM_H
#define MT_CUDA_GEMM_H

#include "cuda/lt.h"
#include "cuda/queue.h"

/* The most algorithms that cuBLASLt's heuristic is asked for. */
enum { MT_MOST_CANDIDATES = 8 };

/* Everything that the choice of an algorithm may depend on. Problems are compared with memcmp, so all members
 * have one type, which leaves no padding. */
typedef struct mt_problem {
    int64_t m, n, k;
    int64_t transpose_a, transpose_b, accumulate;
    int64_t in_type, out_type;                     /* the mt_dtype of A and B, and of D */
    int64_t a_alignment, b_alignment, d_alignment; /* bytes, at most 256, for every row of the tensor */
    int64_t bias_alignment;                        /* bytes; 0 if there is no bias */
} mt_problem;

typedef struct mt_operands {
    const mt_view *a, *b, *d;
    const mt_view *bias; /* NULL if none */
} mt_operands;

/* What a GEMM needs to run: the library, the stream and the workspace. */
typedef struct mt_lt_queue {
    mt_lt lt;
    mt_queue queue;
    void *workspace;
    size_t workspace_bytes;
} mt_lt_queue;

/* One problem, with its cuBLASLt descriptors and an algorithm. */
typedef struct mt_gemm {
    mt_problem problem;
    bool fuses_bias; /* cuBLASLt's epilogue adds the bias; otherwise the caller must */
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, d;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulAlgo_t algorithm;
} mt_gemm;

bool mt_is_gemm(const mt_call *call);
mt_operands mt_operands_of(const mt_call *call);
mt_problem mt_problem_of(const mt_call *call);

/* Creates the descriptors for a call. *gemm must be zeroed before, and destroyed even after a failure. */
mt_status mt_gemm_create(mt_gemm *gemm, const mt_lt_queue *on, const mt_call *call, bool fuse_bias,
                         mt_error *err);
/* Destroys the descriptors and zeroes *gemm. Returns the number of cuBLASLt calls that failed. */
int mt_gemm_destroy(mt_gemm *gemm, const mt_lt *lt);
/* Asks cuBLASLt's heuristic for algorithms, the one that it expects to be fastest first. *count may be 0. */
mt_status mt_gemm_candidates(const mt_gemm *gemm, const mt_lt *lt, bool allow_split_k,
                             cublasLtMatmulAlgo_t candidates[MT_MOST_CANDIDATES], int *count, mt_error *err);
/* Sets *accepted to whether cuBLASLt allows gemm->algorithm for this problem and workspace. The library sees
 * no tensor's address here, so the GEMM can still fail to run. */
mt_status mt_gemm_accepts(const mt_gemm *gemm, const mt_lt_queue *on, bool *accepted, mt_error *err);
/* Reads a 32-bit attribute of gemm->algorithm into *value. */
mt_status mt_algorithm_number(const mt_gemm *gemm, const mt_lt *lt,
                              cublasLtMatmulAlgoConfigAttributes_t attribute, int32_t *value, mt_error *err);
/* Enqueues gemm->algorithm on the tensors of `call`, which may be any call of the same problem. Adds the bias
 * only if gemm->fuses_bias is set. If cuBLASLt refuses the algorithm and `refused` is not NULL, sets *refused
 * and returns MT_OK. */
mt_status mt_gemm_enqueue(const mt_gemm *gemm, const mt_lt_queue *on, const mt_call *call, bool *refused,
                          mt_error *err);

#endif
