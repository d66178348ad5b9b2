/* error_text.c - names and descriptions of the codes that the stand-in can return. */
#include "control.h"

#include <cublasLt.h>

typedef struct error_text {
    cudaError_t code;
    const char *name;
    const char *description;
} error_text;

#define NAMED(code) code, #code

static const error_text *text_of(cudaError_t code)
{
    static const error_text unrecognised = {cudaErrorUnknown, "unrecognized error code",
                                            "unrecognized error code"};
    static const error_text texts[] = {
        {NAMED(cudaSuccess), "no error"},
        {NAMED(cudaErrorInvalidValue), "invalid argument"},
        {NAMED(cudaErrorMemoryAllocation), "out of memory"},
        {NAMED(cudaErrorInvalidConfiguration), "invalid launch configuration"},
        {NAMED(cudaErrorInsufficientDriver), "the driver is missing or older than the runtime"},
        {NAMED(cudaErrorNoDevice), "no CUDA device was found"},
        {NAMED(cudaErrorInvalidDevice), "no such device"},
        {NAMED(cudaErrorInvalidDeviceFunction), "invalid device function"},
        {NAMED(cudaErrorNoKernelImageForDevice), "the kernel was not built for this device"},
        {NAMED(cudaErrorInvalidResourceHandle), "invalid handle"},
        {NAMED(cudaErrorIllegalState), "the object is in the wrong state"},
        {NAMED(cudaErrorNotReady), "the work has not finished"},
        {NAMED(cudaErrorIllegalAddress), "illegal memory access"},
        {NAMED(cudaErrorIllegalInstruction), "illegal instruction"},
        {NAMED(cudaErrorMisalignedAddress), "misaligned address"},
        {NAMED(cudaErrorLaunchFailure), "the launch failed"},
        {NAMED(cudaErrorNotSupported), "not supported"},
        {NAMED(cudaErrorStreamCaptureUnsupported), "not permitted during capture"},
        {NAMED(cudaErrorStreamCaptureInvalidated), "an earlier error broke the capture"},
        {NAMED(cudaErrorStreamCaptureMerge), "two captures would merge"},
        {NAMED(cudaErrorStreamCaptureUnmatched), "the capture began on another stream"},
        {NAMED(cudaErrorStreamCaptureUnjoined), "a forked stream was not joined"},
        {NAMED(cudaErrorStreamCaptureIsolation), "a dependency crosses the capture's boundary"},
        {NAMED(cudaErrorStreamCaptureImplicit), "the legacy stream would depend on a capture"},
        {NAMED(cudaErrorCapturedEvent), "the event was recorded in a capture"},
        {NAMED(cudaErrorStreamCaptureWrongThread), "the capture began on another thread"},
        {NAMED(cudaErrorUnknown), "unknown error"},
    };
    for (size_t i = 0; i < GPUSIM_COUNT(texts); i++)
        if (texts[i].code == code)
            return &texts[i];
    return &unrecognised;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return text_of(error)->name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return text_of(error)->description;
}

const char *cublasLtGetStatusName(cublasStatus_t status)
{
    static const struct {
        cublasStatus_t status;
        const char *name;
    } names[] = {
        {NAMED(CUBLAS_STATUS_SUCCESS)},        {NAMED(CUBLAS_STATUS_NOT_INITIALIZED)},
        {NAMED(CUBLAS_STATUS_INVALID_VALUE)},  {NAMED(CUBLAS_STATUS_EXECUTION_FAILED)},
        {NAMED(CUBLAS_STATUS_INTERNAL_ERROR)}, {NAMED(CUBLAS_STATUS_NOT_SUPPORTED)},
    };
    for (size_t i = 0; i < GPUSIM_COUNT(names); i++)
        if (names[i].status == status)
            return names[i].name;
    return "unrecognized status";
}
