/* table.c - one kernel per op, for the instruction set being compiled. */
#include "cpu/kernels/kernels.h"

mt_cpu_kernel *const ISA(kernels)[MT_OP_COUNT] = {
#define MT_OP(id, name, ...) ISA(name),
#include "graph/ops.def"
};
