/* absent.c - the CUDA back end of a build without CUDA. */
#include "cuda/backend.h"

static mt_status refuse(mt_device **out, const mt_device_options *options, mt_error *err)
{
    (void)out;
    (void)options;
    return mt_fail(
        err, MT_DEVICE_ERROR,
        "this program was built without CUDA; for a GPU, install the CUDA toolkit and build again with "
        "./configure --with-cuda=DIR");
}

const mt_backend mt_cuda_backend = {MT_CUDA_SIZING, .open = refuse};
