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

/* The derivative of x sigmoid(factor x + cubic x^3). */
ALWAYS_INLINE vec swish_derivative(vec x, float factor, float cubic)
{
    vec rest;
    vec gate = sigmoid_of(x * (factor + cubic * x * x), &rest);
    return gate * (1.0F + x * rest * (factor + 3 * cubic * x * x));
}

typedef struct dropper {
    uint32_t threshold;
    float scale;
} dropper;

ALWAYS_INLINE dropper dropper_of(float rate)
{
    return (dropper){mt_drop_threshold(rate), mt_drop_scale(rate)};
}

/* The seed of row `row`, in the mask that `key` selects for a matrix of `cols` columns. */
ALWAYS_INLINE uint32_t row_seed(uint32_t key, int64_t row, int64_t cols)
{
    return mt_drop_seed(key, (uint32_t)row * mt_drop_groups_per_row(cols));
}

/* mt_folded_product, for lanes that are equal in pairs. */
ALWAYS_INLINE uvec folded_products(uvec x, uvec multipliers)
{
    uvec halves = pair_products(x, multipliers);
    return halves ^ SHUFFLE(halves, halves, NEIGHBOURS);
}

/* The dropout factors, 0 or the scale, of a row's columns from `col` on, which is a multiple of LANES. This
 * is mt_drop_level in vectors. Each pair of lanes computes one word, and each lane tests its half. */
ALWAYS_INLINE vec keep_factors(dropper drop, uint32_t seed, int64_t col)
{
    const uvec lane = (uvec)lane_numbers();
    const uvec second = (uvec)((lane & 2U) != 0);
    const uvec shift = (lane & 1U) * 16U;
    uvec seeds = lane / MT_DROP_GROUP * MT_GOLDEN + mt_drop_seed(seed, (uint32_t)col / MT_DROP_GROUP);
    uvec states = folded_products(seeds, (uvec){0} + MT_DROP_STATE_MULTIPLIER);
    uvec words =
        folded_products(states, (second & MT_DROP_SECOND_MULTIPLIER) | (~second & MT_DROP_FIRST_MULTIPLIER));
    ivec levels = (ivec)(words & (((uvec){0} + (MT_DROP_LEVELS - 1U)) << shift));
    return only(levels >= (ivec)(((uvec){0} + drop.threshold) << shift), splat(drop.scale));
}

ALWAYS_INLINE vec dropped(dropper drop, uint32_t seed, int64_t col, vec x)
{
    return drop.threshold ? x * keep_factors(drop, seed, col) : x;
}

/* The key of an element's random numbers. `control` points at a call's control record, and the identities
 * must be the next input. */
ALWAYS_INLINE uint32_t element_key(const mt_view *control, uint32_t salt, int64_t element)
{
    const int32_t *identity = (const int32_t *)control[1].data + 2 * element;
    return mt_element_key(((const mt_control *)control->data)->step_key, salt, identity[0], identity[1]);
}

/* Drop path's factor for an element: 0, or the scale. `control` is as for element_key. */
ALWAYS_INLINE float path_factor(dropper path, const mt_view *control, uint32_t salt, int64_t element)
{
    const uint32_t step_key = ((const mt_control *)control->data)->step_key;
    const int32_t sample = ((const int32_t *)control[1].data)[2 * element];
    return path.threshold == 0 || mt_keeps_path(step_key, salt, sample, path.threshold) ? path.scale : 0;
}

#endif
