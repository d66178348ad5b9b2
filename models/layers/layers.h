/* layers.h - the layers that models share, with the tensor names of their PyTorch forms. */
#ifndef MT_LAYERS_LAYERS_H
#define MT_LAYERS_LAYERS_H

#include "graph/ops.h"

/* The width to store `features` values in, with zeros after them: tensor cores want 16-byte rows. */
int64_t mt_padded(int64_t features);

typedef struct mt_linear_spec {
    int64_t in, out; /* x may be wider than `in`, with zeros */
    mt_init init;    /* of the weight */
    bool f32;        /* give fp32 whatever the activations are */
} mt_linear_spec;

mt_value mt_linear(mt_scope s, mt_value x, mt_linear_spec spec);
/* Part `part` of the outputs, cut into `parts` equal ones. */
mt_value mt_linear_part(mt_scope s, mt_value x, mt_linear_spec spec, int part, int parts);
/* Row labels[e] of the parameter `s`, where `labels` is an input of the batch. */
mt_value mt_embedding(mt_scope s, int labels, mt_dims dims, mt_init init);

typedef struct mt_mlp_spec {
    int64_t in, hidden, out;
    double drop_rate; /* after the GELU and after fc2 */
} mt_mlp_spec;

/* fc1, exact GELU, fc2: over each token's columns, or over each column's tokens. */
mt_value mt_mlp(mt_scope s, mt_value x, mt_mlp_spec spec);
mt_value mt_mlp_over_tokens(mt_scope s, mt_value x, mt_mlp_spec spec);

typedef struct mt_residual_spec {
    int64_t hidden;
    bool over_tokens;
    double drop_rate, path_rate;
} mt_residual_spec;

/* x + drop_path(mlp(norm(x))) */
mt_value mt_residual_mlp(mt_scope norm, mt_scope s, mt_value x, mt_residual_spec spec);

/* x: [elements, tokens, channels]
 *   u = x + tokens_mlp(norm1(x))
 *   y = u + channels_mlp(norm2(u)) */
mt_value mt_mixer_block(mt_scope s, mt_value x, double drop_rate);

/* torch.nn.MultiheadAttention. `source` gives the keys and the values. */
mt_value mt_multihead_attention(mt_scope s, mt_value query, mt_value source, mt_attention_spec spec);
/* x is its own source. Unless `rope` is NULL, that turns the queries and the keys. */
mt_value mt_self_attention(mt_scope s, mt_value x, mt_attention_spec spec, const mt_grid_rope_spec *rope);
/* In two parts, for keys that serve several times. */
mt_value mt_attention_keys(mt_scope s, mt_value source);
mt_value mt_attention_to_keys(mt_scope s, mt_value query, mt_value keys, mt_attention_spec spec);

#endif
