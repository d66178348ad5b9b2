/* array_scan.h - an array's checksum and range, in one pass whose length does not grow with a huge array. */
#ifndef MT_FORMAT_ARRAY_SCAN_H
#define MT_FORMAT_ARRAY_SCAN_H

#include "format/array.h"

/* Continues the CRC-32 in *checksum over the array's bytes, and gives what mt_array_range does. Unless
 * `whole` is set, an array of over 1 GiB counts only by 1,024 evenly spaced blocks of 64 KiB, of which the
 * first and the last lie at its ends. Does not allocate. */
void mt_array_scan(const mt_array *array, bool whole, uint32_t *checksum, float *least, float *most);

#endif
