/* zip.c - find an archive's directory, and decompress its members with libdeflate.
 *
 *   [local header, data]...  [directory entry]...  [ZIP64 end record, its locator]  end record, comment
 *
 * One read takes the file's tail, which holds the directory and, for a small scene, every member. A member
 * outside the tail costs one more read. To rule out overflow, a number from the file is checked against a
 * known bound before it is added to anything. */
#include "format/zip.h"

#include "format/bytes.h"
#include "format/crc.h"
#include "format/describe.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The sizes of the records' fixed parts, and the largest size of a name, an extra field or a comment. */
enum { LOCAL_BYTES = 30, ENTRY_BYTES = 46, END64_BYTES = 56, LOCATOR_BYTES = 20, END_BYTES = 22 };
enum { FIELD_MAX = 0xffff };
enum { TAIL_BYTES = END64_BYTES + LOCATOR_BYTES + END_BYTES + FIELD_MAX };
enum { USUAL_LOCAL_BYTES = 512 };   /* a local header with its name and extra field */
enum { INFLATER_BYTES = 64 << 10 }; /* more than libdeflate takes */
enum { STORED = 0, DEFLATED = 8 };
enum { FLAG_ENCRYPTED = 1, ZIP64_EXTRA_ID = 1 };

static const char try_again[] = "copy or generate the file again";

static bool has_signature(const uint8_t *record, const char *signature)
{
    return memcmp(record, signature, 4) == 0;
}

/* Deflate spends at most 9 bits on a byte, and a little on each block. */
static size_t max_compressed_bytes(size_t max_member_bytes)
{
    return max_member_bytes + max_member_bytes / 4 + 1024;
}

size_t mt_zip_buffer_bytes(size_t max_member_bytes)
{
    return TAIL_BYTES + INFLATER_BYTES + USUAL_LOCAL_BYTES + max_compressed_bytes(max_member_bytes) +
           max_member_bytes;
}

mt_status mt_zip_init(mt_zip *zip, mt_heap *heap, size_t max_member_bytes, mt_error *err)
{
    *zip = (mt_zip){.fd = -1, .max_member_bytes = max_member_bytes};
    MT_NEW(heap, zip->inflated, max_member_bytes, err); /* first: it refuses a size that would overflow */
    MT_NEW(heap, zip->compressed, USUAL_LOCAL_BYTES + max_compressed_bytes(max_member_bytes), err);
    MT_NEW(heap, zip->tail, TAIL_BYTES, err);
    MT_NEW(heap, zip->large_directory, MT_ZIP_DIRECTORY_MAX, err);
    zip->inflater = libdeflate_alloc_decompressor();
    return zip->inflater ? MT_OK : mt_fail(err, MT_NO_MEMORY, "out of host memory for a ZIP reader");
}

static void close_archive(mt_zip *zip)
{
    if (zip->fd >= 0)
        close(zip->fd);
    zip->fd = -1;
    zip->directory = (mt_bytes){0};
}

void mt_zip_release(mt_zip *zip)
{
    close_archive(zip);
    libdeflate_free_decompressor(zip->inflater);
    zip->inflater = NULL;
}

/* Points *out at a range of the file: into the tail if the range is there, or else at `buffer` after reading
 * it. The caller has checked that the range lies within the file. */
static mt_status fetch(const mt_zip *zip, uint64_t offset, size_t size, uint8_t *buffer, const uint8_t **out,
                       mt_error *err)
{
    if (offset >= zip->tail_offset) {
        *out = zip->tail + (offset - zip->tail_offset);
        return MT_OK;
    }
    *out = buffer;
    return mt_file_read_at(zip->fd, zip->path, buffer, size, (int64_t)offset, err);
}

/* A comment can hold the signature too, so prefer the record whose comment ends with the file.
 * Failing that, take the last one: some transfers pad a file. */
static const uint8_t *find_end_record(const uint8_t *tail, size_t size)
{
    const uint8_t *padded = NULL;
    for (size_t from_end = END_BYTES; from_end <= size; from_end++) {
        const uint8_t *record = tail + size - from_end;
        if (!has_signature(record, "PK\5\6"))
            continue;
        size_t length = END_BYTES + mt_little_endian(record + 20, 2);
        if (length == from_end)
            return record;
        if (length < from_end && !padded)
            padded = record;
    }
    return padded;
}

