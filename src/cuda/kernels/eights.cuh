/* eights.cuh - move eight bf16 values, as they are, between registers and a row of any length. */
#ifndef MT_CUDA_EIGHTS_CUH
#define MT_CUDA_EIGHTS_CUH

#include "cuda/kernels/values.cuh"

/* Whether every row of these bf16 tensors starts on a 16-byte boundary. Absent ones do not count. */
inline bool has_aligned_rows(std::initializer_list<mt_view> views)
{
    return vectorization_of(views) == Vectorization::WHOLE_BF16;
}

/* Load the first `count` of eight values, and zeros after them. With ALIGNED, `from` is 16-byte aligned, and
 * all eight are loaded if `count` is positive. */
template <bool ALIGNED> __device__ __forceinline__ uint4 load_eight(const mt_bf16 *from, int count)
{
    if constexpr (ALIGNED)
        return count > 0 ? *reinterpret_cast<const uint4 *>(from) : uint4{};
    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        words[i / 2] += static_cast<uint32_t>(i < count ? from[i] : 0) << 16 * (i % 2);
    return {words[0], words[1], words[2], words[3]};
}

template <bool ALIGNED> __device__ __forceinline__ void store_eight(mt_bf16 *to, int count, uint4 w)
{
    if constexpr (ALIGNED) {
        if (count > 0)
            store_words(to, w.x, w.y, w.z, w.w);
    } else {
        const uint32_t words[4] = {w.x, w.y, w.z, w.w};
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            if (i < count)
                to[i] = static_cast<mt_bf16>(words[i / 2] >> 16 * (i % 2));
    }
}

#endif
