/* bytes.h - read unsigned integers of 1 to 8 bytes, in either byte order, from any address. */
#ifndef MT_FORMAT_BYTES_H
#define MT_FORMAT_BYTES_H

#include <stdint.h>

/* Floats and integers are copied between memory and little-endian files without swapping their bytes. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "mixtrain needs a little-endian processor");

static inline uint64_t mt_little_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    for (int i = count - 1; i >= 0; i--)
        value = value << 8 | bytes[i];
    return value;
}

static inline uint64_t mt_big_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

#endif