static mt_status explain_missing_end(const mt_zip *zip, int64_t file_bytes, mt_error *err)
{
    uint8_t head[MT_HEAD_BYTES];
    size_t size = file_bytes < MT_HEAD_BYTES ? (size_t)file_bytes : MT_HEAD_BYTES;
    MT_TRY(mt_file_read_at(zip->fd, zip->path, head, size, 0, err));
    if (size > 0 && memcmp(head, "PK\3\4", size < 4 ? size : 4) == 0)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is truncated: its %" PRId64 " bytes end before the ZIP directory does; %s",
                       zip->path, file_bytes, try_again);
    const char *other = mt_describe_head(head, size);
    if (other)
        return mt_fail(err, MT_BAD_INPUT, "%s: is not an .npz archive: it is %s", zip->path, other);
    return mt_fail(err, MT_BAD_INPUT, "%s: is not an .npz archive; write it with numpy.savez", zip->path);
}

static mt_status load_directory(mt_zip *zip, const uint8_t *end, mt_error *err)
{
    uint64_t last_disk = mt_little_endian(end + 4, 2);
    uint64_t size = mt_little_endian(end + 12, 4);
    uint64_t offset = mt_little_endian(end + 16, 4);
    if (end - zip->tail >= END64_BYTES + LOCATOR_BYTES && has_signature(end - LOCATOR_BYTES, "PK\6\7") &&
        has_signature(end - LOCATOR_BYTES - END64_BYTES, "PK\6\6")) {
        end -= LOCATOR_BYTES + END64_BYTES;
        last_disk = mt_little_endian(end + 16, 4);
        size = mt_little_endian(end + 40, 8);
        offset = mt_little_endian(end + 48, 8);
    }
    if (last_disk != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: is one part of a split ZIP archive; join the parts first",
                       zip->path);

    uint64_t end_offset = zip->tail_offset + (uint64_t)(end - zip->tail);
    if (size > end_offset || offset > end_offset - size)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is corrupt: a ZIP directory of %" PRIu64 " bytes at byte %" PRIu64
                       " cannot end at byte %" PRIu64 "; %s",
                       zip->path, size, offset, end_offset, try_again);
    if (size > MT_ZIP_DIRECTORY_MAX)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: its ZIP directory has %" PRIu64
                       " bytes, and the limit is %d; keep fewer arrays in a file",
                       zip->path, size, MT_ZIP_DIRECTORY_MAX);
    zip->members_end = end_offset - size;
    zip->prefix_bytes = zip->members_end - offset;
    const uint8_t *directory = NULL;
    MT_TRY(fetch(zip, zip->members_end, size, zip->large_directory, &directory, err));
    zip->directory = (mt_bytes){directory, size};
    return MT_OK;
}

/* Applies an entry's ZIP64 extra field. It lists only the values that did not fit in 32 bits, in the order
 * below. */
static void read_zip64_extra(mt_zip_member *member, const uint8_t *extra, size_t size)
{
    while (size >= 4) {
        size_t length = mt_little_endian(extra + 2, 2);
        if (length > size - 4)
            return;
        if (mt_little_endian(extra, 2) == ZIP64_EXTRA_ID) {
            uint64_t *values[] = {&member->bytes, &member->compressed_bytes, &member->header_offset};
            size_t used = 0;
            for (int i = 0; i < MT_COUNT(values) && used + 8 <= length; i++) {
                if (*values[i] == UINT32_MAX) {
                    *values[i] = mt_little_endian(extra + 4 + used, 8);
                    used += 8;
                }
            }
            return;
        }
        extra += 4 + length;
        size -= 4 + length;
    }
}

