/* table.c - the kernels of the instruction set being compiled, by op. */
#include "cpu/instructions.h"
#include "cpu/kernels/kernels.h"

mt_cpu_kernel *const ISA(kernels)[MT_OP_COUNT] = {
#if MT_BF16_DOT
    [MT_OP_LINEAR] = ISA(linear),
    [MT_OP_LINEAR_DX] = ISA(linear_dx),
    [MT_OP_LINEAR_DW] = ISA(linear_dw),
    [MT_OP_MIXER] = ISA(mixer),
    [MT_OP_MIXER_GRAD] = ISA(mixer_grad),
    [MT_OP_ATTENTION] = ISA(attention),
    [MT_OP_ATTENTION_GRAD] = ISA(attention_grad),
#else
#define MT_OP(id, name, ...) ISA(name),
#include "graph/ops.def"
#endif
};
