/* fusion.c - the sizes that the fused GPU kernels exist for. Plans need this even without CUDA. */
#include "cuda/backend.h"
#include "cuda/sizes.h"

static int64_t mixer_parts(const mt_mixer_form *form)
{
    (void)form;
    return 0;
}

static bool takes_attention(mt_dtype type, int64_t head_size)
{
    return type == MT_BF16 && (head_size == 16 || head_size == 32 || head_size == 64);
}

const mt_fusion mt_cuda_fusion = {
    .mixer_parts = mixer_parts,
    .takes_attention = takes_attention,
    .widest_residual = MT_WIDEST_RESIDUAL,
};
