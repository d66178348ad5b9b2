/* lt_library.c - cuBLASLt as a library: its handle, and what it exports. */
#include "lt_library.h"
#include "capture.h"
#include "card.h"
#include "handle.h"
#include "loader.h"
#include "lt.h"

struct cublasLtContext {
    int card;
};

static const gpusim_handle_kind context_kind = {.bytes = sizeof(struct cublasLtContext)};

cublasStatus_t gpusim_lt_check_handle(cublasLtHandle_t handle)
{
    if (!gpusim_handle_is_live(&context_kind, handle))
        return gpusim_lt_refuse(NOT_INITIALIZED, "%p is not a live cuBLASLt handle", (void *)handle);
    return gpusim_check_card("handle", handle->card) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
    GPUSIM_LT_ENTER();
    if (!lightHandle)
        return gpusim_lt_refuse(INVALID_VALUE, "the result pointer is NULL");
    if (gpusim_driver_error() || gpusim_sticky_error() || gpusim_forbid_in_capture())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *lightHandle = gpusim_handle_create(&context_kind);
    (*lightHandle)->card = gpusim_current_card;
    gpusim_open_context();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle)
{
    GPUSIM_LT_ENTER();
    GPUSIM_TRY(gpusim_lt_check_handle(lightHandle));
    gpusim_handle_destroy(&context_kind, lightHandle);
    return gpusim_forbid_in_capture() || gpusim_finish_all() ? CUBLAS_STATUS_INTERNAL_ERROR
                                                             : CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void)
{
    return gpusim_settings()->lt_version ? gpusim_settings()->lt_version : CUBLAS_VERSION;
}

static const gpusim_export exports[] = {
    {GPUSIM_EXPORT(cublasLtCreate)},
    {GPUSIM_EXPORT(cublasLtDestroy)},
    {GPUSIM_EXPORT(cublasLtGetVersion)},
    {GPUSIM_EXPORT(cublasLtGetStatusName)},
    {GPUSIM_EXPORT(cublasLtMatmulDescCreate)},
    {GPUSIM_EXPORT(cublasLtMatmulDescSetAttribute)},
    {GPUSIM_EXPORT(cublasLtMatmulDescDestroy)},
    {GPUSIM_EXPORT(cublasLtMatrixLayoutCreate)},
    {GPUSIM_EXPORT(cublasLtMatrixLayoutSetAttribute)},
    {GPUSIM_EXPORT(cublasLtMatrixLayoutDestroy)},
    {GPUSIM_EXPORT(cublasLtMatmulPreferenceCreate)},
    {GPUSIM_EXPORT(cublasLtMatmulPreferenceSetAttribute)},
    {GPUSIM_EXPORT(cublasLtMatmulPreferenceDestroy)},
    {GPUSIM_EXPORT(cublasLtMatmulAlgoGetHeuristic)},
    {GPUSIM_EXPORT(cublasLtMatmulAlgoCheck)},
    {GPUSIM_EXPORT(cublasLtMatmulAlgoConfigGetAttribute)},
    {GPUSIM_EXPORT(cublasLtMatmul)},
    {NULL},
};

const gpusim_library gpusim_lt_library = {GPUSIM_LT_LIBRARY, GPUSIM_NO_CUBLASLT, exports};
