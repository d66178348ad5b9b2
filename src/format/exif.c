#include "format/exif.h"

#include "format/bytes.h"

#include <string.h>

enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, TIFF_MAGIC = 42, ORIENTATION_TAG = 0x112, SHORT = 3, LONG = 4 };

int mt_exif_orientation(mt_bytes exif)
{
    static const char prefix[] = "Exif\0";
    const size_t skipped =
        exif.size >= sizeof prefix && memcmp(exif.data, prefix, sizeof prefix) == 0 ? sizeof prefix : 0;
    const size_t size = exif.size - skipped;
    if (size < HEADER_BYTES)
        return 0;
    const uint8_t *tiff = (const uint8_t *)exif.data + skipped;
    uint64_t (*number)(const uint8_t *, int) = tiff[0] == 'M' ? mt_big_endian : mt_little_endian;
    const uint64_t directory = number(tiff + 4, 4);
    if ((memcmp(tiff, "II", 2) != 0 && memcmp(tiff, "MM", 2) != 0) || number(tiff + 2, 2) != TIFF_MAGIC ||
        directory + 2 > size)
        return 0;
    /* Only the first directory is about the photo. The next is about its thumbnail. */
    const uint64_t entries = number(tiff + directory, 2);
    for (uint64_t i = 0; i < entries && directory + 2 + (i + 1) * ENTRY_BYTES <= size; i++) {
        const uint8_t *entry = tiff + directory + 2 + i * ENTRY_BYTES;
        const uint64_t type = number(entry + 2, 2);
        if (number(entry, 2) != ORIENTATION_TAG || (type != SHORT && type != LONG) ||
            number(entry + 4, 4) != 1)
            continue;
        const uint64_t value = number(entry + 8, type == SHORT ? 2 : 4);
        return value <= 8 ? (int)value : 0;
    }
    return 0;
}
