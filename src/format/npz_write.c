/* npz_write.c - write an uncompressed ZIP64 archive. Room is left before each array for its ZIP and .npy
 * headers, which are written once its size and CRC are known. */
#include "format/npz_write.h"

#include "format/bytes.h"
#include "format/crc.h"

#include <libdeflate.h>
#include <stdio.h>
#include <string.h>

enum { NPY_HEADER_BYTES = 320, NPY_TEXT_AT = 10, ZIP64_VERSION = 45, FIRST_OF_JANUARY_1980 = 0x21 };
_Static_assert(NPY_HEADER_BYTES - NPY_TEXT_AT == 0x0136, "MT_NPZ_WRITER_MARK has this length");
static const uint32_t see_zip64 = 0xffffffffU;

typedef struct record {
    size_t size;
    uint8_t bytes[256 + NPY_HEADER_BYTES];
} record;

static void put_bytes(record *r, const void *data, size_t size)
{
    memcpy(r->bytes + r->size, data, size);
    r->size += size;
}

static void put(record *r, size_t width, uint64_t value)
{
    put_bytes(r, &value, width);
}

/* Builds a member's local header or its directory entry. The entry has the same fields and a few more. */
static record header_of(const mt_npz_member *m, bool in_directory)
{
    record r = {0};
    size_t extra_bytes = in_directory ? 24 : 16;
    put(&r, 4, in_directory ? 0x02014b50 : 0x04034b50);
    if (in_directory)
        put(&r, 2, ZIP64_VERSION);
    put(&r, 2, ZIP64_VERSION);
    put(&r, 6, 0); /* flags, method, time */
    put(&r, 2, FIRST_OF_JANUARY_1980);
    put(&r, 4, m->crc);
    put(&r, 4, see_zip64);
    put(&r, 4, see_zip64);
    put(&r, 2, strlen(m->name));
    put(&r, 2, 4 + extra_bytes);
    if (in_directory) {
        put(&r, 6, 0); /* comment, disk, internal attributes */
        put(&r, 4, 0); /* external attributes */
        put(&r, 4, see_zip64);
    }
    put_bytes(&r, m->name, strlen(m->name));
    put(&r, 2, 1); /* the ZIP64 field */
    put(&r, 2, extra_bytes);
    put_bytes(&r, (const uint64_t[]){m->bytes, m->bytes, m->offset}, extra_bytes);
    return r;
}

static mt_status append(mt_npz_writer *w, const void *data, size_t size, mt_error *err)
{
    w->size += size;
    return mt_file_write_at(w->file.fd, w->file.path, data, size, (int64_t)(w->size - size), err);
}

mt_status mt_npz_start(mt_npz_writer *w, const char *path, mt_error *err)
{
    w->size = 0;
    w->count = 0;
    return mt_new_file_open_seekable(&w->file, path, err);
}

mt_status mt_npz_begin_array(mt_npz_writer *w, const char *name, mt_error *err)
{
    if (w->count == MT_NPZ_MOST_ARRAYS)
        return mt_fail(err, MT_INTERNAL, "%s: more than %d arrays", w->file.path, MT_NPZ_MOST_ARRAYS);
    mt_npz_member *m = &w->members[w->count++];
    *m = (mt_npz_member){.offset = w->size};
    snprintf(m->name, sizeof m->name, "%s.npy", name);
    w->size += header_of(m, false).size + NPY_HEADER_BYTES;
    return MT_OK;
}

mt_status mt_npz_add_values(mt_npz_writer *w, const void *values, size_t bytes, mt_error *err)
{
    mt_npz_member *m = &w->members[w->count - 1];
    m->crc = bytes > 0 ? libdeflate_crc32(m->crc, values, bytes) : m->crc;
    m->bytes += bytes;
    return append(w, values, bytes, err);
}

static void format_npy_header(char header[NPY_HEADER_BYTES], const char *type, const mt_dims *dims)
{
    const uint16_t length = NPY_HEADER_BYTES - NPY_TEXT_AT;
    char shape[MT_SHAPE_TEXT];
    mt_dims_text(dims, shape);
    memcpy(header, (const uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0}, NPY_TEXT_AT - sizeof length);
    memcpy(header + NPY_TEXT_AT - sizeof length, &length, sizeof length);
    int used = snprintf(header + NPY_TEXT_AT, length,
                        "{'descr': '%.24s', 'fortran_order': False, 'shape': (%.*s%s)}", type,
                        (int)strlen(shape) - 2, shape + 1, dims->rank > 0 ? "," : "");
    memset(header + NPY_TEXT_AT + used, ' ', (size_t)(length - used));
    header[NPY_HEADER_BYTES - 1] = '\n';
}

mt_status mt_npz_end_array(mt_npz_writer *w, const char *type, mt_dims dims, mt_error *err)
{
    mt_npz_member *m = &w->members[w->count - 1];
    char npy[NPY_HEADER_BYTES];
    format_npy_header(npy, type, &dims);
    m->crc = mt_crc32_join(libdeflate_crc32(0, npy, sizeof npy), m->crc, m->bytes);
    m->bytes += sizeof npy;
    record r = header_of(m, false);
    put_bytes(&r, npy, sizeof npy);
    return mt_file_write_at(w->file.fd, w->file.path, r.bytes, r.size, (int64_t)m->offset, err);
}

static mt_status write_directory(mt_npz_writer *w, mt_error *err)
{
    uint64_t start = w->size;
    uint64_t count = (uint64_t)w->count;
    for (int i = 0; i < w->count; i++) {
        record entry = header_of(&w->members[i], true);
        MT_TRY(append(w, entry.bytes, entry.size, err));
    }
    record r = {0};
    put(&r, 4, 0x06064b50); /* the ZIP64 end record */
    put(&r, 8, 44);
    put(&r, 2, ZIP64_VERSION);
    put(&r, 2, ZIP64_VERSION);
    put_bytes(&r, (const uint64_t[]){0, count, count, w->size - start, start}, 5 * sizeof(uint64_t));
    put(&r, 8, 0x07064b50); /* its locator, on disk 0 */
    put(&r, 8, w->size);
    put(&r, 4, 1);
    put(&r, 8, 0x06054b50); /* the end record, on disk 0 */
    put(&r, 2, count);
    put(&r, 2, count);
    put(&r, 4, w->size - start);
    put(&r, 6, start < see_zip64 ? start : see_zip64); /* and no comment */
    return append(w, r.bytes, r.size, err);
}

mt_status mt_npz_finish(mt_npz_writer *w, mt_status written, mt_error *err)
{
    return mt_new_file_finish(&w->file, written == MT_OK ? write_directory(w, err) : written, err);
}
