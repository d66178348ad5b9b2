/* real_library_test.c - compare the descriptor setters with the real cuBLASLt's, which need no GPU. */
#include "gpusim/lt_library.h"
#include "harness.h"

#include <cublasLt.h>
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define REAL_LIBRARY CUDA_LIBDIR "/" GPUSIM_LT_LIBRARY

void *real_dlopen(const char *name, int flags) __asm__("__real_dlopen");

enum { OPERATION, LAYOUT, PREFERENCE, KINDS };
enum { ATTRIBUTES_TRIED = 48, BYTES_TRIED = 17 };

/* How many attributes of each kind the stand-in knows. */
static const int modelled_attributes[KINDS] = {15, 7, 7};

typedef struct library {
    __typeof__(cublasLtMatmulDescCreate) *cublasLtMatmulDescCreate;
    __typeof__(cublasLtMatrixLayoutCreate) *cublasLtMatrixLayoutCreate;
    __typeof__(cublasLtMatmulPreferenceCreate) *cublasLtMatmulPreferenceCreate;
    __typeof__(cublasLtMatmulDescSetAttribute) *cublasLtMatmulDescSetAttribute;
    __typeof__(cublasLtMatrixLayoutSetAttribute) *cublasLtMatrixLayoutSetAttribute;
    __typeof__(cublasLtMatmulPreferenceSetAttribute) *cublasLtMatmulPreferenceSetAttribute;
    __typeof__(cublasLtGetStatusName) *cublasLtGetStatusName;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layout;
    cublasLtMatmulPreference_t preference;
} library;

static void look_up(void *handle, const char *name, void *function)
{
    void *address = dlsym(handle, name);
    ck_assert_msg(address, "%s", dlerror());
    memcpy(function, &address, sizeof address);
}

/* The descriptors are made from nonsense, since creation judges no values. */
static void open_library(library *opened, void *handle)
{
    ck_assert_msg(handle, "%s", dlerror());
#define LOOK_UP(function) look_up(handle, #function, &opened->function)
    LOOK_UP(cublasLtMatmulDescCreate);
    LOOK_UP(cublasLtMatrixLayoutCreate);
    LOOK_UP(cublasLtMatmulPreferenceCreate);
    LOOK_UP(cublasLtMatmulDescSetAttribute);
    LOOK_UP(cublasLtMatrixLayoutSetAttribute);
    LOOK_UP(cublasLtMatmulPreferenceSetAttribute);
    LOOK_UP(cublasLtGetStatusName);
    OK(opened->cublasLtMatmulDescCreate(&opened->operation, CUBLAS_COMPUTE_64F, CUDA_R_8I));
    OK(opened->cublasLtMatrixLayoutCreate(&opened->layout, (cudaDataType)999, 8, 8, -1));
    OK(opened->cublasLtMatmulPreferenceCreate(&opened->preference));
}

static cublasStatus_t set(const library *used, int kind, int attribute, const void *value, size_t bytes)
{
    if (kind == OPERATION)
        return used->cublasLtMatmulDescSetAttribute(used->operation, attribute, value, bytes);
    if (kind == LAYOUT)
        return used->cublasLtMatrixLayoutSetAttribute(used->layout, attribute, value, bytes);
    return used->cublasLtMatmulPreferenceSetAttribute(used->preference, attribute, value, bytes);
}

static library real, stand_in;

/* The stand-in may refuse an attribute altogether. One that it knows, it must treat as the real one does. */
static bool compare_attribute(int kind, int attribute)
{
    const char nonsense[BYTES_TRIED] = {77};
    bool known = false, same = true;
    for (size_t bytes = 0; bytes < BYTES_TRIED; bytes++) {
        cublasStatus_t status = set(&stand_in, kind, attribute, nonsense, bytes);
        known |= status == CUBLAS_STATUS_SUCCESS;
        same &= status == set(&real, kind, attribute, nonsense, bytes);
        same &= set(&stand_in, kind, attribute, NULL, bytes) == set(&real, kind, attribute, NULL, bytes);
    }
    ck_assert_msg(same || !known, "kind %d, attribute %d", kind, attribute);
    return known;
}

START_TEST(setters_match_the_real_library)
{
    open_library(&real, real_dlopen(REAL_LIBRARY, RTLD_NOW | RTLD_LOCAL));
    open_library(&stand_in, dlopen(REAL_LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE));
    ck_assert(real.cublasLtGetStatusName != stand_in.cublasLtGetStatusName);
    ck_assert_str_eq(stand_in.cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED),
                     real.cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED));

    /* Thousands of refusals are expected, and would bury the rest of the log. */
    FILE *log = stderr;
    stderr = tmpfile();
    ck_assert_ptr_nonnull(stderr);
    for (int kind = 0; kind < KINDS; kind++) {
        int known = 0;
        for (int attribute = 0; attribute < ATTRIBUTES_TRIED; attribute++)
            known += compare_attribute(kind, attribute);
        ck_assert_int_eq(known, modelled_attributes[kind]);
    }
    fclose(stderr);
    stderr = log;
}
END_TEST

void add_real_library_tests(Suite *suite)
{
    if (access(REAL_LIBRARY, R_OK) == 0)
        tcase_add_test(new_case(suite, "real_library"), setters_match_the_real_library);
    else
        mt_report_skipped(1, "there is no " REAL_LIBRARY " to compare with");
}
