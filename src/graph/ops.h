/* ops.h - the builders, from which a model makes its graph. They are declared and described in ops.def.
 *
 * A builder checks its operands, appends nodes under the scope's name and returns the result. If a check
 * fails, the graph keeps the error and ignores later calls, so a model tests nothing until the end. Each
 * builder stands in a file under ops/, beside the rule for its gradient. */
#ifndef MT_GRAPH_OPS_H
#define MT_GRAPH_OPS_H

#include "graph/graph.h"

#define MT_BUILDERS(...) __VA_ARGS__
#include "graph/ops.def"

/* y = x table, for fp32 rows x and an mt_table_value with a token for each of their columns. It is the GEMM
 * of MT_OP_LINEAR_DX, and stays in fp32 whatever the type of activations. */
mt_value mt_times_table(mt_scope s, mt_value x, mt_value table);

/* Append the backward pass: the nodes that add the loss's gradient to every parameter's gradient. */
void mt_differentiate(mt_scope root);

/* Drop the nodes that no marked output depends on: the loss, the metrics, and all that only they read. Call
 * it before mt_fuse. */
void mt_prune(mt_scope root);

/* Replace chains of plain nodes by fused ops, if the model spec has a fusion. In a program with a backward
 * pass, call it after mt_differentiate, even without a fusion: it also drops the sums for frozen biases. */
void mt_fuse(mt_scope root);

/* For mt_fuse: let each fused adaLN's gradient take over the column sum that gives the gradient of its
 * branch's bias. */
void mt_fuse_adaln_biases(mt_scope root);

/* For mt_fuse: leave the column sums of dq and dkv, which are the gradients of the projections' biases, to
 * the flash attention that makes those. The sums may lie far apart from it, so they are no chain. */
void mt_fold_attention_biases(mt_graph *g);

/* Reorder the nodes so that like ones of independent strands run as groups, if the fusion has
 * `shares_launches`. Call it after mt_fuse. */
void mt_group(mt_scope root);

/* Leave the last launch of each sum over rows to one group before the optimiser, if the fusion has
 * `shares_launches`. Call it last. */
void mt_defer_sums(mt_scope root);

/* For builders: gather row labels[e] of `table` as `type`, with `rule` for its gradient. */
mt_value mt_emit_gather(mt_scope s, mt_gradient_rule *rule, mt_value table, mt_value labels, mt_dtype type);

#endif
