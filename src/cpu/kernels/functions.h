/* functions.h - exp, GELU and dropout draws, a vector at a time. */
#ifndef MT_CPU_FUNCTIONS_H
#define MT_CPU_FUNCTIONS_H

#include "cpu/kernels/vector.h"

/* exp(x) for x below 88, with a relative error of 2e-7. Below -60 it gives 0, which avoids slow
 * subnormals. */
ALWAYS_INLINE vec exp_of(vec x)
{
    const float round_to_whole = 0x1.8p23F;
    vec shifted = fma_of(x, splat(1.44269504F), splat(round_to_whole));
    vec twos = shifted - round_to_whole;
    vec r = fma_of(twos, splat(-0.693359375F), x);
    r = fma_of(twos, splat(2.12194440e-4F), r); /* ln 2 in two parts; |r| <= ln 2 / 2 */
    vec series = fma_of(r, splat(1.0F / 720), splat(1.0F / 120));
    series = fma_of(series, r, splat(1.0F / 24));
    series = fma_of(series, r, splat(1.0F / 6));
    series = fma_of(series, r, splat(0.5F));
    series = fma_of(series, r, splat(1));
    series = fma_of(series, r, splat(1));
    vec power = (vec)(((uvec)shifted + 127U) << 23);
    return only(~(x < -60.0F), series * power);
}

/* The standard normal CDF at x, to 1e-7, by Abramowitz and Stegun's formula 26.2.17. Also sets the
 * density. */
ALWAYS_INLINE vec normal_cdf(vec x, vec *density)
{
    vec size = (vec)((uvec)x & 0x7fffffffU);
    vec t = 1.0F / fma_of(size, splat(0.2316419F), splat(1));
    vec tail = fma_of(t, splat(1.330274429F), splat(-1.821255978F));
    tail = fma_of(tail, t, splat(1.781477937F));
    tail = fma_of(tail, t, splat(-0.356563782F));
    tail = fma_of(tail, t, splat(0.319381530F));
    *density = 0.3989422804F * exp_of(-0.5F * x * x);
    tail *= t * *density;
    return choose(x < 0.0F, tail, 1.0F - tail);
}

ALWAYS_INLINE vec gelu_of(vec x)
{
    vec density;
    return x * normal_cdf(x, &density);
}

ALWAYS_INLINE vec gelu_derivative(vec x)
{
    vec density;
    vec cdf = normal_cdf(x, &density);
    return fma_of(x, density, cdf);
}

/* sigmoid(x). Also sets *rest to 1 - sigmoid(x), without the cancellation of a subtraction. */
ALWAYS_INLINE vec sigmoid_of(vec x, vec *rest)
{
    vec small = exp_of((vec)((uvec)x | 0x80000000U));
    vec larger = 1.0F / (1.0F + small);
    *rest = choose(x < 0.0F, larger, small * larger);
    return choose(x < 0.0F, small * larger, larger);
}

typedef struct dropper {
    uint32_t threshold;
    float scale;
} dropper;

ALWAYS_INLINE dropper dropper_of(float rate)
{
    return (dropper){mt_drop_threshold(rate), 1 / (1 - rate)};
}

/* The dropout factors, 0 or 1 / (1 - rate), of the coordinates first, first + 1, ... This is mt_draw in
 * vectors. */
ALWAYS_INLINE vec keep_factors(dropper drop, uint32_t key, int64_t first)
{
    uvec x = (uvec)lane_numbers() * MT_GOLDEN + (key + ((uint32_t)first + 1U) * MT_GOLDEN);
    x = (x ^ (x >> 16)) * MT_MIX_FIRST;
    x = (x ^ (x >> 15)) * MT_MIX_SECOND;
    x ^= x >> 16;
    return only(x >= drop.threshold, splat(drop.scale));
}

ALWAYS_INLINE vec dropped(dropper drop, uint32_t key, int64_t first, vec x)
{
    return drop.threshold ? x * keep_factors(drop, key, first) : x;
}

/* The key of an element's random numbers. `control` points at a call's control record, and the identities
 * must be the next input. */
ALWAYS_INLINE uint32_t element_key(const mt_view *control, uint32_t salt, int64_t element, bool per_sample)
{
    const int32_t *identity = (const int32_t *)control[1].data + 2 * element;
    return mt_element_key(((const mt_control *)control->data)->step_key, salt, identity[0],
                          per_sample ? 0 : identity[1]);
}

#endif
