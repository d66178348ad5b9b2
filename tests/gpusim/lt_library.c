/* lt_library.c - cuBLASLt as a library: its handle, and its loading.
 *
 * The linker's --wrap sends dlopen and its companions here. The one name that mixtrain asks for
 * yields the stand-in; any other goes on to the real loader. The real library really is unloaded by
 * dlclose, and a crash may follow, so the stand-in opens only with RTLD_NODELETE. */
#include "lt_library.h"
#include "capture.h"
#include "card.h"
#include "handle.h"
#include "lt.h"

#include <dlfcn.h>
#include <string.h>

static const gpusim_handle_kind context_kind = {.bytes = 1};

cublasStatus_t gpusim_lt_check_handle(cublasLtHandle_t handle)
{
    if (!gpusim_handle_is_live(&context_kind, handle))
        return gpusim_lt_refuse(NOT_INITIALIZED, "%p is not a live cuBLASLt handle", (void *)handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
    GPUSIM_LT_ENTER();
    if (!lightHandle)
        return gpusim_lt_refuse(INVALID_VALUE, "the result pointer is NULL");
    if (gpusim_driver_error() || gpusim_sticky_error() || gpusim_forbid_in_capture())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *lightHandle = gpusim_handle_create(&context_kind);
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

void *real_dlopen(const char *name, int flags) __asm__("__real_dlopen");
void *real_dlsym(void *library, const char *name) __asm__("__real_dlsym");
int real_dlclose(void *library) __asm__("__real_dlclose");
const char *real_dlerror(void) __asm__("__real_dlerror");

void *gpusim_dlopen(const char *name, int flags) __asm__("__wrap_dlopen");
void *gpusim_dlsym(void *library, const char *name) __asm__("__wrap_dlsym");
int gpusim_dlclose(void *library) __asm__("__wrap_dlclose");
const char *gpusim_dlerror(void) __asm__("__wrap_dlerror");

static char stand_in_library; /* its address is the handle */
static _Thread_local const char *loader_error;

void *gpusim_dlopen(const char *name, int flags)
{
    if (!name || strcmp(basename(name), GPUSIM_LT_LIBRARY) != 0)
        return real_dlopen(name, flags);
    if (!(flags & RTLD_NODELETE)) {
        loader_error = GPUSIM_LT_LIBRARY ": dlclose would unload it under a live context: add RTLD_NODELETE";
        return NULL;
    }
    if (gpusim_settings()->machine != GPUSIM_NO_CUBLASLT)
        return &stand_in_library;
    loader_error = GPUSIM_LT_LIBRARY ": cannot open shared object file: No such file or directory";
    return NULL;
}

#define EXPORT(function) #function, (void (*)(void))(function)

void *gpusim_dlsym(void *library, const char *name)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } exports[] = {
        {EXPORT(cublasLtCreate)},
        {EXPORT(cublasLtDestroy)},
        {EXPORT(cublasLtGetVersion)},
        {EXPORT(cublasLtGetStatusName)},
        {EXPORT(cublasLtMatmulDescCreate)},
        {EXPORT(cublasLtMatmulDescSetAttribute)},
        {EXPORT(cublasLtMatmulDescDestroy)},
        {EXPORT(cublasLtMatrixLayoutCreate)},
        {EXPORT(cublasLtMatrixLayoutSetAttribute)},
        {EXPORT(cublasLtMatrixLayoutDestroy)},
        {EXPORT(cublasLtMatmulPreferenceCreate)},
        {EXPORT(cublasLtMatmulPreferenceSetAttribute)},
        {EXPORT(cublasLtMatmulPreferenceDestroy)},
        {EXPORT(cublasLtMatmulAlgoGetHeuristic)},
        {EXPORT(cublasLtMatmulAlgoCheck)},
        {EXPORT(cublasLtMatmulAlgoConfigGetAttribute)},
        {EXPORT(cublasLtMatmul)},
    };
    if (library != &stand_in_library)
        return real_dlsym(library, name);
    for (size_t i = 0; i < GPUSIM_COUNT(exports); i++) {
        if (strcmp(exports[i].name, name) == 0) {
            void *address = NULL;
            memcpy(&address, &exports[i].function, sizeof address);
            return address;
        }
    }
    loader_error = GPUSIM_LT_LIBRARY ": undefined symbol: the stand-in does not model it";
    return NULL;
}

int gpusim_dlclose(void *library)
{
    return library == &stand_in_library ? 0 : real_dlclose(library);
}

const char *gpusim_dlerror(void)
{
    const char *error = loader_error;
    loader_error = NULL;
    return error ? error : real_dlerror();
}
