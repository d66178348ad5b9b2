/* crc.h - the checksum arithmetic that libdeflate lacks. */
#ifndef MT_FORMAT_CRC_H
#define MT_FORMAT_CRC_H

#include <stddef.h>
#include <stdint.h>

/* The CRC-32 of two pieces one after the other, from that of each. */
uint32_t mt_crc32_join(uint32_t first, uint32_t second, uint64_t second_bytes);
/* Castagnoli's, a bit at a time: for short records. */
uint32_t mt_crc32c(const void *data, size_t size);

#endif
