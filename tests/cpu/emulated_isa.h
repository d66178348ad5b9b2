/* emulated_isa.h - the primitives of AVX512-BF16 in plain C, so that any processor can test the kernels that
 * are built on them. They follow the pseudocode of Intel's manual, lane by lane, and give the same bits
 * unless a single product overflows or underflows. */
#ifndef MT_TESTS_EMULATED_ISA_H
#define MT_TESTS_EMULATED_ISA_H

#define LANES 16
#include "cpu/isa/types.h"

/* These are not inlined, which keeps the unrolled kernels quick to compile. emulated_isa.c has them. */
vec fma_of(vec a, vec b, vec c);
vec max_of(vec a, vec b);
vec min_of(vec a, vec b);
vec sqrt_of(vec x);
float lane_sum(vec x);
uvec widen(hvec x);
hvec to_bf16(vec x);
vec bf16_dot(vec sum, uvec a, uvec b);
uvec pair_products(uvec a, uvec b);
void transpose(vec tile[LANES]);
uvec read_part(const void *from, int64_t bytes);
void write_part(void *to, uvec x, int64_t bytes);

#endif
