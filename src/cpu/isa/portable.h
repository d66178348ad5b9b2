/* portable.h - the primitives of kernels/vector.h in plain C, for any processor. */
#ifndef MT_CPU_ISA_PORTABLE_H
#define MT_CPU_ISA_PORTABLE_H

#define LANES 4
#include "cpu/isa/types.h"

ALWAYS_INLINE vec fma_of(vec a, vec b, vec c)
{
    return a * b + c;
}

ALWAYS_INLINE vec max_of(vec a, vec b)
{
    return choose(a > b, a, b);
}

ALWAYS_INLINE vec min_of(vec a, vec b)
{
    return choose(a < b, a, b);
}

ALWAYS_INLINE vec sqrt_of(vec x)
{
    return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

ALWAYS_INLINE float lane_sum(vec x)
{
    return (x[0] + x[2]) + (x[1] + x[3]);
}

ALWAYS_INLINE uvec widen(hvec x)
{
    return __builtin_convertvector(x, uvec);
}

ALWAYS_INLINE hvec to_bf16(vec x)
{
    return __builtin_convertvector(rounded_bits(x), hvec);
}

ALWAYS_INLINE uvec pair_products(uvec a, uvec b)
{
    typedef uint64_t pairs __attribute__((vector_size(4 * LANES)));
    return (uvec)(pairs){(uint64_t)a[0] * b[0], (uint64_t)a[2] * b[2]};
}

ALWAYS_INLINE void transpose(vec tile[LANES])
{
    transpose_by_zipping(tile);
}

ALWAYS_INLINE uvec read_part(const void *from, int64_t bytes)
{
    uvec x = {0};
    memcpy(&x, from, (size_t)bytes);
    return x;
}

ALWAYS_INLINE void write_part(void *to, uvec x, int64_t bytes)
{
    memcpy(to, &x, (size_t)bytes);
}

#endif
