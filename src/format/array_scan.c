#include "format/array_scan.h"

#include "base/memory.h"
#include "base/numeric.h"

#include <libdeflate.h>
#include <math.h>

/* Checkpoints record the checksum, so these must not change. */
enum { SAMPLED_ABOVE = 1 << 30, SAMPLED_BLOCKS = 1024, BLOCK_BYTES = 64 << 10 };

void mt_array_scan(const mt_array *array, bool whole, uint32_t *checksum, float *least, float *most)
{
    const int64_t count = mt_dims_count(&array->dims);
    const int64_t per_block = BLOCK_BYTES / array->item_bytes;
    whole |= mt_array_bytes(array) <= SAMPLED_ABOVE;
    float low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < (whole ? mt_ceil_div(count, per_block) : SAMPLED_BLOCKS); i++) {
        const int64_t first = whole ? i * per_block : i * (count - per_block) / (SAMPLED_BLOCKS - 1);
        mt_array block = *array;
        block.dims = (mt_dims){1, {mt_min(per_block, count - first)}};
        block.data = (const char *)array->data + first * array->item_bytes;
        if (!whole)
            mt_prefault(block.data, BLOCK_BYTES); /* a page fault would read far ahead */
        *checksum = libdeflate_crc32(*checksum, block.data, (size_t)mt_array_bytes(&block));
        if (mt_array_range(&block, least, most)) {
            low = *least < low ? *least : low;
            high = *most > high ? *most : high;
        }
    }
    *least = low <= high ? low : 0;
    *most = low <= high ? high : 0;
}
