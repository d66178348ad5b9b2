/* noise.h - random values and the forward diffusion, one value at a time. Both back ends compile these
 * functions, so that they do the same arithmetic. */
#ifndef MT_GRAPH_NOISE_H
#define MT_GRAPH_NOISE_H

#include "base/random.h"

#include <math.h>

typedef enum mt_draw_kind {
    MT_DRAW_NORMAL,     /* standard normal, drawn separately for each value */
    MT_DRAW_PER_SAMPLE, /* uniform in [0, 1), with one draw for all of a sample's values */
    MT_DRAW_PER_STEP    /* uniform in [0, 1), with one draw for the whole optimiser step */
} mt_draw_kind;

/* A variance-preserving noise schedule over the times (0, 1]:
 *   log alpha(t) = -t (quadratic t + linear),  sigma(t) = sqrt(1 - alpha(t)^2) */
typedef struct mt_noise_schedule {
    float quadratic, linear;
} mt_noise_schedule;

/* The least time that MT_OP_DIFFUSE reports for a step. At time 0, sigma is 0 and log(alpha / sigma) is
 * infinite, so diffusion models stay above it. */
#define MT_LEAST_TIME 0.001

/* The top 24 bits of a hash, as a number in [0, 1). */
MT_INLINE float mt_unit_of(uint32_t draw)
{
    return (float)(draw >> 8) * 0x1p-24F;
}

/* A standard normal value from two hashes, by the Box-Muller transform. The sine of an angle within half a
 * turn has the same distribution as over a whole turn, and its series needs no range reduction. */
MT_INLINE float mt_normal_of(uint32_t first, uint32_t second)
{
    float angle = 3.14159265F * (mt_unit_of(second) - 0.5F + 0x1p-25F);
    float sine = 1;
    for (int power = 13; power > 1; power -= 2)
        sine = 1 - angle * angle * sine * (1.0F / (float)(power * (power - 1)));
    return sqrtf(-2 * logf(1 - mt_unit_of(first))) * angle * sine;
}

/* The random value at `coordinate` within an element, whose (sample, slot) is `identity`. */
MT_INLINE float mt_drawn_value(mt_draw_kind kind, uint32_t step_key, uint32_t salt, const int32_t *identity,
                               uint32_t coordinate)
{
    int32_t sample = identity[0];
    int32_t slot = identity[1];
    uint32_t key = mt_element_key(step_key, salt, kind == MT_DRAW_PER_STEP ? 0 : sample,
                                  kind == MT_DRAW_NORMAL ? slot : 0);
    return kind == MT_DRAW_NORMAL
               ? mt_normal_of(mt_draw(key, 2 * coordinate), mt_draw(key, 2 * coordinate + 1))
               : mt_unit_of(key);
}

/* How one path is noised. A step is one pose of the path. */
typedef struct mt_noising {
    float alpha, sigma, time;
    /* Steps up to prefix_end stay clean, and are given prefix_time. Without a prefix the end is -1. */
    float prefix_end, prefix_time;
} mt_noising;

MT_INLINE mt_noising mt_noising_of(mt_noise_schedule schedule, float time, float prefix_end, float time_share,
                                   float has_prefix)
{
    float log_alpha = -time * (schedule.quadratic * time + schedule.linear);
    mt_noising n = {expf(log_alpha), sqrtf(-expm1f(2 * log_alpha)), time, has_prefix > 0 ? prefix_end : -1,
                    fmaxf(time * time_share, (float)MT_LEAST_TIME)};
    return n;
}

/* One value of the path after noising. Step 0 and the prefix stay clean. */
MT_INLINE float mt_noised(const mt_noising *n, int64_t step, float clean, float noise)
{
    return step == 0 || (float)step <= n->prefix_end ? clean : n->alpha * clean + n->sigma * noise;
}

MT_INLINE float mt_time_of_step(const mt_noising *n, int64_t step)
{
    return (float)step <= n->prefix_end ? n->prefix_time : n->time;
}

/* The path whose times go into a row of MT_OP_DIFFUSE's second result, which has `tokens` rows for each
 * sample; or -1 if the sample has too few paths. */
MT_INLINE int64_t mt_timed_path(const int32_t *ranges, int64_t tokens, int64_t row)
{
    int64_t sample = row / tokens;
    int64_t path = ranges[2 * sample] + row - sample * tokens;
    return path < ranges[2 * sample + 1] ? path : -1;
}

#endif