bool mt_zip_next(const mt_zip *zip, size_t *cursor, mt_zip_member *member)
{
    size_t left = zip->directory.size - *cursor;
    if (left < ENTRY_BYTES)
        return false;
    const uint8_t *entry = (const uint8_t *)zip->directory.data + *cursor;
    size_t name_bytes = mt_little_endian(entry + 28, 2);
    size_t extra_bytes = mt_little_endian(entry + 30, 2);
    size_t length = ENTRY_BYTES + name_bytes + extra_bytes + mt_little_endian(entry + 32, 2);
    if (!has_signature(entry, "PK\1\2") || length > left)
        return false;
    *member = (mt_zip_member){
        .name = {entry + ENTRY_BYTES, name_bytes},
        .flags = (unsigned)mt_little_endian(entry + 8, 2),
        .method = (unsigned)mt_little_endian(entry + 10, 2),
        .crc = (uint32_t)mt_little_endian(entry + 16, 4),
        .compressed_bytes = mt_little_endian(entry + 20, 4),
        .bytes = mt_little_endian(entry + 24, 4),
        .header_offset = mt_little_endian(entry + 42, 4),
    };
    read_zip64_extra(member, entry + ENTRY_BYTES + name_bytes, extra_bytes);
    *cursor += length;
    return true;
}

static mt_status open_archive(mt_zip *zip, const char *path, mt_error *err)
{
    int64_t file_bytes = 0;
    MT_TRY(mt_file_open(path, &zip->fd, &file_bytes, err));
    snprintf(zip->path, sizeof zip->path, "%s", path);
    size_t tail_bytes = file_bytes < TAIL_BYTES ? (size_t)file_bytes : TAIL_BYTES;
    zip->tail_offset = (uint64_t)file_bytes - tail_bytes;
    MT_TRY(mt_file_read_at(zip->fd, path, zip->tail, tail_bytes, (int64_t)zip->tail_offset, err));
    const uint8_t *end = find_end_record(zip->tail, tail_bytes);
    if (!end)
        return explain_missing_end(zip, file_bytes, err);
    MT_TRY(load_directory(zip, end, err));

    mt_zip_member member;
    for (size_t cursor = 0; cursor < zip->directory.size;)
        if (!mt_zip_next(zip, &cursor, &member))
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: is corrupt: no whole ZIP directory entry at byte %" PRIu64 "; %s", path,
                           zip->members_end + cursor, try_again);
    return MT_OK;
}

mt_status mt_zip_open(mt_zip *zip, const char *path, mt_error *err)
{
    close_archive(zip);
    mt_status status = open_archive(zip, path, err);
    if (status != MT_OK)
        close_archive(zip);
    return status;
}

static const char *method_name(unsigned method)
{
    switch (method) {
    case 9:
        return "Deflate64";
    case 12:
        return "bzip2";
    case 14:
        return "LZMA";
    case 93:
        return "zstd";
    case 95:
        return "xz";
    default:
        return "unknown";
    }
}

static mt_status check_supported(const mt_zip *zip, const mt_zip_member *member, const char *name,
                                 mt_error *err)
{
    if (member->flags & FLAG_ENCRYPTED)
        return mt_fail(err, MT_BAD_INPUT, "%s: %s is encrypted; save the file without a password", zip->path,
                       name);
    if (member->method != STORED && member->method != DEFLATED)
        return mt_fail(
            err, MT_BAD_INPUT,
            "%s: %s uses compression method %u (%s); write it with numpy.savez or savez_compressed",
            zip->path, name, member->method, method_name(member->method));
    if (member->bytes > zip->max_member_bytes)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: %s has %" PRIu64
                       " bytes unpacked, and the limit is %zu; check its shape and type",
                       zip->path, name, member->bytes, zip->max_member_bytes);
    if (member->method == STORED ? member->compressed_bytes != member->bytes
                                 : member->compressed_bytes > max_compressed_bytes(zip->max_member_bytes))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: %s is corrupt: %" PRIu64 " bytes cannot pack into %" PRIu64 "; %s", zip->path,
                       name, member->bytes, member->compressed_bytes, try_again);
    return MT_OK;
}

static mt_status fail_misplaced(const mt_zip *zip, const mt_zip_member *member, const char *name,
                                mt_error *err)
{
    return mt_fail(err, MT_BAD_INPUT,
                   "%s: %s is corrupt: its %" PRIu64 " bytes are not at byte %" PRIu64
                   ", as the ZIP directory says; %s",
                   zip->path, name, member->compressed_bytes, member->header_offset, try_again);
}

/* Points *out at a member's compressed data. The local header's length is known only once the header is read,
 * so assume USUAL_LOCAL_BYTES, and one read usually brings the data too. */
