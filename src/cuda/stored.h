/* stored.h - a product's problem and algorithm as they stand in a table of graph/algorithms.h. */
#ifndef MT_CUDA_STORED_H
#define MT_CUDA_STORED_H

#include "cuda/gemm.h"
#include "graph/algorithms.h"

typedef struct mt_problem_name {
    char text[256];
} mt_problem_name;

typedef struct mt_stored {
    cublasLtMatmulAlgo_t algorithm;
    bool fuses_bias, tuned;
} mt_stored;

mt_problem_name mt_name_problem(const mt_problem *problem);
/* Returns whether `choice` is well formed. */
bool mt_stored_read(const json_t *choice, mt_stored *stored);
/* Puts the product's present algorithm in the table. */
mt_status mt_store_gemm(json_t *table, const mt_gemm *gemm, const mt_lt *lt, bool tuned, mt_error *err);

#endif
