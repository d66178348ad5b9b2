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

/* The backward kernel has at most one thread block on each SM, and each block writes one part. */
static int64_t mixer_parts(const mt_fusion *fusion, const mt_mixer_form *form)
{
    (void)form;
    return fusion->multiprocessors;
}

static mt_mixer_tiling mixer_tiling(const mt_mixer_form *form)
{
    enum { BASE = 256 }; /* above each size, so that the kernel's number has them as its digits */
    mt_mixer_shape shape = mt_mixer_shape_of(form);
    int64_t chunks = mt_ceil_div(form->hidden, shape.width);
    int64_t item_values = shape.width * mt_max(shape.channels, 1);
    return (mt_mixer_tiling){((chunks * BASE + shape.channels) * BASE + shape.width) * BASE + shape.inputs,
                             MT_MIXER_BACKWARD_TILE / item_values, chunks > 1};
}

/* A larger layer fills the card by itself, and cuBLASLt is quicker on it. */
static bool is_small_linear(mt_dtype type, int64_t inputs, int64_t outputs)
{
    enum { LARGEST = 256 };
    return type == MT_BF16 && mt_max(inputs, outputs) <= LARGEST;
}

static bool takes_attention(mt_dtype type, int64_t head_size)
{
    return type == MT_BF16 && (head_size == 16 || head_size == 32 || head_size == 64);
}

static int64_t attention_pass_keys(int64_t head_size)
{
    return MT_FLASH_PASS_KEYS(head_size);
}

static bool takes_adaln(int64_t cols)
{
    return cols % 8 == 0 && cols <= MT_WIDEST_ADALN;
}

const mt_fusion mt_cuda_fusion = {
    .mixer_obstacle = mixer_obstacle,
    .mixer_parts = mixer_parts,
    .mixer_tiling = mixer_tiling,
    .multiprocessors = USUAL_MULTIPROCESSORS,
    .takes_attention = takes_attention,
    .attention_pass_keys = attention_pass_keys,
    .takes_adaln = takes_adaln,
    .widest_residual = MT_WIDEST_RESIDUAL,
    .shares_launches = true,
    .is_small_linear = is_small_linear,
};
