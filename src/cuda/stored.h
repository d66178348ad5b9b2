/* stored.h - the JSON form of a GEMM's problem and algorithm, for the tables of graph/algorithms.h. */
#ifndef MT_CUDA_STORED_H
#define MT_CUDA_STORED_H

#include "cuda/gemm.h"
#include "graph/algorithms.h"

typedef struct mt_problem_name {
    char text[256];
} mt_problem_name;

/* One entry of a table, parsed. */
typedef struct mt_stored {
    cublasLtMatmulAlgo_t algorithm;
    bool fuses_bias, tuned; /* `tuned`: it was chosen by timing, not by the heuristic alone */
} mt_stored;

/* Returns the problem's key in a table, such as "m=64 n=512 k=32 TN bf16 to bf16 beta=0 ...". */
mt_problem_name mt_name_problem(const mt_problem *problem);
/* Parses an entry into *stored. Returns false if `choice` is NULL or malformed. */
bool mt_stored_read(const json_t *choice, mt_stored *stored);
/* Stores gemm->algorithm in the table under its problem's name, replacing any earlier entry. */
mt_status mt_store_gemm(json_t *table, const mt_gemm *gemm, const mt_lt *lt, bool tuned, mt_error *err);

#endif
