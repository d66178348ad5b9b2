/* ops.h - what models build with. Each op's rules and gradient stand in one file under ops/. */
#ifndef MT_GRAPH_OPS_H
#define MT_GRAPH_OPS_H

#include "graph/graph.h"

/* linear.c. y = x weight' + bias, as `type`: x's, or fp32. x is as wide as weight is stored. */
mt_value mt_affine(mt_scope s, mt_value x, mt_value weight, mt_value bias, mt_dtype type);
/* Row labels[e] of a parameter for each element e, or zeros for -1. */
mt_value mt_lookup(mt_scope s, mt_value table, mt_value labels);

/* norm.c. Over cols. The second form creates its parameters, as mt_norm_parameters does. */
void mt_norm_parameters(mt_scope s, int64_t cols, mt_value *weight, mt_value *bias);
mt_value mt_normalize(mt_scope s, mt_value x, mt_value weight, mt_value bias);
mt_value mt_layer_norm(mt_scope s, mt_value x);

/* elementwise.c */
mt_value mt_add(mt_scope s, mt_value a, mt_value b);
mt_value mt_convert(mt_scope s, mt_value x, mt_dtype type);
/* factor * x * table, where `table` is MT_NONE or is shaped like one element of x. */
mt_value mt_scale(mt_scope s, mt_value x, float factor, mt_value table);
/* a * (b + offset) + c. c may be MT_NONE. b and c are like a, or are each one row with no gradient. */
mt_value mt_multiply(mt_scope s, mt_value a, mt_value b, float offset, mt_value c);
mt_value mt_gelu(mt_scope s, mt_value x);
mt_value mt_tanh_gelu(mt_scope s, mt_value x);
mt_value mt_silu(mt_scope s, mt_value x);
/* Both add nothing if the graph does not drop. The scope's name selects the mask. */
mt_value mt_dropout(mt_scope s, mt_value x, double rate);
mt_value mt_drop_path(mt_scope s, mt_value x, double rate);

/* rope.c. Turns columns (2j, 2j + 1) of token v by v * theta^(-2j / cols), from a cached table. */
mt_value mt_rope(mt_scope s, mt_value x, double theta);
/* By time, row and column, as rotary.h describes it, from a cached table per axis. */
typedef struct mt_grid_rope_spec {
    mt_value places;
    int64_t grid[MT_GRID_AXES];
    int64_t heads, head_size;
    double theta;
    bool is_doubled;
} mt_grid_rope_spec;
mt_value mt_grid_rope(mt_scope s, mt_value x, const mt_grid_rope_spec *spec);

/* rows.c. Swaps tokens and cols, then crops or pads with zeros to [tokens, cols]. */
mt_value mt_transpose(mt_scope s, mt_value x, int64_t tokens, int64_t cols);
mt_value mt_mean_of_tokens(mt_scope s, mt_value x);
/* For both, no two indices may name the same row: that makes each the other's gradient. */
mt_value mt_gather(mt_scope s, mt_value x, mt_value indices);
mt_value mt_scatter(mt_scope s, const mt_value *sources, const mt_value *indices, int count, int axis);
/* Row labels[e] of a table of constants, in fp32. */
mt_value mt_table_rows(mt_scope s, mt_value table, mt_value labels);
/* Rows of `cols` columns. One run needs no strides. */
mt_value mt_pick(mt_scope s, mt_value x, mt_picking picking, int64_t cols, mt_dtype type);
/* Over the elements, of one token each, in each sample's range. */
mt_value mt_sample_sum(mt_scope s, mt_value x, mt_value ranges, float factor);
mt_value mt_sample_mean(mt_scope s, mt_value x, mt_value ranges);
/* Row labels[e] of `table` as `type`, differentiated by `op`. */
mt_value mt_emit_gather(mt_scope s, const mt_op *op, mt_value table, mt_value labels, mt_dtype type);

/* mixer.c. An MLP within each element, as mt_mixer_operand describes it. Its dropouts are named
 * "drop1" and "drop2". */
typedef struct mt_mixer_spec {
    mt_value w1, b1, w2, b2;
    mt_value norm_weight, norm_bias; /* MT_NONE for no norm and no residual */
    bool over_tokens;
    double drop_rate;
} mt_mixer_spec;
mt_value mt_mixer(mt_scope s, mt_value x, const mt_mixer_spec *spec);

/* attention.c. Within each sample; q is [queries, 1, width] and kv [keys, 1, 2 width]. */
typedef struct mt_attention_spec {
    mt_value query_ranges, key_ranges;
    int64_t heads;
    double drop_rate; /* on the probabilities */
    bool causal;
} mt_attention_spec;
mt_value mt_attend(mt_scope s, mt_value q, mt_value kv, mt_attention_spec spec);

/* noise.c. fp32 values, offset + factor * draw. The scope's name selects them. */
mt_value mt_random_values(mt_scope s, mt_shape shape, mt_draw_kind kind, double offset, double factor);
/* As mt_diffuse_input describes it. The results are activations of these widths. */
typedef struct mt_diffusion {
    mt_value clean, noise, time, prefix_end, time_share, has_prefix;
    double first_beta, last_beta;
} mt_diffusion;
mt_value mt_diffuse(mt_scope s, const mt_diffusion *d, int64_t width, int64_t times_width, mt_value *times);

/* geometry.c. Both take rows of fp32 poses, and are defined in geometry.h. */
mt_value mt_pose_error(mt_scope s, mt_value poses, mt_value target);
typedef struct mt_intrusion_spec {
    mt_value box;              /* per sample */
    mt_value segments, ranges; /* any number of segments per element */
    double margin;
    int edge_points;
} mt_intrusion_spec;
mt_value mt_box_intrusion(mt_scope s, mt_value poses, const mt_intrusion_spec *spec);

/* loss.c. All fp32. A distance for each pair of columns, smooth within `epsilon` of 0. */
mt_value mt_distance(mt_scope s, mt_value a, mt_value target, float epsilon);
/* Of each row of logits; 0 for the label -1. Unless NULL, *hits is 1 where the label has the largest. */
mt_value mt_cross_entropy(mt_scope s, mt_value logits, mt_value labels, mt_value *hits);
/* The label of each row's first largest logit. No gradient passes. */
mt_value mt_argmax(mt_scope s, mt_value logits);
/* Report the sum of x * weights as `name`, and add `loss_share` times it to the loss. `weights`
 * is an input of the batch; the tally that divides it, if any, is the metric's denominator. */
void mt_measure(mt_scope s, const char *name, mt_value x, mt_value weights, double loss_share);
/* Report the ratio of two tallies. In both, a denominator of -1 is 1. */
void mt_measure_counter(mt_scope s, const char *name, int numerator, int denominator);
/* Report the next of the numbers that the model works out on the host, from each sample's outputs. */
void mt_measure_on_host(mt_scope s, const char *name, int denominator);

/* gradients.c. Append the nodes that add the loss's gradient to every parameter's. */
void mt_differentiate(mt_scope root);

/* fuse.c. After the gradients, if any: join the chains that the blueprint's fusion allows. */
void mt_fuse(mt_scope root);

/* optimizer.c. Call it once every program has declared its parameters. */
void mt_optimize(mt_scope s, mt_adamw adamw);
/* Make an empty program read the weights' moving averages, once another has declared the parameters. */
void mt_use_ema(mt_scope root);

#endif
