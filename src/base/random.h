/* random.h - random numbers as hashes, shared by host code and GPU kernels.
 *
 * A dropout decision is a function of the seed, the optimiser step, the op's name, the sample's index in the
 * whole batch, the element's slot and the coordinate within the element. The row that the element has in its
 * micro-batch plays no part. So masks need not be stored, and they agree between back ends, buckets and
 * micro-batch splits. */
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

/* Returns number `index` of the random sequence that `key` selects. The result can serve as another key. */
MT_INLINE uint32_t mt_draw(uint32_t key, uint32_t index)
{
    return mt_mix32(key + (index + 1U) * MT_GOLDEN);
}

/* Returns the key of one element's random numbers in one op. `step_key` is mt_control's, `salt` is a hash of
 * the op's name, and `sample` and `slot` are the element's identity. */
MT_INLINE uint32_t mt_element_key(uint32_t step_key, uint32_t salt, int32_t sample, int32_t slot)
{
    return mt_draw(mt_draw(mt_mix32(step_key ^ salt), (uint32_t)sample), (uint32_t)slot);
}

/* A SplitMix64 sequence, for the host's initial values, shuffles and synthetic data. */
typedef struct mt_random {
    uint64_t state;
} mt_random;

/* Starts a sequence. With one seed, each pair of `purpose` and `index` gives an unrelated sequence. */
mt_random mt_random_start(uint64_t seed, const char *purpose, uint64_t index);
uint64_t mt_random_next(mt_random *random);
/* Returns an integer in [0, bound). `bound` must be positive. */
int64_t mt_random_below(mt_random *random, int64_t bound);
double mt_random_uniform(mt_random *random, double low, double high);
/* Returns a normal value with mean 0 and variance 1. */
double mt_random_normal(mt_random *random);
uint64_t mt_hash_text(const char *text);

/* Returns item `index` of the permutation of [0, count) that `key` selects. It needs no table, so shuffling a
 * million files takes no memory, and any position of any epoch can be computed directly. */
int64_t mt_shuffled(uint64_t key, int64_t index, int64_t count);

#endif
