/* layers.h - the layers that models share, with the tensor names of their PyTorch forms. */
#ifndef MT_LAYERS_LAYERS_H
#define MT_LAYERS_LAYERS_H

#include "graph/ops.h"

/* The width in which to store `features` values: the next multiple of 8, since tensor cores want rows of
 * whole 16-byte units. The spare columns hold zeros. Padding an input is for speed; any width is correct. */
int64_t mt_padded(int64_t features);

typedef struct mt_linear_spec {
    int64_t in, out; /* the true sizes; x may be wider than `in`, if the spare columns are zeros */
    mt_init init;    /* how the weight starts; the bias starts at 0 */
    bool f32;        /* give an fp32 result, whatever the type of activations */
} mt_linear_spec;

/* torch.nn.Linear, with the parameters "weight" and "bias" in scope s. The result has `out` columns. */
mt_value mt_linear(mt_scope s, mt_value x, mt_linear_spec spec);
/* torch.nn.Embedding: row labels[e] of the parameter that has the scope's name. `labels` is the index of
 * an input in the layout, and the label -1 gives zeros. */
mt_value mt_embedding(mt_scope s, int labels, mt_dims dims, mt_init init);

typedef struct mt_mlp_spec {
    int64_t in, hidden, out;
    double drop_rate;    /* of the dropouts after the GELU and after fc2 */
    bool is_mixer_layer; /* it is part of an MLP-Mixer, so a run says whether it is fused */
} mt_mlp_spec;

/* fc1, exact GELU, then fc2. The first form mixes each token's columns, and the second each column's
 * tokens. */
mt_value mt_mlp(mt_scope s, mt_value x, mt_mlp_spec spec);
mt_value mt_mlp_over_tokens(mt_scope s, mt_value x, mt_mlp_spec spec);

typedef struct mt_residual_spec {
    int64_t hidden;
    bool over_tokens;
    double drop_rate, path_rate;
    bool is_mixer_layer; /* as in mt_mlp_spec */
} mt_residual_spec;

/* x + drop_path(mlp(LayerNorm(x))), with the norm's parameters in the scope `norm` and the MLP's in s. */
mt_value mt_residual_mlp(mt_scope norm, mt_scope s, mt_value x, mt_residual_spec spec);

/* An MLP-Mixer block on x [elements, tokens, channels]:
 *   u = x + tokens_mlp(norm1(x))
 *   y = u + channels_mlp(norm2(u)) */
mt_value mt_mixer_block(mt_scope s, mt_value x, double drop_rate);

typedef struct mt_timm_block_spec {
    int64_t token_hidden, channel_hidden; /* the widths of the two MLPs */
    double drop_rate, path_rate;
} mt_timm_block_spec;

/* The same block with the tensor names of timm's MixerBlock:
 *   u = x + drop_path(mlp_tokens(norm1(x)))
 *   y = u + drop_path(mlp_channels(norm2(u))) */
mt_value mt_timm_mixer_block(mt_scope s, mt_value x, mt_timm_block_spec spec);

/* torch.nn.MultiheadAttention. `source` gives the keys and the values. */
mt_value mt_multihead_attention(mt_scope s, mt_value query, mt_value source, mt_attention_spec spec);
/* Multi-head attention of x to itself. Unless `rope` is NULL, it rotates the queries and the keys. */
mt_value mt_self_attention(mt_scope s, mt_value x, mt_attention_spec spec, const mt_grid_rope_spec *rope);
/* mt_multihead_attention in two steps, for keys and values that are projected once and attended to several
 * times. */
mt_value mt_attention_keys(mt_scope s, mt_value source);
mt_value mt_attention_to_keys(mt_scope s, mt_value query, mt_value keys, mt_attention_spec spec);
/* The same layers for decoding, where x is one new token for each sample. The first is causal
 * mt_self_attention, and adds x's keys and values to the cache. The second is mt_attention_to_keys. */
mt_value mt_decode_self_attention(mt_scope s, mt_value x, mt_cache *cache, int64_t heads);
mt_value mt_decode_attention_to_keys(mt_scope s, mt_value x, mt_value keys, mt_value key_ranges,
                                     int64_t heads);

#endif
