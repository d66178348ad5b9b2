/* divisor.cuh - divide by a size that is known only at the launch, without a division instruction. */
#ifndef MT_CUDA_DIVISOR_CUH
#define MT_CUDA_DIVISOR_CUH

#include "cuda/kernels/launch.cuh"

/* Divides numbers below 2^31 by one that only the launcher knows, with a multiplication and a shift. */
struct Divisor {
    uint32_t divisor, multiplier, shift;

    __device__ uint32_t quotient(uint32_t number) const
    {
        return (__umulhi(number, multiplier) + number) >> shift;
    }

    __device__ uint32_t remainder(uint32_t number) const
    {
        return number - quotient(number) * divisor;
    }
};

inline Divisor divisor_of(int64_t number)
{
    auto divisor = static_cast<uint64_t>(mt_min(mt_max(number, 1), INT32_MAX));
    uint32_t shift = 0;
    while (uint64_t{1} << shift < divisor)
        shift++;
    uint64_t multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
    return {static_cast<uint32_t>(divisor), static_cast<uint32_t>(multiplier), shift};
}

#endif
