/* table.c - one kernel per op, for the instruction set being compiled. */
#include "cpu/kernels/kernels.h"

mt_cpu_kernel *const ISA(kernels)[MT_OP_COUNT] = {
    [MT_OP_LINEAR] = ISA(linear),
    [MT_OP_LINEAR_DX] = ISA(linear_dx),
    [MT_OP_LINEAR_DW] = ISA(linear_dw),
    [MT_OP_COLUMN_SUM] = ISA(column_sum),
    [MT_OP_LAYER_NORM] = ISA(layer_norm),
    [MT_OP_LAYER_NORM_GRAD] = ISA(layer_norm_grad),
    [MT_OP_ADD] = ISA(add),
    [MT_OP_SCALE] = ISA(scale),
    [MT_OP_GELU] = ISA(gelu),
    [MT_OP_GELU_GRAD] = ISA(gelu_grad),
    [MT_OP_DROPOUT] = ISA(dropout),
    [MT_OP_ROPE] = ISA(rope),
    [MT_OP_TRANSPOSE] = ISA(transpose),
    [MT_OP_POOL] = ISA(pool),
    [MT_OP_SPREAD] = ISA(spread),
    [MT_OP_GATHER] = ISA(gather),
    [MT_OP_SCATTER] = ISA(scatter),
    [MT_OP_ATTENTION] = ISA(attention),
    [MT_OP_ATTENTION_GRAD] = ISA(attention_grad),
    [MT_OP_DISTANCE] = ISA(distance),
    [MT_OP_DISTANCE_GRAD] = ISA(distance_grad),
    [MT_OP_WEIGHTED_SUM] = ISA(weighted_sum),
    [MT_OP_GRADIENT_NORM] = ISA(gradient_norm),
    [MT_OP_ADAMW] = ISA(adamw),
};
