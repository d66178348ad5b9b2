/* graphs.h - the cases' builders. Each but the last ends in a loss with seeded weights.
 *
 * A graph's first output is its result, where it has one result; the others are gradients. */
#ifndef MT_OPCHECK_GRAPHS_H
#define MT_OPCHECK_GRAPHS_H

#include "opcheck/case.h"

/* To `count` columns, in fp32 if `f32`. Weight and bias start at row `first` of larger ones. */
mt_case_builder mt_case_linear;
/* In a table of `count` rows. */
mt_case_builder mt_case_lookup;
mt_case_builder mt_case_layer_norm;
mt_case_builder mt_case_add;
/* By a factor and a table; in fp32 if `f32`. */
mt_case_builder mt_case_scale;
mt_case_builder mt_case_gelu, mt_case_tanh_gelu, mt_case_silu;
/* By variables, and then by single rows. */
mt_case_builder mt_case_multiply;
/* `count` runs of `outputs` columns from column `first` on, into `to_cols`; in fp32 if `f32`. */
mt_case_builder mt_case_pick;
/* A sum, or a mean if `count` is 1. */
mt_case_builder mt_case_sample_sum;
/* Paths of `count` poses, with every kind of draw. */
mt_case_builder mt_case_diffuse;
mt_case_builder mt_case_pose_error;
/* Of `cols` / 4 poses per sample, with `tokens` segments per row, `rate` as margin and `count` points per
 * edge. */
mt_case_builder mt_case_intrusion;
/* Over `count` classes, with their argmax. */
mt_case_builder mt_case_cross_entropy;
/* Both at `rate`. */
mt_case_builder mt_case_dropout, mt_case_drop_path;
mt_case_builder mt_case_rope;
/* Of `outputs` heads of `to_cols`. A place is `first` integers below `count`, or for 2 the row's identity. */
mt_case_builder mt_case_grid_rope;
/* To [to_tokens, to_cols]. */
mt_case_builder mt_case_transpose;
mt_case_builder mt_case_mean;
/* The rows are taken from `others`; or `count` sources are put into `others`. */
mt_case_builder mt_case_gather, mt_case_scatter;
/* With `count` heads, `rate` and `causal`. The keys are the rows themselves, or `others`. */
mt_case_builder mt_case_self_attention, mt_case_cross_attention;
/* With `rate` as epsilon. */
mt_case_builder mt_case_distance;
/* Values and parameters with several readers, and a loss of several terms. */
mt_case_builder mt_case_residual;
/* An MLP with `count` hidden units, `rate` and `over_tokens`: with a norm and a residual, or else
 * to `outputs` values, and perhaps `without_dx`. */
mt_case_builder mt_case_half_block, mt_case_mlp;
/* Product, GELU and dropout at `rate`. */
mt_case_builder mt_case_activate;
/* Product, dropout at `rate`, drop path at `path_rate`, sum and norm. The loss also `reads_sum`, or not. */
mt_case_builder mt_case_add_and_norm;
/* Clipping and AdamW on `cols` values. */
mt_case_builder mt_case_optimizer;

/* A seeded input that has a gradient. That becomes an output of the graph, with the same name as
 * the node that reads the input. */
mt_value mt_case_variable(mt_scope s, const char *name, mt_dtype type, mt_shape shape);
/* Add `share` times a seeded sum of y to the loss. */
void mt_case_loss(mt_scope s, const char *name, mt_value y, double share);

#endif
