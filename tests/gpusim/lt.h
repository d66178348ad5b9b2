/* lt.h - what the parts of the cuBLASLt stand-in share. */
#ifndef GPUSIM_LT_H
#define GPUSIM_LT_H

#include "control.h"

#include <cublasLt.h>

#define GPUSIM_LT_ENTER()            \
    GPUSIM_LOCK();                   \
    if (gpusim_call_fails(__func__)) \
    return CUBLAS_STATUS_INTERNAL_ERROR

/* Report a fault and yield CUBLAS_STATUS_`status`. */
#define gpusim_lt_refuse(status, ...) (gpusim_report(__VA_ARGS__), CUBLAS_STATUS_##status)

enum { GPUSIM_A, GPUSIM_B, GPUSIM_C, GPUSIM_D, GPUSIM_MATRICES };

/* Column-major, as stored. */
typedef struct gpusim_matrix {
    cudaDataType type;
    int64_t rows;
    int64_t columns;
    int64_t ld;
} gpusim_matrix;

static inline size_t gpusim_element_bytes(const gpusim_matrix *matrix)
{
    return matrix->type == CUDA_R_16BF ? 2 : 4;
}

/* D = alpha op(A) op(B) + beta C + bias, with op(A) m by k and op(B) k by n. */
typedef struct gpusim_problem {
    gpusim_matrix matrices[GPUSIM_MATRICES];
    int64_t m, n, k;
    bool transpose_a;
    bool transpose_b;
    bool tf32;
    const void *bias; /* NULL without the epilogue */
} gpusim_problem;

typedef struct gpusim_preference {
    uint64_t workspace_bytes;
    uint32_t reduction_mask;
    uint32_t alignments[GPUSIM_MATRICES];
} gpusim_preference;

/* What a cublasLtMatmulAlgo_t holds. */
typedef struct gpusim_algorithm {
    int32_t id;
    uint32_t tile;
    int32_t splits;
    uint32_t reduction;
    uint32_t needed_alignment;
    uint32_t promised_alignments[GPUSIM_MATRICES]; /* by the preference that it was chosen under */
} gpusim_algorithm;

cublasStatus_t gpusim_lt_check_handle(cublasLtHandle_t handle);

/* Judge the descriptors' values, which the setters do not. */
cublasStatus_t gpusim_read_problem(cublasLtMatmulDesc_t operation, const cublasLtMatrixLayout_t layouts[],
                                   gpusim_problem *problem);
cublasStatus_t gpusim_read_preference(cublasLtMatmulPreference_t handle, gpusim_preference *preference);

/* Unpack an algorithm, if it can solve the problem. */
cublasStatus_t gpusim_read_algorithm(const cublasLtMatmulAlgo_t *opaque, const gpusim_problem *problem,
                                     gpusim_algorithm *algorithm);
size_t gpusim_workspace_bytes(const gpusim_algorithm *algorithm, const gpusim_problem *problem);
/* A made-up duration that differs by algorithm. */
int64_t gpusim_modelled_ns(const gpusim_algorithm *algorithm, const gpusim_problem *problem);
/* How much of k each split sums; the last may get less. */
int64_t gpusim_split_length(const gpusim_algorithm *algorithm, int64_t k);

typedef struct gpusim_gemm {
    gpusim_problem problem;
    gpusim_algorithm algorithm;
    float alpha;
    float beta;
    const void *inputs[GPUSIM_D]; /* A, B and C */
    void *d;
} gpusim_gemm;

/* The memory must have been checked. */
void gpusim_multiply(const gpusim_gemm *gemm);

#endif
