/* types.h - vectors of LANES values, and what the instruction sets' headers build their primitives from. */
#ifndef MT_CPU_ISA_TYPES_H
#define MT_CPU_ISA_TYPES_H

#include "base/numeric.h"

#include <math.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
typedef uint16_t hvec __attribute__((vector_size(2 * LANES)));

#if LANES == 16
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define NEIGHBOURS 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14
#elif LANES == 8
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7
#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#define NEIGHBOURS 1, 0, 3, 2, 5, 4, 7, 6
#else
#define LANE_NUMBERS 0, 1, 2, 3
#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#define NEIGHBOURS 1, 0, 3, 2
#endif

#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (ivec){lanes})
#endif

ALWAYS_INLINE vec choose(ivec mask, vec yes, vec no)
{
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

/* mt_to_bf16 of each lane, in that lane's low half. */
ALWAYS_INLINE uvec rounded_bits(vec x)
{
    uvec bits = (uvec)x;
    uvec is_nan = (uvec)((ivec)(bits & 0x7fffffffU) > 0x7f800000);
    return ((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16 & ~is_nan) | (is_nan & 0x7fffU);
}

/* Interleaving a tile's two halves, log2(LANES) times, transposes it. */
ALWAYS_INLINE void transpose_by_zipping(vec tile[LANES])
{
#pragma GCC unroll 4
    for (int done = 1; done < LANES; done *= 2) {
        vec zipped[LANES];
#pragma GCC unroll 8
        for (int64_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(tile[i], tile[i + LANES / 2], ZIP_LOW);
            zipped[2 * i + 1] = SHUFFLE(tile[i], tile[i + LANES / 2], ZIP_HIGH);
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            tile[i] = zipped[i];
    }
}

#endif
