/* numeric.h - element types and small integer helpers, shared by host code and GPU kernels. */
#ifndef MT_BASE_NUMERIC_H
#define MT_BASE_NUMERIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define MT_INLINE static inline __host__ __device__
#else
#define MT_INLINE static inline
#endif

typedef enum mt_dtype { MT_F32, MT_BF16, MT_I32 } mt_dtype;
typedef uint16_t mt_bf16;

MT_INLINE int64_t mt_dtype_bytes(mt_dtype type)
{
    return type == MT_BF16 ? 2 : 4;
}

MT_INLINE float mt_from_bf16(mt_bf16 stored)
{
    uint32_t bits = (uint32_t)stored << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds to nearest, ties to even. Every NaN becomes 0x7fff, as on a GPU. */
MT_INLINE mt_bf16 mt_to_bf16(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if ((bits & 0x7fffffffU) > 0x7f800000U)
        return 0x7fff;
    return (mt_bf16)((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

MT_INLINE int64_t mt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

MT_INLINE int64_t mt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

MT_INLINE int64_t mt_ceil_div(int64_t value, int64_t step)
{
    return (value + step - 1) / step;
}

MT_INLINE int64_t mt_round_up(int64_t value, int64_t step)
{
    return mt_ceil_div(value, step) * step;
}

#endif
