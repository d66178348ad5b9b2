/* fusion.c - the sizes that the fused GPU kernels exist for. A build without CUDA has this file too, so
 * that it can plan a run for a GPU. */
#include "cuda/backend.h"
#include "cuda/mixer_sizes.h"
#include "cuda/sizes.h"

/* A plan that is made without a card is for an H100. */
enum { USUAL_MULTIPROCESSORS = 132 };

static const char *mixer_obstacle(const mt_mixer_form *form)
{
    if (form->type != MT_BF16)
        return "bf16 (use_amp)";
    if (!form->over_tokens)
        return mt_mixer_width(form) <= MT_MIXER_MOST_CHANNELS
                   ? NULL
                   : "at most 128 channels in and out, and 512 hidden units";
    if (form->cols > MT_MIXER_MOST_CHANNELS)
        return "at most 128 channels";
    return mt_mixer_width(form) <= MT_MIXER_MOST_TOKENS
               ? NULL
               : "at most 64 tokens in and out, and 256 hidden units";
}

/* The backward kernel has one thread block on each SM, but no more than there are elements, and each
 * block writes one part. */
static int64_t mixer_parts(const mt_fusion *fusion, const mt_mixer_form *form)
{
    (void)form;
    return fusion->multiprocessors;
}

static bool mixer_has_chunks(const mt_mixer_form *form)
{
    return form->hidden > mt_mixer_width(form);
}

static bool takes_attention(mt_dtype type, int64_t head_size)
{
    return type == MT_BF16 && (head_size == 16 || head_size == 32 || head_size == 64);
}

const mt_fusion mt_cuda_fusion = {
    .mixer_obstacle = mixer_obstacle,
    .mixer_parts = mixer_parts,
    .mixer_has_chunks = mixer_has_chunks,
    .multiprocessors = USUAL_MULTIPROCESSORS,
    .takes_attention = takes_attention,
    .widest_residual = MT_WIDEST_RESIDUAL,
};
