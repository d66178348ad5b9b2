/* functions.h - exp, GELU and dropout draws, a vector at a time. */
#ifndef MT_CPU_FUNCTIONS_H
#define MT_CPU_FUNCTIONS_H

#include "base/error.h"
#include "cpu/kernels/vector.h"

#define LOG2_E 1.44269504F

/* 2^x for x below 127, with a relative error of 2e-7. Below -86 it gives 0, which keeps slow subnormals out
 * of the products that follow. */
ALWAYS_INLINE vec exp2_of(vec x)
{
    /* Adding this rounds x to a whole number, and leaves that number's biased exponent in the low bits. */
    const float shift = 0x1.8p23F + 127;
    vec shifted = x + shift;
    vec r = x - (shifted - shift);
    /* A minimax fit for |r| <= 1/2, in two halves that are computed side by side. */
    vec square = r * r;
    vec high = fma_of(r, splat(1.32647291e-3F), splat(9.67151264e-3F));
    high = fma_of(high, square, fma_of(r, splat(5.55073374e-2F), splat(0.240222421F)));
    vec series = fma_of(high, square, fma_of(r, splat(0.693146978F), splat(1)));
    return only(~(x < -86.0F), series * (vec)((uvec)shifted << 23));
}

ALWAYS_INLINE vec exp_of(vec x)
{
    return exp2_of(x * LOG2_E);
}

/* GELU is x Phi(x), with Phi the standard normal CDF. A caller that uses one member pays for that alone. */
typedef struct gelu {
    vec value, derivative;
} gelu;

/* GELU with Phi to 1e-7, by Abramowitz and Stegun's formula 26.2.17. */
ALWAYS_INLINE gelu gelu_of(vec x)
{
    const float log2_of_peak = -1.32574806F; /* of the density */
    vec density = exp2_of(fma_of(x * x, splat(-LOG2_E / 2), splat(log2_of_peak)));
    vec t = 1.0F / fma_of(abs_of(x), splat(0.2316419F), splat(1));
    vec series = fma_of(t, splat(1.330274429F), splat(-1.821255978F));
    series = fma_of(series, t, splat(1.781477937F));
    series = fma_of(series, t, splat(-0.356563782F));
    series = fma_of(series, t, splat(0.319381530F));
    /* Phi is the tail for a negative x, and else 1 less the tail. */
    uvec sign = ~(uvec)x & 0x80000000U;
    vec cdf = fma_of(series * (vec)((uvec)t | sign), density, only((ivec)sign >> 31, splat(1)));
    return (gelu){x * cdf, fma_of(x, density, cdf)};
}

/* 1/2 + x (c[0] + c[1] x^2 + c[2] x^4 + ...). Alternate terms form two chains, which run side by side. */
ALWAYS_INLINE vec half_plus_odd(vec x, const float *c, const int terms)
{
    const vec square = x * x;
    vec chains[2];
#pragma GCC unroll 8
    for (int i = terms - 1; i >= 0; i--)
        chains[i % 2] = i + 2 >= terms ? splat(c[i]) : fma_of(chains[i % 2], square * square, splat(c[i]));
    return fma_of(fma_of(chains[1], square, chains[0]), x, splat(0.5F));
}

/* GELU for results that are rounded to bf16 at once, with no exponential and no division. Phi and the
 * derivative are minimax fits that reach 0 at -4 and 1 at 4, and stay there. The value is off by at most
 * 3e-4 and the derivative by 6e-4; rounding a number just above 1 changes it by up to 4e-3. */
ALWAYS_INLINE gelu fast_gelu_of(vec x)
{
    static const float cdf[] = {0.398172142F,   -0.064846623F,   8.8655291e-3F, -8.29199946e-4F,
                                4.92372279e-5F, -1.65262651e-6F, 2.36806202e-8F};
    static const float derivative[] = {0.795744054F,   -0.259527657F,   5.41106366e-2F, -7.12509523e-3F,
                                       5.99017489e-4F, -3.10657974e-5F, 9.02510025e-7F, -1.12138714e-8F};
    vec floored = max_of(splat(-4), x);
    vec clamped = min_of(splat(4), floored);
    return (gelu){floored * half_plus_odd(clamped, cdf, MT_COUNT(cdf)),
                  half_plus_odd(clamped, derivative, MT_COUNT(derivative))};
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
