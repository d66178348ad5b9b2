/* activations.cuh - GELU, swish and their derivatives, to about fp32's precision.
 *
 * GELU is x Phi(x), with Phi the standard normal CDF. The logarithm of the tail Phi(-|x|) is close to a
 * polynomial, and so is that of the derivative at -|x| once its one root is divided out. So each takes one
 * exponential. The polynomials are minimax fits that are off by at most 1e-7 in the result, and all fall
 * without limit, so x needs no clamp. An infinite x gives NaN.
 *
 * fast_gelu.cuh has a cheaper form, for kernels that may be further off than one rounding to bf16. */
#ifndef MT_CUDA_ACTIVATIONS_CUH
#define MT_CUDA_ACTIVATIONS_CUH

#include "cuda/kernels/ptx.cuh"

/* The polynomial in x with these coefficients, from the constant upwards. */
template <class... Rest> __device__ __forceinline__ float polynomial(float x, float constant, Rest... rest)
{
    if constexpr (sizeof...(rest) == 0)
        return constant;
    else
        return fmaf(polynomial(x, rest...), x, constant);
}

__device__ __forceinline__ float gelu(float x)
{
    float size = fabsf(x);
    float tail = fast_exp2(polynomial(size, -1, -1.15115285F, -0.458879918F, -0.0533162504F, 0.00805731211F,
                                      -0.000781117997F, 4.02831429e-05F, -1e-06F));
    return fmaf(-size, tail, fmaxf(x, 0.0F));
}

/* The same within 6e-7, which is still far below the rounding of a result to bf16. */
__device__ __forceinline__ float gelu_for_bf16(float x)
{
    float size = fabsf(x);
    float tail = fast_exp2(
        polynomial(size, -1, -1.15100054F, -0.459595845F, -0.0521466318F, 0.00719871872F, -0.000488102225F));
    return fmaf(-size, tail, fmaxf(x, 0.0F));
}

/* The derivative is multiplied by `factor`, at no cost. */
__device__ __forceinline__ float gelu_derivative(float x, float factor = 1)
{
    constexpr float ROOT = 0.751791525F;
    float size = fabsf(x);
    float rest = fast_exp2(polynomial(size, -0.588404823F, -0.383184303F, -0.560717195F, -0.0547239707F,
                                      0.0146528724F, -0.00284340987F, 0.000345548659F, -1.92187352e-05F));
    float above_half = fmaf(size - ROOT, rest, 0.5F); /* the derivative at |x|, less 1/2 */
    return fmaf(copysignf(above_half, x), factor, 0.5F * factor);
}

/* x sigmoid(factor x + cubic x^3) */
struct Swish {
    float factor, cubic;

    /* The odds against the sigmoid: 1 / sigmoid - 1. They are kept finite. */
    __device__ float odds(float x) const
    {
        constexpr float MINUS_LOG2_E = -1.44269504F;
        return fast_exp2(fminf(x * fmaf(MINUS_LOG2_E * cubic, x * x, MINUS_LOG2_E * factor), 125.0F));
    }

    __device__ float value(float x) const
    {
        return __fdividef(x, 1 + odds(x));
    }

    __device__ float derivative(float x) const
    {
        float against = odds(x);
        float gate = __fdividef(1, 1 + against);
        float rest = against * gate; /* 1 - gate, without the cancellation of a subtraction */
        return fmaf(gate * rest, x * fmaf(3 * cubic, x * x, factor), gate);
    }
};

inline Swish swish_of(const mt_attributes &attributes)
{
    return {attributes.factor, attributes.cubic};
}

#endif
