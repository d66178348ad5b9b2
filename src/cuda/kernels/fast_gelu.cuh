/* fast_gelu.cuh - GELU, x Phi(x), and its derivative, for results that are rounded to bf16.
 *
 * The logarithm of the normal tail Phi(-|x|) is close to a cubic, which falls without limit, so x needs no
 * clamp. The derivative at -|x| is that tail times a second cubic, so one exponential serves both. These
 * minimax fits are off by at most 9e-5 in the value and 4e-4 in the derivative. For comparison, rounding a
 * number just above 1 to bf16 changes it by up to 4e-3. Beyond |x| = 1e13 the second cubic overflows,
 * and the derivative is NaN, as is the value at infinity. A step that has diverged so far is then skipped. */
#ifndef MT_CUDA_FAST_GELU_CUH
#define MT_CUDA_FAST_GELU_CUH

#include "cuda/kernels/ptx.cuh"

struct Gelu {
    float value, derivative;
};

/* The derivative is multiplied by `factor`, at no cost. */
__device__ __forceinline__ Gelu fast_gelu(float x, float factor = 1)
{
    float size = fabsf(x);
    float power = fmaf(size, fmaf(size, -0.027645414F, -0.48822234F), -1.1409362F);
    float tail = fast_exp2(fmaf(size, power, -1));
    float slope = fmaf(size, fmaf(size, 0.059870282F, 0.67260389F), 0.79209933F);
    float above_half = fmaf(tail, fmaf(size, slope, -1), 0.5F); /* the derivative at |x|, less 1/2 */
    return {fmaf(-size, tail, fmaxf(x, 0.0F)), fmaf(copysignf(above_half, x), factor, 0.5F * factor)};
}

#endif
