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
    MT_MIXER_MOST_CHUNKS = 4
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

#endif
