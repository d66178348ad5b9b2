#include "graph/call.h"

/* The notation of ops.def for sets of operands: one, a span that includes both ends, and all. */
#define AT(index) (1U << (index))
#define SPAN(first, last) (2 * AT(last) - AT(first))
#define ALL (~0U)

/* The second launch of a sum: it reads the result `parts`, and adds it to the set of results `gradients`. */
/* clang-format off */
#define ADD_PARTS(parts, gradients) {0, AT(parts) | (gradients), (gradients)}
/* clang-format on */

const mt_op_info mt_ops[MT_OP_COUNT] = {
#define MT_OP(id, name, ...) {#name, __VA_ARGS__},
#include "graph/ops.def"
};