static mt_status fetch_compressed(mt_zip *zip, const mt_zip_member *member, const char *name,
                                  const uint8_t **out, mt_error *err)
{
    if (member->header_offset > zip->members_end - zip->prefix_bytes)
        return fail_misplaced(zip, member, name, err);
    uint64_t offset = zip->prefix_bytes + member->header_offset;
    uint64_t room = zip->members_end - offset;
    size_t size = USUAL_LOCAL_BYTES + member->compressed_bytes;
    size = size < room ? size : room;
    const uint8_t *header = NULL;
    MT_TRY(fetch(zip, offset, size, zip->compressed, &header, err));
    if (size < LOCAL_BYTES || !has_signature(header, "PK\3\4"))
        return fail_misplaced(zip, member, name, err);

    size_t name_bytes = mt_little_endian(header + 26, 2);
    size_t header_bytes = LOCAL_BYTES + name_bytes + mt_little_endian(header + 28, 2);
    if (header_bytes + member->compressed_bytes > room)
        return fail_misplaced(zip, member, name, err);
    /* No CRC covers a name, so damage to it is found by comparing the directory's copy with this one. */
    size_t compared = name_bytes < size - LOCAL_BYTES ? name_bytes : size - LOCAL_BYTES;
    if (name_bytes != member->name.size || memcmp(header + LOCAL_BYTES, member->name.data, compared) != 0)
        return fail_misplaced(zip, member, name, err);
    if (header_bytes > USUAL_LOCAL_BYTES)
        return fetch(zip, offset + header_bytes, member->compressed_bytes, zip->compressed, out, err);
    *out = header + header_bytes;
    return MT_OK;
}

mt_status mt_zip_read(mt_zip *zip, const mt_zip_member *member, mt_bytes *out, mt_error *err)
{
    char name[MT_QUOTE_BYTES];
    mt_quote(name, member->name.data, member->name.size);
    MT_TRY(check_supported(zip, member, name, err));
    const uint8_t *data = NULL;
    MT_TRY(fetch_compressed(zip, member, name, &data, err));
    if (member->method == DEFLATED) {
        if (libdeflate_deflate_decompress(zip->inflater, data, member->compressed_bytes, zip->inflated,
                                          member->bytes, NULL) != LIBDEFLATE_SUCCESS)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: %s is corrupt: it does not inflate to its %" PRIu64 " bytes; %s", zip->path,
                           name, member->bytes, try_again);
        data = zip->inflated;
    }
    uint32_t crc = mt_crc32_of_padded(data, member->bytes);
    if (crc != member->crc)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: %s is corrupt: its CRC is %08" PRIx32 ", not %08" PRIx32 "; %s", zip->path, name,
                       crc, member->crc, try_again);
    *out = (mt_bytes){data, member->bytes};
    return MT_OK;
}

uint64_t mt_zip_scratch_bytes(const mt_zip_member *member)
{
    return member->method == DEFLATED ? member->compressed_bytes : 0;
}

/* Reads by way of a copy of the reader, which has buffers for this member alone and no tail to point into. */
static mt_status read_into(mt_zip own, const mt_zip_member *member, mt_heap *heap, mt_heap *scratch,
                           mt_bytes *out, mt_error *err)
{
    char name[MT_QUOTE_BYTES];
    mt_quote(name, member->name.data, member->name.size);
    own.max_member_bytes = own.members_end * MT_MOST_INFLATION;
    own.tail_offset = UINT64_MAX;
    MT_TRY(check_supported(&own, member, name, err));
    if (member->compressed_bytes > own.members_end)
        return fail_misplaced(&own, member, name, err);
    bool is_stored = member->method == STORED;
    MT_NEW(is_stored ? heap : scratch, own.compressed, USUAL_LOCAL_BYTES + member->compressed_bytes, err);
    if (!is_stored)
        MT_NEW(heap, own.inflated, member->bytes, err);
    return mt_zip_read(&own, member, out, err);
}

mt_status mt_zip_read_into(const mt_zip *zip, const mt_zip_member *member, mt_heap *heap, mt_bytes *out,
                           mt_error *err)
{
    mt_heap scratch = {0};
    mt_status status = read_into(*zip, member, heap, &scratch, out, err);
    mt_heap_free(&scratch);
    return status == MT_NO_MEMORY ? mt_error_prefix(err, "%s", zip->path) : status;
}
