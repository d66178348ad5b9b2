/* fusion.h - which fused ops a back end offers. This needs no device, so a run can be planned without one.
 *
 * A fused op computes what a run of plain ops does, with the same dropout masks, but keeps the values
 * between them out of memory. The Mixer, attention and adaLN forms have gradients of their own, so their
 * builders choose them. Afterwards mt_fuse joins the short chains that remain, in both the forward and the
 * backward pass. */
#ifndef MT_GRAPH_FUSION_H
#define MT_GRAPH_FUSION_H

#include "base/numeric.h"

/* The sizes of an MLP within each element of x, which is [elements, tokens, cols]. */
typedef struct mt_mixer_form {
    mt_dtype type;
    int64_t tokens, cols;
    int64_t hidden, out; /* the outputs of fc1 and of fc2 */
    bool over_tokens;    /* it mixes each column's tokens, not each token's columns */
    bool is_residual;    /* y = x + mlp(LayerNorm(x)), not y = mlp(x) */
} mt_mixer_form;

/* How a GPU's kernels cut up a Mixer of one form. */
typedef struct mt_mixer_tiling {
    int64_t kernel; /* equal for two forms if they have the same kernel and the same number of chunks */
    int64_t
        tile_items;  /* the tokens, or over tokens the elements, that the backward kernel takes at a time */
    bool has_chunks; /* it takes the hidden units in several chunks, and so adds to its own result */
} mt_mixer_tiling;

typedef struct mt_fusion {
    /* Returns NULL if the back end has a fused kernel for `form`. Otherwise returns the limit that the form
     * breaks, as the end of the sentence "A fused Mixer needs ...". */
    const char *(*mixer_obstacle)(const mt_mixer_form *form);
    /* The most partial sums into which that kernel cuts the parameters' gradients, which sizes their
     * scratch. */
    int64_t (*mixer_parts)(const struct mt_fusion *fusion, const mt_mixer_form *form);
    /* How that kernel cuts up its work. NULL for a back end that is not a GPU. */
    mt_mixer_tiling (*mixer_tiling)(const mt_mixer_form *form);
    /* The streaming multiprocessors (SMs) that a GPU's fused kernels are to fill; 0 for the CPU. */
    int64_t multiprocessors;
    /* Whether a fused Mixer stores fc1's result for the backward pass, instead of recomputing it. */
    bool stores_hidden;
    /* Whether there is a flash attention kernel for this type and head size. May be NULL, for none. */
    bool (*takes_attention)(mt_dtype type, int64_t head_size);
    /* How many keys that kernel's gradient takes in one pass over the queries. May be NULL, for all. */
    int64_t (*attention_pass_keys)(int64_t head_size);
    /* Whether there is a fused adaptive LayerNorm for rows of this width. May be NULL, for none. */
    bool (*takes_adaln)(int64_t cols);
    /* The most columns that a fused residual and LayerNorm may have. The GELU chains have no limit. */
    int64_t widest_residual;
    /* Whether the back end gains from fewer launches. If not, mt_group and mt_defer_sums do nothing. */
    bool shares_launches;
    /* Whether a Linear layer of this size can share a launch with others. Needed with `shares_launches`. */
    bool (*is_small_linear)(mt_dtype type, int64_t inputs, int64_t outputs);
} mt_fusion;

#endif
