/* lt.h - cuBLASLt, opened at run time, so that the program also starts where it is absent. */
#ifndef MT_CUDA_LT_H
#define MT_CUDA_LT_H

#include "base/error.h"

#include <cublasLt.h>

/* clang-format off */
#define MT_LT_FUNCTIONS(X) \
    X(Create) X(Destroy) X(GetVersion) X(GetStatusName) \
    X(MatmulDescCreate) X(MatmulDescSetAttribute) X(MatmulDescDestroy) \
    X(MatrixLayoutCreate) X(MatrixLayoutDestroy) \
    X(MatmulPreferenceCreate) X(MatmulPreferenceSetAttribute) X(MatmulPreferenceDestroy) \
    X(MatmulAlgoGetHeuristic) X(MatmulAlgoCheck) X(MatmulAlgoConfigGetAttribute) X(Matmul)
/* clang-format on */

#define MT_LT_FIELD(name) __typeof__(cublasLt##name) *name;

/* The open library and its functions: lt->Matmul is cublasLtMatmul, and so on. */
typedef struct mt_lt {
    cublasLtHandle_t handle;
    MT_LT_FUNCTIONS(MT_LT_FIELD)
} mt_lt;

/* Loads the library and creates a handle. *lt must be zeroed before, and closed even after a failure. */
mt_status mt_lt_open(mt_lt *lt, mt_error *err);
/* Destroys the handle. Returns false if cuBLASLt reported a failure. */
bool mt_lt_close(mt_lt *lt);
/* Turns the result of the cuBLASLt call named `function` into a status and a message. */
mt_status mt_lt_status(const mt_lt *lt, cublasStatus_t result, const char *function, mt_error *err);

/* Call lt->name, and return from the caller if it fails. */
#define MT_LT_TRY(lt, err, name, ...) MT_TRY(mt_lt_status(lt, (lt)->name(__VA_ARGS__), "cublasLt" #name, err))

#endif
