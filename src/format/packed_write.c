/* packed_write.c - write a packed set front to back, then its header over the zeros at the start.
 *
 * Only the index entries are held in memory. The same records and names give the same bytes. */
#include "format/packed.h"

#include "base/numeric.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdio.h>
#include <unistd.h>

enum { PENDING_ROOM = 1 << 20 };

static mt_status flush(mt_packed_writer *w, mt_error *err)
{
    size_t bytes = w->pending_bytes;
    w->pending_bytes = 0;
    return mt_file_write_all(w->file.fd, w->file.path, w->pending, bytes, err);
}

static mt_status append(mt_packed_writer *w, const void *data, size_t size, mt_error *err)
{
    w->header.file_bytes += size;
    if (size > PENDING_ROOM - w->pending_bytes)
        MT_TRY(flush(w, err));
    if (size > PENDING_ROOM)
        return mt_file_write_all(w->file.fd, w->file.path, data, size, err);
    memcpy(w->pending + w->pending_bytes, data, size);
    w->pending_bytes += size;
    return MT_OK;
}

mt_status mt_packed_start(mt_packed_writer *w, const char *path, const char *record_kind,
                          uint32_t record_version, int64_t count, mt_heap *heap, mt_error *err)
{
    *w = (mt_packed_writer){.header = {.version = MT_PACKED_VERSION,
                                       .record_version = record_version,
                                       .count = (uint64_t)count,
                                       .file_bytes = sizeof w->header},
                            .pending_bytes = sizeof w->header};
    memcpy(w->header.magic, MT_PACKED_MAGIC, sizeof w->header.magic);
    snprintf(w->header.record_kind, sizeof w->header.record_kind, "%s", record_kind);
    MT_NEW(heap, w->entries, count, err);
    MT_NEW(heap, w->pending, PENDING_ROOM, err);
    MT_TRY(mt_new_file_open_seekable(&w->file, path, err));
    if (w->file.temporary[0] != '\0')
        return MT_OK;
    mt_error_set(err, MT_BAD_INPUT, "%s: stands for an open descriptor; give the name of a file to write",
                 path);
    return mt_new_file_finish(&w->file, MT_BAD_INPUT, err);
}

mt_status mt_packed_add(mt_packed_writer *w, mt_bytes record, mt_error *err)
{
    static const char zeros[MT_RECORD_ALIGNMENT];
    w->entries[w->added++] = (mt_packed_entry){w->header.file_bytes, record.size,
                                               .checksum = libdeflate_crc32(0, record.data, record.size)};
    MT_TRY(append(w, record.data, record.size, err));
    return append(w, zeros, (size_t)mt_round_up((int64_t)record.size, MT_RECORD_ALIGNMENT) - record.size,
                  err);
}

void mt_packed_repeat(mt_packed_writer *w, int64_t earlier)
{
    w->entries[w->added++] = w->entries[earlier];
}

static mt_status append_to_index(mt_packed_writer *w, const void *data, size_t size, mt_error *err)
{
    w->header.index_checksum = libdeflate_crc32(w->header.index_checksum, data, size);
    return append(w, data, size, err);
}

static mt_status write_index(mt_packed_writer *w, mt_record_namer *name_of, void *owner, mt_error *err)
{
    uint64_t name_offset = 0;
    for (int64_t i = 0; i < w->added; i++) {
        w->entries[i].name_offset = name_offset;
        name_offset += strlen(name_of(owner, i)) + 1;
    }
    w->header.index_offset = w->header.file_bytes;
    MT_TRY(append_to_index(w, w->entries, (size_t)w->added * sizeof *w->entries, err));
    for (int64_t i = 0; i < w->added; i++) {
        const char *name = name_of(owner, i);
        MT_TRY(append_to_index(w, name, strlen(name) + 1, err));
    }
    return flush(w, err);
}

static mt_status write_header(mt_packed_writer *w, mt_error *err)
{
    w->header.checksum = libdeflate_crc32(0, &w->header, offsetof(mt_packed_header, checksum));
    if (lseek(w->file.fd, 0, SEEK_SET) != 0)
        return mt_fail(err, MT_IO_ERROR, "%s: cannot seek: %s; write to a local disk", w->file.path,
                       strerror(errno));
    return mt_file_write_all(w->file.fd, w->file.path, &w->header, sizeof w->header, err);
}

mt_status mt_packed_finish(mt_packed_writer *w, mt_status written, mt_record_namer *name_of, void *owner,
                           mt_error *err)
{
    mt_status status = written == MT_OK ? write_index(w, name_of, owner, err) : written;
    if (status == MT_OK)
        status = write_header(w, err);
    return mt_new_file_finish(&w->file, status, err);
}
