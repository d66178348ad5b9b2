/* bf16.h - bf16 values in the halves of a register. */
#ifndef SASS_BF16_H
#define SASS_BF16_H

#include "sass/warp.h"

/* Half 0 is the low one. */
SASS_INLINE sass_row sass_widen_half(sass_row pairs, int half)
{
    SASS_EACH_LANE(l)
        pairs.u[l] = half ? pairs.u[l] & 0xffff0000U : pairs.u[l] << 16;
    return pairs;
}

/* To nearest, ties to even. Every NaN becomes 0x7fff. */
SASS_INLINE uint32_t sass_round_to_bf16(uint32_t bits)
{
    return (int32_t)(bits & ~SASS_SIGN) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

SASS_INLINE sass_row sass_pack_halves(sass_row low, sass_row high)
{
    SASS_EACH_LANE(l)
        low.u[l] = sass_round_to_bf16(low.u[l]) | sass_round_to_bf16(high.u[l]) << 16;
    return low;
}

#endif
