/* mixer_sizes.h - how a Mixer of any size is padded onto the few shapes that have GPU kernels. Both plans
 * and launchers read this.
 *
 * A kernel holds two square weight matrices in shared memory, and their fp32 gradients in registers. At a
 * width of 128 those take 64 of a block's 99 KiB, and 128 of a thread's 255 registers, which leaves just
 * enough for one tile of activations. A wider hidden layer is run in chunks. */
#ifndef MT_CUDA_MIXER_SIZES_H
#define MT_CUDA_MIXER_SIZES_H

#include "graph/fusion.h"

enum {
    MT_MIXER_LEAST_WIDTH = 32,
    MT_MIXER_MOST_CHANNELS = 128,
    /* Over tokens, a tile holds whole elements, which must fit it at the most channels. */
    MT_MIXER_MOST_TOKENS = 64,
    /* Each chunk reads the input and writes the result again, so with more, plain GEMMs are as good. */
    MT_MIXER_MOST_CHUNKS = 4,
    /* At the largest width, an MLP over so few channels has a kernel that skips the padding. */
    MT_MIXER_FEW_INPUTS = 16,
    MT_MIXER_BACKWARD_TILE = 8192 /* the padded values that the backward kernel takes at a time */
};

/* The least of 32, 64, 128 and so on that holds `size` values. */
MT_INLINE int64_t mt_mixer_padded(int64_t size)
{
    int64_t padded = MT_MIXER_LEAST_WIDTH;
    while (padded < size)
        padded *= 2;
    return padded;
}

/* The side of the square to which both weight matrices are padded, chunk by chunk. */
MT_INLINE int64_t mt_mixer_width(const mt_mixer_form *form)
{
    int64_t in = form->over_tokens ? form->tokens : form->cols;
    return mt_mixer_padded(mt_max(mt_max(in, form->out), mt_ceil_div(form->hidden, MT_MIXER_MOST_CHUNKS)));
}

/* The padded sizes that select a kernel. `channels` is 0 when mixing over channels. */
typedef struct mt_mixer_shape {
    int64_t channels, width, inputs;
} mt_mixer_shape;

MT_INLINE mt_mixer_shape mt_mixer_shape_of(const mt_mixer_form *form)
{
    int64_t width = mt_mixer_width(form);
    bool has_few = !form->over_tokens && width == MT_MIXER_MOST_CHANNELS && form->cols <= MT_MIXER_FEW_INPUTS;
    mt_mixer_shape shape = {form->over_tokens ? mt_mixer_padded(form->cols) : 0, width,
                            has_few ? (int64_t)MT_MIXER_FEW_INPUTS : width};
    return shape;
}

#endif
