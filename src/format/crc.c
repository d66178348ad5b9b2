/* crc.c - arithmetic on CRCs. A CRC is a polynomial over GF(2), stored with x^0 in its top bit. */
#include "format/crc.h"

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
