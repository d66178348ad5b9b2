/* absent.c - the CUDA back end of a build without CUDA. */
#include "cuda/backend.h"

static int64_t workspace_bytes(const mt_call *call, int threads)
{
    (void)call;
    (void)threads;
    return MT_CUDA_WORKSPACE_BYTES;
}

static mt_status refuse(mt_device **out, const mt_device_options *options, mt_error *err)
{
    (void)out;
    (void)options;
    return mt_fail(
        err, MT_DEVICE_ERROR,
        "this program was built without CUDA; for a GPU, install the CUDA toolkit and build again with "
        "./configure --with-cuda=DIR");
}

const mt_backend mt_cuda_backend = {
    .name = "cuda",
    .queue_depth = MT_CUDA_QUEUE_DEPTH,
    .budgeted_workspace = MT_CUDA_WORKSPACE_BYTES,
    .workspace_bytes = workspace_bytes,
    .open = refuse,
};
