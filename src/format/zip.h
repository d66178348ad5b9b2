/* zip.h - read members of ZIP archives, stored or deflated, with buffers that are allocated once.
 *
 * Sizes come from the central directory, so streamed archives need no special case. Offsets and
 * sizes may be ZIP64. Every message starts with the archive's path. */
#ifndef MT_FORMAT_ZIP_H
#define MT_FORMAT_ZIP_H

#include "base/memory.h"
#include "format/file.h"

enum { MT_ZIP_DIRECTORY_MAX = 4 << 20 }; /* bytes: room for some 50,000 members */
enum { MT_MOST_INFLATION = 1032 };       /* DEFLATE packs no tighter */

typedef struct mt_zip {
    char path[MT_PATH_MAX];
    int fd;
    uint64_t prefix_bytes; /* what precedes the archive in its file */
    uint64_t members_end;  /* the directory's position in the file */
    mt_bytes directory;    /* every entry in it is whole */
    uint64_t tail_offset;  /* from here to the end, the file is in `tail` */
    uint8_t *tail;
    uint8_t *large_directory; /* for one that starts before the tail */

    size_t max_member_bytes;
    uint8_t *packed;
    uint8_t *inflated;
    struct libdeflate_decompressor *inflater;
} mt_zip;

typedef struct mt_zip_member {
    mt_bytes name;
    unsigned flags, method;
    uint32_t crc;
    uint64_t packed_bytes, bytes;
    uint64_t header_offset; /* from the archive's start */
} mt_zip_member;

/* The buffers go to `heap`. Call mt_zip_release before freeing it, even if this fails. */
mt_status mt_zip_init(mt_zip *zip, mt_heap *heap, size_t max_member_bytes, mt_error *err);
void mt_zip_release(mt_zip *zip);
size_t mt_zip_buffer_bytes(size_t max_member_bytes);

/* Close the archive before, if any. After a failure the reader has no members. */
mt_status mt_zip_open(mt_zip *zip, const char *path, mt_error *err);
/* Walk the directory: start with *cursor = 0. False at the end. */
bool mt_zip_next(const mt_zip *zip, size_t *cursor, mt_zip_member *member);
/* Unpack a member and check its CRC. *out lasts until the next call. */
mt_status mt_zip_read(mt_zip *zip, const mt_zip_member *member, mt_bytes *out, mt_error *err);

#endif
