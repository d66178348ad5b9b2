/* fusion.c - the sizes that the fused GPU kernels exist for. A build without CUDA has this file too, so
 * that it can plan a run for a GPU. */
#include "cuda/backend.h"
#include "cuda/mixer_sizes.h"
#include "cuda/sizes.h"

static int64_t mixer_parts(const mt_mixer_form *form)
{
#define ROW(...) {__VA_ARGS__},
    static const mt_mixer_size sizes[] = {MT_MIXER_SIZES(ROW)};
#undef ROW
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (mt_mixer_size_takes(sizes[i], form))
            return MT_MIXER_SMS * sizes[i].resident;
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
