/* graphs.h - the parts from which cases build their graphs, and the builders that several files share.
 *
 * A case's graph puts some ops between seeded inputs and a loss with seeded weights. Its first output is the
 * result, if it has one, and the others are the gradients of its inputs. A builder that only the self-test's
 * table uses stands beside that table, in selftest/builders.c. */
#ifndef MT_OPCHECK_GRAPHS_H
#define MT_OPCHECK_GRAPHS_H

#include "opcheck/case.h"

/* The batch layout, which a builder extends as it goes, and the type of activations in this check. */
mt_layout *mt_case_layout(mt_scope s);
mt_dtype mt_case_activation(mt_scope s);

/* The case's main input, "x": a variable of activations, [rows, tokens, cols]. */
mt_value mt_case_input(mt_scope s, const mt_case *c);
/* A seeded input that has a gradient. The gradient becomes an output of the graph, under the same name. */
mt_value mt_case_variable(mt_scope s, const char *name, mt_dtype type, mt_shape shape);
/* A seeded input that has no gradient. */
mt_value mt_case_constant(mt_scope s, mt_dtype type, mt_shape shape);
/* A seeded parameter. */
mt_value mt_case_parameter(mt_scope s, const char *name, mt_dims dims);
/* Each sample's range of elements on `axis`. */
mt_value mt_case_ranges(mt_scope s, int axis);

/* Add `share` times a sum of y, with seeded weights, to the loss. */
void mt_case_loss(mt_scope s, const char *name, mt_value y, double share);
/* End the graph: mark y as its result, and add a sum of y to the loss. */
void mt_case_finish(mt_scope s, mt_value y);

/* A Linear layer to `count` columns, in fp32 if `f32`. Its weight and bias start at row `first` of larger
 * ones. */
mt_case_builder mt_case_linear;
/* One group that adds up to `tokens` partial sums, from column `first`, to `count` gradients of `cols` values
 * and fewer. This graph has no loss. */
mt_case_builder mt_case_add_parts;
/* Multiplications by variables, and then by single rows. */
mt_case_builder mt_case_multiply;
/* Dropout and drop path, at `rate`. */
mt_case_builder mt_case_dropout, mt_case_drop_path;
/* Attention with `count` heads, dropout at `rate`, and `causal`. The keys are the rows themselves, or
 * `others`. It reads `projects_q` and `projects_kv` too. */
mt_case_builder mt_case_self_attention, mt_case_cross_attention;
/* Two residual blocks, in which values and parameters have several readers and the loss has several terms. */
mt_case_builder mt_case_residual;
/* Half of a Mixer block: x + drop_path(MLP(LayerNorm(x))), with `count` hidden units, `rate`, `path_rate`
 * and `over_tokens`. */
mt_case_builder mt_case_half_block;
/* A bare MLP to `outputs` values, with `count` hidden units, `rate`, `over_tokens` and `without_dx`. */
mt_case_builder mt_case_mlp;
/* A Linear layer, GELU, and dropout at `rate`; see `is_swish`. */
mt_case_builder mt_case_activate;
/* A Linear layer, dropout at `rate`, drop path at `path_rate`, a residual sum and LayerNorm; see `reads_sum`,
 * `rereads_sum` and `without_bias`. */
mt_case_builder mt_case_add_and_norm;
/* A Linear layer and an adaptive LayerNorm with `count` conditions for each sample; see `reads_sum`,
 * `without_bias`, `without_gate` and `without_shift`. If `count` is 0, all rows take one condition. */
mt_case_builder mt_case_adaln;
/* Clipping and AdamW on a parameter of `cols` values. This graph has no loss. */
mt_case_builder mt_case_optimizer;

#endif
