/* fast_gelu.cuh - GELU, x Phi(x), and its derivative, for results that are rounded to bf16.
 *
 * The logarithm of the normal tail Phi(-|x|) is close to a polynomial. This minimax fit is off by 1e-6 at
 * most in both results, and it falls without limit, so x needs no clamp. */
#ifndef MT_CUDA_FAST_GELU_CUH
#define MT_CUDA_FAST_GELU_CUH

#include "cuda/kernels/ptx.cuh"

struct Gelu {
    float value, derivative;
};

__device__ __forceinline__ Gelu fast_gelu(float x)
{
    float size = fabsf(x);
    float power = fmaf(size, -0.00049109738F, 0.007233158F);
    power = fmaf(size, power, -0.052261166F);
    power = fmaf(size, power, -0.45945681F);
    power = fmaf(size, power, -1.1510523F);
    float tail = fast_exp2(fmaf(size, power, -1));
    /* exp(-x^2 / 2) / sqrt(2 pi) */
    float density = fast_exp2(fmaf(x * x, -0.72134752F, -1.3257481F));
    float derivative_below_zero = fmaf(-size, density, tail);
    return {fmaf(-size, tail, fmaxf(x, 0.0F)), x < 0 ? derivative_below_zero : 1 - derivative_below_zero};
}

#endif
