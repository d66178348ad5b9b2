/* kernels.h - the CPU kernels, and the sums that they share.
 *
 * Every file in this folder is compiled once for each instruction set. ISA(name) adds that set's name to a
 * function's, so that the builds can be linked together. */
#ifndef MT_CPU_KERNELS_H
#define MT_CPU_KERNELS_H

#include "cpu/kernel.h"
#include "cpu/kernels/vector.h"

#ifndef MT_ISA
#define MT_ISA portable
#endif
#define ISA_JOIN(name, isa) mt_cpu_##name##_##isa
#define ISA_EXPAND(name, isa) ISA_JOIN(name, isa)
#define ISA(name) ISA_EXPAND(name, MT_ISA)

/* The kernel of each op: ISA(linear), ISA(gelu) and so on. */
#define MT_OP(id, name, ...) mt_cpu_kernel ISA(name);
#include "graph/ops.def"

/* sums[i] += parts[0][i] + parts[1][i] + ..., over `count` parts that lie `stride` apart, for i below
 * `width`. */
void ISA(sum_parts)(float *sums, float *parts, int64_t count, int64_t stride, int64_t width);
/* Cut a sum over `total` items of `item_values` values each into no more parts than the view `parts` can
 * hold. */
mt_split ISA(split)(int64_t total, int64_t item_values, const mt_view *parts);

#endif
