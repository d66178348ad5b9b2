/* packed.c - open a packed set, and read its records.
 *
 * The index is copied into memory and checked in full, so a later change to the file cannot move where a
 * record is looked for. Records stay in the memory map, and their CRC is checked on every read. */
#include "format/packed.h"

#include "format/bytes.h"
#include "format/crc.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <string.h>
#include <unistd.h>

enum { MAGIC_BYTES = sizeof MT_PACKED_MAGIC - 1 };

static const char try_again[] = "copy the file again, or make it anew with `trainer pack`";

bool mt_is_packed(const char *path)
{
    int fd = -1;
    int64_t size = 0;
    mt_error ignored;
    if (mt_file_open(path, &fd, &size, &ignored) != MT_OK)
        return false;
    /* A file that is truncated within the magic number still counts, since no text starts with its first
     * byte. */
    char head[MAGIC_BYTES];
    ssize_t got = read(fd, head, sizeof head);
    close(fd);
    return got > 0 && memcmp(head, MT_PACKED_MAGIC, (size_t)got) == 0;
}

static mt_status read_header(mt_packed_header *h, int fd, const char *path, int64_t size, mt_error *err)
{
    if (size < (int64_t)sizeof *h)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is truncated: it has %" PRId64 " bytes, and the header alone takes %zu; %s", path,
                       size, sizeof *h, try_again);
    MT_TRY(mt_file_read_at(fd, path, h, sizeof *h, 0, err));
    if (memcmp(h->magic, MT_PACKED_MAGIC, MAGIC_BYTES) != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: is not a packed set; make one with `trainer pack`", path);
    if (h->version > MT_PACKED_VERSION)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is a packed set of format version %" PRIu32
                       ", and this release reads up to %d: use a newer mixtrain, or pack the set again",
                       path, h->version, MT_PACKED_VERSION);
    if (h->version == 0 || h->checksum != libdeflate_crc32(0, h, offsetof(mt_packed_header, checksum)))
        return mt_fail(err, MT_BAD_INPUT, "%s: is corrupt: its header fails its checksum; %s", path,
                       try_again);
    if (h->file_bytes != (uint64_t)size)
        return mt_fail(
            err, MT_BAD_INPUT, "%s: is %s: it has %" PRId64 " bytes, and was written with %" PRIu64 "; %s",
            path, h->file_bytes > (uint64_t)size ? "truncated" : "corrupt", size, h->file_bytes, try_again);
    /* Each sample has an entry, and a name of at least its NUL. */
    if (h->record_kind[MT_RECORD_KIND_BYTES - 1] != '\0' || h->index_offset < sizeof *h ||
        h->index_offset > h->file_bytes || h->count == 0 ||
        h->count > (h->file_bytes - h->index_offset) / (sizeof(mt_packed_entry) + 1))
        return mt_fail(err, MT_BAD_INPUT,
                       "%s: is corrupt: its header claims an index of %" PRIu64 " samples at byte %" PRIu64
                       " of %" PRId64 "; %s",
                       path, h->count, h->index_offset, size, try_again);
    return MT_OK;
}

static mt_status read_index(mt_packed *p, mt_heap *heap, int fd, mt_error *err)
{
    const mt_packed_header *h = &p->header;
    size_t bytes = h->file_bytes - h->index_offset;
    /* The extra NUL ends even a damaged last name. */
    char *index = mt_heap_alloc(heap, bytes + 1, 1, err);
    if (!index)
        return mt_fail(err, MT_NO_MEMORY, "%s: out of host memory for its index of %zu bytes", p->path,
                       bytes);
    MT_TRY(mt_file_read_at(fd, p->path, index, bytes, (int64_t)h->index_offset, err));
    if (h->index_checksum != libdeflate_crc32(0, index, bytes))
        return mt_fail(err, MT_BAD_INPUT, "%s: is corrupt: its index fails its checksum; %s", p->path,
                       try_again);
    p->entries = (const void *)index;
    p->names = index + h->count * sizeof *p->entries;
    for (uint64_t i = 0; i < h->count; i++) {
        const mt_packed_entry *e = &p->entries[i];
        if (e->offset < sizeof *h || e->offset % MT_RECORD_ALIGNMENT != 0 || e->offset > h->index_offset ||
            e->bytes > h->index_offset - e->offset || e->name_offset >= (size_t)(index + bytes - p->names))
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: is corrupt: its index gives sample %" PRIu64 " an impossible place (%" PRIu64
                           " bytes at %" PRIu64 ", name at %" PRIu64 "); %s",
                           p->path, i, e->bytes, e->offset, e->name_offset, try_again);
    }
    return MT_OK;
}

static mt_status load(mt_packed *p, mt_heap *heap, int fd, int64_t size, mt_error *err)
{
    MT_TRY(read_header(&p->header, fd, p->path, size, err));
    MT_TRY(read_index(p, heap, fd, err));
    p->map = mt_heap_map(heap, fd, p->header.index_offset, err);
    return p->map ? MT_OK : mt_error_prefix(err, "%s", p->path);
}

mt_status mt_packed_open_in(mt_heap *heap, const mt_packed **out, const char *path, mt_error *err)
{
    mt_packed *p;
    MT_NEW(heap, p, 1, err);
    *out = p;
    p->path = mt_heap_format(heap, err, "%s", path);
    int fd = -1;
    int64_t size = 0;
    MT_TRY(p->path ? mt_file_open(path, &fd, &size, err) : MT_NO_MEMORY);
    const mt_status status = load(p, heap, fd, size, err);
    close(fd);
    return status;
}

mt_status mt_packed_open(mt_packed **out, const char *path, mt_error *err)
{
    mt_heap heap = {0};
    const mt_packed *opened = NULL;
    const mt_status status = mt_packed_open_in(&heap, &opened, path, err);
    if (status == MT_OK)
        (*out = (mt_packed *)opened)->heap = heap;
    else
        mt_heap_free(&heap);
    return status;
}

void mt_packed_close(mt_packed *p)
{
    if (p)
        mt_heap_free(&p->heap);
}

const char *mt_packed_name(const mt_packed *p, int64_t index)
{
    return p->names + p->entries[index].name_offset;
}

mt_status mt_packed_read(const mt_packed *p, int64_t index, mt_bytes *record, mt_error *err)
{
    const mt_packed_entry *entry = &p->entries[index];
    if (!mt_prefault(p->map + entry->offset, entry->bytes))
        return mt_fail(err, MT_BAD_INPUT,
                       "cannot be read at byte %" PRIu64
                       ": the file was truncated while in use, or its disk fails; %s",
                       entry->offset, try_again);
    *record = (mt_bytes){p->map + entry->offset, entry->bytes};
    if (entry->checksum != mt_crc32(record->data, record->size))
        return mt_fail(err, MT_BAD_INPUT,
                       "is corrupt: its %" PRIu64 " bytes at byte %" PRIu64 " fail their checksum; %s",
                       entry->bytes, entry->offset, try_again);
    return MT_OK;
}
