/* fusion.c - the sizes that the fused GPU kernels exist for. Plans need this even without CUDA. */
#include "cuda/backend.h"

static int64_t mixer_parts(const mt_mixer_form *form)
{
    (void)form;
    return 0;
}

static bool takes_attention(mt_dtype type, int64_t head_size)
{
    (void)type;
    (void)head_size;
    return false;
}

const mt_fusion mt_cuda_fusion = {
    .mixer_parts = mixer_parts,
    .takes_attention = takes_attention,
    .widest_chain = 0,
};
