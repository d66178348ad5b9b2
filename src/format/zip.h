/* zip.h - read the members of ZIP archives, stored or deflated, with buffers that are allocated once.
 *
 * Sizes come from the central directory, so streamed archives need no special case. Offsets and sizes may be
 * ZIP64. Every message starts with the archive's path. */
#ifndef MT_FORMAT_ZIP_H
#define MT_FORMAT_ZIP_H

#include "base/memory.h"
#include "format/file.h"

enum { MT_ZIP_DIRECTORY_MAX = 4 << 20 }; /* bytes: room for some 50,000 members */
enum { MT_MOST_INFLATION = 1032 };       /* the highest compression ratio of DEFLATE */

/* A reader, for one thread. It has at most one archive open. */
typedef struct mt_zip {
    char path[MT_PATH_MAX];
    int fd;                   /* -1 if no archive is open */
    uint64_t prefix_bytes;    /* bytes that precede the archive in its file; usually 0 */
    uint64_t members_end;     /* where the central directory starts in the file */
    mt_bytes directory;       /* the central directory, checked to consist of whole entries */
    uint64_t tail_offset;     /* where `tail` starts in the file */
    uint8_t *tail;            /* a copy of the file from tail_offset to its end */
    uint8_t *large_directory; /* holds the directory if that starts before the tail */

    size_t max_member_bytes; /* the limit on a member's uncompressed size */
    uint8_t *compressed;     /* a member as it was read from the file */
    uint8_t *inflated;       /* a member after decompression */
    struct libdeflate_decompressor *inflater;
} mt_zip;

/* An entry of the central directory. Its numbers come from the file, and only mt_zip_read checks them. */
typedef struct mt_zip_member {
    mt_bytes name; /* points into the directory, and does not end with a NUL */
    unsigned flags, method;
    uint32_t crc;
    uint64_t compressed_bytes, bytes; /* its size in the file, and uncompressed */
    uint64_t header_offset;           /* where its local header is, counted from the archive's start */
} mt_zip_member;

/* Allocates the reader's buffers in `heap`. Call mt_zip_release before freeing the heap, even if this
 * fails. */
mt_status mt_zip_init(mt_zip *zip, mt_heap *heap, size_t max_member_bytes, mt_error *err);
/* Closes the open archive, if any, and frees the decompressor. */
void mt_zip_release(mt_zip *zip);
/* Returns the most memory that a reader uses on members of up to that size, in archives of up to some 800
 * members. Of a larger limit's buffers, the rest stays untouched. */
size_t mt_zip_buffer_bytes(size_t max_member_bytes);

/* Closes the previous archive, if any, and reads this one's directory. After a failure, the reader has no
 * members. */
mt_status mt_zip_open(mt_zip *zip, const char *path, mt_error *err);
/* Gives the next member of the open archive, or returns false at the end. Start with *cursor at 0. */
bool mt_zip_next(const mt_zip *zip, size_t *cursor, mt_zip_member *member);
/* Decompresses a member and checks its CRC. *out is valid until the reader next reads a member or opens an
 * archive. */
mt_status mt_zip_read(mt_zip *zip, const mt_zip_member *member, mt_bytes *out, mt_error *err);
/* As mt_zip_read, but for a member of any size, whose bytes are allocated in `heap` and not copied. */
mt_status mt_zip_read_into(const mt_zip *zip, const mt_zip_member *member, mt_heap *heap, mt_bytes *out,
                           mt_error *err);
/* Returns what mt_zip_read_into takes besides those bytes, until it returns. */
uint64_t mt_zip_scratch_bytes(const mt_zip_member *member);

#endif
