/* normal.cuh - the normal distribution, to fp32's precision. GELU is x times its CDF. */
#ifndef MT_CUDA_NORMAL_CUH
#define MT_CUDA_NORMAL_CUH

#include "cuda/kernels/launch.cuh"

__device__ __forceinline__ float normal_cdf(float x)
{
    return 0.5F * (1 + erff(x * 0.70710678F));
}

__device__ __forceinline__ float gelu_derivative(float x)
{
    return normal_cdf(x) + x * 0.39894228F * expf(-0.5F * x * x);
}

#endif
