#include "cuda/lt.h"

#include "cuda/library.h"

#define QUOTE(text) #text
#define QUOTE_VALUE(macro) QUOTE(macro)
#define MAJOR QUOTE_VALUE(CUBLAS_VER_MAJOR)
#define SYMBOL(name) {"cublasLt" #name, offsetof(mt_lt, name)},

mt_status mt_lt_open(mt_lt *lt, mt_error *err)
{
    static const mt_symbol symbols[] = {MT_LT_FUNCTIONS(SYMBOL){NULL}};
    static const mt_library library = {"libcublasLt.so." MAJOR, MT_CUDA_LIBDIR, "cuBLASLt", "a GPU",
                                       "cuBLAS " MAJOR,         symbols};
    MT_TRY(mt_library_load(&library, lt, err));
    cublasLtHandle_t handle = NULL;
    MT_LT_TRY(lt, err, Create, &handle);
    lt->handle = handle;
    return MT_OK;
}

bool mt_lt_close(mt_lt *lt)
{
    return !lt->handle || lt->Destroy(lt->handle) == CUBLAS_STATUS_SUCCESS;
}

mt_status mt_lt_status(const mt_lt *lt, cublasStatus_t result, const char *function, mt_error *err)
{
    if (result == CUBLAS_STATUS_SUCCESS)
        return MT_OK;
    mt_error_set(err, result == CUBLAS_STATUS_ALLOC_FAILED ? MT_NO_MEMORY : MT_DEVICE_ERROR,
                 "%s failed with %s; CUBLASLT_LOG_LEVEL=1 may say why", function, lt->GetStatusName(result));
    return err->status;
}
