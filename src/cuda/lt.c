#include "cuda/lt.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* Without RTLD_NODELETE, dlclose would unload cuBLASLt while the CUDA context that holds its kernels
 * lives on, which can crash the process. */
enum { OPEN_FLAGS = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE };

static mt_status open_library(mt_lt *lt, mt_error *err)
{
    char name[32];
    char beside_toolkit[sizeof MT_CUDA_LIBDIR + sizeof name];
    char reason[512];
    snprintf(name, sizeof name, "libcublasLt.so.%d", CUBLAS_VER_MAJOR);
    snprintf(beside_toolkit, sizeof beside_toolkit, "%s/%s", MT_CUDA_LIBDIR, name);
    lt->library = dlopen(name, OPEN_FLAGS);
    if (lt->library)
        return MT_OK;
    const char *said = dlerror();
    snprintf(reason, sizeof reason, "%s", said ? said : "not found");
    lt->library = dlopen(beside_toolkit, OPEN_FLAGS);
    if (lt->library)
        return MT_OK;
    return mt_fail(
        err, MT_DEVICE_ERROR,
        "cuBLASLt could not be loaded (%s); a GPU needs %s: install cuBLAS %d, or add its folder to "
        "LD_LIBRARY_PATH",
        reason, name, CUBLAS_VER_MAJOR);
}

#define SYMBOL(name) {"cublasLt" #name, offsetof(mt_lt, name)},

mt_status mt_lt_open(mt_lt *lt, mt_error *err)
{
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {MT_LT_FUNCTIONS(SYMBOL)};
    MT_TRY(open_library(lt, err));
    for (int i = 0; i < MT_COUNT(symbols); i++) {
        void *address = dlsym(lt->library, symbols[i].name);
        if (!address)
            return mt_fail(err, MT_DEVICE_ERROR, "the cuBLASLt that was found lacks %s; install cuBLAS %d",
                           symbols[i].name, CUBLAS_VER_MAJOR);
        memcpy((char *)lt + symbols[i].offset, &address, sizeof address);
    }
    cublasLtHandle_t handle = NULL;
    MT_LT_TRY(lt, err, Create, &handle);
    lt->handle = handle;
    return MT_OK;
}

bool mt_lt_close(mt_lt *lt)
{
    bool destroyed = !lt->handle || lt->Destroy(lt->handle) == CUBLAS_STATUS_SUCCESS;
    if (lt->library)
        dlclose(lt->library);
    return destroyed;
}

mt_status mt_lt_status(const mt_lt *lt, cublasStatus_t result, const char *function, mt_error *err)
{
    if (result == CUBLAS_STATUS_SUCCESS)
        return MT_OK;
    mt_error_set(err, result == CUBLAS_STATUS_ALLOC_FAILED ? MT_NO_MEMORY : MT_DEVICE_ERROR,
                 "%s failed with %s; CUBLASLT_LOG_LEVEL=1 may say why", function, lt->GetStatusName(result));
    return err->status;
}
