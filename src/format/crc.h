/* crc.h - the CRC operations that libdeflate lacks, or is slower at. */
#ifndef MT_FORMAT_CRC_H
#define MT_FORMAT_CRC_H

#include <stddef.h>
#include <stdint.h>

/* Given the CRC-32 of two pieces of data and the second one's size, returns the CRC-32 of the first piece
 * followed by the second. */
uint32_t mt_crc32_join(uint32_t first, uint32_t second, uint64_t second_bytes);
/* Returns the CRC-32 of the data, with 256-bit carry-less products where the processor has them. */
uint32_t mt_crc32(const void *data, size_t size);
/* As mt_crc32, but zeros at the data's end are only looked at, which is several times faster. */
uint32_t mt_crc32_of_padded(const void *data, size_t size);
/* Returns the CRC-32C (Castagnoli) of the data. It works one bit at a time, so use it only for short
 * records. */
uint32_t mt_crc32c(const void *data, size_t size);

#endif
