#include "base/random.h"

#include <math.h>

static uint64_t mix64(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

uint64_t mt_hash_text(const char *text)
{
    uint64_t hash = 1;
    for (; *text; text++)
        hash = mix64(hash + (unsigned char)*text);
    return hash;
}

mt_random mt_random_start(uint64_t seed, const char *purpose, uint64_t index)
{
    return (mt_random){mix64(mix64(mix64(seed) ^ mt_hash_text(purpose)) + index)};
}

uint64_t mt_random_next(mt_random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    return mix64(random->state);
}

int64_t mt_random_below(mt_random *random, int64_t bound)
{
    return (int64_t)(mt_random_next(random) % (uint64_t)bound);
}

double mt_random_uniform(mt_random *random, double low, double high)
{
    return low + (high - low) * (double)(mt_random_next(random) >> 11) * 0x1p-53;
}

double mt_random_normal(mt_random *random)
{
    double radius = sqrt(-2 * log(1 - mt_random_uniform(random, 0, 1)));
    return radius * cos(mt_random_uniform(random, 0, 2 * M_PI));
}

/* A Feistel network permutes the range up to the next power of four. Applying it again until the value is
 * below `count` (cycle walking) makes that a permutation of [0, count). */
int64_t mt_shuffled(uint64_t key, int64_t index, int64_t count)
{
    enum { ROUNDS = 8 };
    int half_bits = 2;
    while (((int64_t)1 << (2 * half_bits)) < count)
        half_bits++;
    uint64_t mask = ((uint64_t)1 << half_bits) - 1;
    uint64_t value = (uint64_t)index;
    do {
        uint64_t left = value >> half_bits;
        uint64_t right = value & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t mixed = (left + mix64(key + (right * ROUNDS + round))) & mask;
            left = right;
            right = mixed;
        }
        value = left << half_bits | right;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}
