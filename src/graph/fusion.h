/* fusion.h - which fused ops a back end offers. It is known without the device, as plans are.
 *
 * A fused op computes what a run of plain ops does, with the same dropout masks, but keeps the
 * values between them out of memory. Builders choose the Mixer and attention forms, which have
 * gradients of their own; mt_fuse then joins the short chains that remain, in both passes. */
#ifndef MT_GRAPH_FUSION_H
#define MT_GRAPH_FUSION_H

#include "base/numeric.h"

/* An MLP within each element of x: [elements, tokens, cols]. */
typedef struct mt_mixer_form {
    mt_dtype type;
    int64_t tokens, cols;
    int64_t hidden, out;
    bool over_tokens; /* else over cols */
    bool is_residual; /* y = x + mlp(LayerNorm(x)); else y = mlp(x) */
} mt_mixer_form;

typedef struct mt_fusion {
    /* Into how many parts, at most, a Mixer's parameter gradients are cut; 0 to refuse the form. */
    int64_t (*mixer_parts)(const mt_mixer_form *form);
    bool stores_hidden; /* keep fc1's result for the gradient, instead of computing it again */
    bool (*takes_attention)(mt_dtype type, int64_t head_size); /* NULL: none */
    int64_t widest_residual; /* in cols; the GELU chains may have any width */
} mt_fusion;

#endif
