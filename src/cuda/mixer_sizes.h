/* mixer_sizes.h - the forms of Mixer that have GPU kernels, as one list that both plans and launchers
 * read. */
#ifndef MT_CUDA_MIXER_SIZES_H
#define MT_CUDA_MIXER_SIZES_H

#include "graph/fusion.h"

/* A Mixer's grid is this many thread blocks, times the number that fit on one SM. That fills an H100, and
 * nearly fills two rounds on 76 to 80 SMs. It is the same on every card, because it sets the order of
 * sums. */
enum { MT_MIXER_SMS = 132 };

typedef struct mt_mixer_size {
    bool over_tokens, is_residual;
    int channels; /* x's columns when mixing over tokens; otherwise 0 */
    int in;       /* the length of the mixed axis, rounded up to 16 */
    int width;    /* of the hidden layer and of the output */
    int resident; /* thread blocks of the backward kernel that fit on one SM */
} mt_mixer_size;

/* Each row is an mt_mixer_size, and compiles one forward and one backward kernel. */
#define MT_MIXER_SIZES(X)          \
    X(false, true, 0, 32, 32, 2)   \
    X(false, true, 0, 64, 64, 1)   \
    X(false, true, 0, 128, 128, 1) \
    X(true, true, 32, 16, 16, 2)   \
    X(true, true, 32, 32, 32, 2)   \
    X(true, true, 64, 32, 32, 2)   \
    X(true, true, 64, 64, 64, 1)   \
    X(true, true, 128, 64, 64, 1)  \
    X(false, false, 0, 16, 32, 2)  \
    X(false, false, 0, 16, 64, 1)  \
    X(false, false, 0, 16, 128, 1) \
    X(true, false, 32, 32, 16, 2)  \
    X(true, false, 32, 48, 16, 1)  \
    X(true, false, 32, 32, 32, 2)  \
    X(true, false, 32, 48, 32, 2)  \
    X(true, false, 128, 32, 64, 1) \
    X(true, false, 128, 48, 64, 1)

/* Whether the kernels of `size` can run a Mixer of this form. */
MT_INLINE bool mt_mixer_size_takes(mt_mixer_size size, const mt_mixer_form *form)
{
    int64_t axis = form->over_tokens ? form->tokens : form->cols;
    return form->type == MT_BF16 && form->over_tokens == size.over_tokens &&
           form->is_residual == size.is_residual && form->hidden == size.width && form->out == size.width &&
           (form->is_residual ? axis : mt_round_up(axis, 16)) == size.in &&
           (form->over_tokens ? form->cols == size.channels : form->cols % 8 == 0);
}

#endif
