/* random.h - random numbers as hashes, shared by host code and GPU kernels.
 *
 * A dropout decision is a function of seed, optimiser step, op name, the sample's index in the
 * whole batch, the element's slot and the coordinate within it. The packed row plays no part, so
 * masks are never stored and agree between back ends, buckets and micro-batch splits. */
#ifndef MT_BASE_RANDOM_H
#define MT_BASE_RANDOM_H

#include "base/numeric.h"

/* The multipliers are those of Wellons's low-bias 32-bit hash. */
#define MT_MIX_FIRST 0x7feb352dU
#define MT_MIX_SECOND 0x846ca68bU
#define MT_GOLDEN 0x9e3779b9U

MT_INLINE uint32_t mt_mix32(uint32_t x)
{
    x = (x ^ (x >> 16)) * MT_MIX_FIRST;
    x = (x ^ (x >> 15)) * MT_MIX_SECOND;
    return x ^ (x >> 16);
}

/* The `index`-th number of the sequence named by `key`; itself usable as a key. */
MT_INLINE uint32_t mt_draw(uint32_t key, uint32_t index)
{
    return mt_mix32(key + (index + 1U) * MT_GOLDEN);
}

MT_INLINE uint32_t mt_element_key(uint32_t step_key, uint32_t salt, int32_t sample, int32_t slot)
{
    return mt_draw(mt_draw(mt_mix32(step_key ^ salt), (uint32_t)sample), (uint32_t)slot);
}

/* A value is dropped when its draw is below this. rate is in [0, 1). */
MT_INLINE uint32_t mt_drop_threshold(float rate)
{
    return (uint32_t)((double)rate * 4294967296.0);
}

/* A SplitMix64 sequence, for the host's initial values, shuffles and synthetic data. */
typedef struct mt_random {
    uint64_t state;
} mt_random;

/* Different purposes and indices give unrelated sequences from one seed. */
mt_random mt_random_start(uint64_t seed, const char *purpose, uint64_t index);
uint64_t mt_random_next(mt_random *random);
int64_t mt_random_below(mt_random *random, int64_t bound);
double mt_random_uniform(mt_random *random, double low, double high);
double mt_random_normal(mt_random *random);
uint64_t mt_hash_text(const char *text);

/* Where `index` lands in the seeded permutation `key` of [0, count). Needs no table, so a million
 * files shuffle for free and any position of any epoch can be had directly. */
int64_t mt_shuffled(uint64_t key, int64_t index, int64_t count);

#endif
