/* builders.h - the builders of the graphs that only the self-test's table of cases uses. */
#ifndef MT_SELFTEST_BUILDERS_H
#define MT_SELFTEST_BUILDERS_H

#include "opcheck/case.h"

/* An embedding table of `count` rows. */
mt_case_builder mt_case_lookup;

mt_case_builder mt_case_layer_norm;
mt_case_builder mt_case_add;

/* By a factor and a table, and then by a factor alone; in fp32 if `f32`. */
mt_case_builder mt_case_scale;

mt_case_builder mt_case_gelu;
mt_case_builder mt_case_tanh_gelu;
mt_case_builder mt_case_silu;

/* `count` runs of `outputs` columns, from column `first` on, into rows of `to_cols`; in fp32 if `f32`. */
mt_case_builder mt_case_pick;

/* The sum over each sample, or the mean if `count` is 1. */
mt_case_builder mt_case_sample_sum;

/* Paths of `count` poses at times up to `rate`, with every kind of draw. x only scales the result, so that
 * the case has a gradient. */
mt_case_builder mt_case_diffuse;

mt_case_builder mt_case_pose_error;

/* `cols` / 4 poses per sample and `tokens` segments per row, with the margin `rate` and `count` points per
 * edge. */
mt_case_builder mt_case_intrusion;

/* Cross-entropy and argmax over `count` classes. */
mt_case_builder mt_case_cross_entropy;

mt_case_builder mt_case_rope;

/* `outputs` heads of `to_cols` channels. A place is `first` integers below `count`, or if `first` is 2 the
 * row's identity. */
mt_case_builder mt_case_grid_rope;

mt_case_builder mt_case_transpose;
mt_case_builder mt_case_mean;

/* The rows are gathered from `others`. */
mt_case_builder mt_case_gather;

/* `count` sources are scattered into `others`. They differ in length, and not all have a gradient. */
mt_case_builder mt_case_scatter;

/* To [`to_tokens`, `to_cols`]. */
mt_case_builder mt_case_reshape;

/* `count` is the mt_loss_kind. */
mt_case_builder mt_case_pointwise_loss;

/* `rate` serves as epsilon. */
mt_case_builder mt_case_distance;

#endif
