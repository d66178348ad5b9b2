/* crc.c - arithmetic on CRCs. A CRC is a polynomial over GF(2), stored with x^0 in its top bit. */
#include "format/crc.h"

#include <libdeflate.h>
#include <string.h>

#if MT_HAVE_X86
#include <immintrin.h>
#endif

static const uint32_t zip_polynomial = 0xedb88320U, castagnoli_polynomial = 0x82f63b78U;

static uint32_t times_x(uint32_t value, uint32_t polynomial)
{
    return value >> 1 ^ (value & 1 ? polynomial : 0);
}

static uint32_t multiply_mod(uint32_t a, uint32_t b)
{
    uint32_t sum = 0;
    for (; a; a <<= 1, b = times_x(b, zip_polynomial))
        sum ^= a >> 31 ? b : 0;
    return sum;
}

/* Each byte of the second piece multiplies the first piece's CRC by x^8. The power is built by repeated
 * squaring. */
uint32_t mt_crc32_join(uint32_t first, uint32_t second, uint64_t second_bytes)
{
    for (uint32_t power = 1U << (31 - 8); second_bytes; second_bytes /= 2, power = multiply_mod(power, power))
        first = second_bytes % 2 ? multiply_mod(first, power) : first;
    return first ^ second;
}

#if MT_HAVE_X86
enum { FOLDED_BYTES = 128, AHEAD_BYTES = 2048 };

/* Folds the data into FOLDED_BYTES that leave the same remainder, and lets libdeflate finish. To move 16
 * bytes on by 1,024 bits, their halves are multiplied by x^1055 and x^991 modulo the polynomial: each power
 * makes up for where its half and the carry-less product lie in the register. */
__attribute__((target("avx2,vpclmulqdq"))) static uint32_t crc32_by_folding(const char *data, size_t size)
{
    const __m256i powers = _mm256_broadcastsi128_si256(_mm_set_epi64x(0x910eeec1, 0x33fff533));
    __m256i sums[FOLDED_BYTES / sizeof(__m256i)];
    memcpy(sums, data, sizeof sums);
    sums[0] ^= _mm256_setr_epi32(-1, 0, 0, 0, 0, 0, 0, 0); /* the register's first value */
    size_t done = FOLDED_BYTES;
    for (; done + FOLDED_BYTES <= size; done += FOLDED_BYTES) {
        __builtin_prefetch(data + done + AHEAD_BYTES);
        __builtin_prefetch(data + done + AHEAD_BYTES + FOLDED_BYTES / 2);
#pragma GCC unroll 4
        for (size_t i = 0; i < sizeof sums / sizeof *sums; i++)
            sums[i] = _mm256_clmulepi64_epi128(sums[i], powers, 0x00) ^
                      _mm256_clmulepi64_epi128(sums[i], powers, 0x11) ^
                      _mm256_loadu_si256((const void *)(data + done + i * sizeof *sums));
    }
    char folded[FOLDED_BYTES];
    memcpy(folded, sums, sizeof folded);
    return libdeflate_crc32(libdeflate_crc32(~0U, folded, sizeof folded), data + done, size - done);
}
#endif

uint32_t mt_crc32(const void *data, size_t size)
{
#if MT_HAVE_X86
    if (size >= FOLDED_BYTES && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq"))
        return crc32_by_folding(data, size);
#endif
    return libdeflate_crc32(0, data, size);
}

/* Zeros add nothing to the register, which holds the CRC inverted, so they only multiply it as in a join. */
uint32_t mt_crc32_of_padded(const void *data, size_t size)
{
    /* A join takes about as long as the CRC of one block. */
    static const char zeros[16 << 10];
    size_t used = size;
    while (used >= sizeof zeros && memcmp((const char *)data + used - sizeof zeros, zeros, sizeof zeros) == 0)
        used -= sizeof zeros;
    return mt_crc32_join(~mt_crc32(data, used), ~0U, size - used);
}

uint32_t mt_crc32c(const void *data, size_t size)
{
    uint32_t crc = ~0U;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)data)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = times_x(crc, castagnoli_polynomial);
    }
    return ~crc;
}
