/* packed.h - a packed set: one file of named records, read through a memory map.
 *
 *   header | records | an index entry per record | names
 *
 * What a record holds is up to the model; the header only says which kind they all are.
 * docs/data.md gives the layout, which every later release must still read. */
#ifndef MT_FORMAT_PACKED_H
#define MT_FORMAT_PACKED_H

#include "base/memory.h"
#include "format/file.h"

#define MT_PACKED_MAGIC "\x89MTPACK\n"

enum { MT_PACKED_VERSION = 1, MT_RECORD_ALIGNMENT = 8, MT_RECORD_KIND_BYTES = 32 };

/* These two are the bytes on disk. Checksums are CRC-32, as in ZIP. */
typedef struct mt_packed_header {
    char magic[8];
    uint32_t version, record_version;
    char record_kind[MT_RECORD_KIND_BYTES];
    uint64_t count, index_offset, file_bytes;
    uint32_t index_checksum; /* of the entries and the names */
    uint32_t checksum;       /* of the fields above */
} mt_packed_header;

typedef struct mt_packed_entry {
    uint64_t offset, bytes;
    uint64_t name_offset; /* from the first name */
    uint32_t checksum, zero;
} mt_packed_entry;

_Static_assert(sizeof(mt_packed_header) == 80 && sizeof(mt_packed_entry) == 32, "no padding");

typedef struct mt_packed {
    mt_heap heap;
    const char *path;
    mt_packed_header header;
    const mt_packed_entry *entries;
    const char *names;
    char *map; /* the file up to its index */
} mt_packed;

/* Going by its first bytes. False for anything that cannot be read. */
bool mt_is_packed(const char *path);
/* Checks the header and the index, and touches no record. Messages start with the path. */
mt_status mt_packed_open(mt_packed **out, const char *path, mt_error *err);
void mt_packed_close(mt_packed *packed);
const char *mt_packed_name(const mt_packed *packed, int64_t index);
/* Checks the record, which lasts until the file is closed. For any thread; does not allocate.
 * A message has no subject, as in "is corrupt ...". */
mt_status mt_packed_read(const mt_packed *packed, int64_t index, mt_bytes *record, mt_error *err);

/* Writing: start, add `count` records, finish. */
typedef struct mt_packed_writer {
    mt_new_file file;
    mt_packed_header header;
    mt_packed_entry *entries;
    int64_t added;
    char *pending; /* small writes are gathered */
    size_t pending_bytes;
} mt_packed_writer;

/* If this succeeds, mt_packed_finish must follow. */
mt_status mt_packed_start(mt_packed_writer *writer, const char *path, const char *record_kind,
                          uint32_t record_version, int64_t count, mt_heap *heap, mt_error *err);
mt_status mt_packed_add(mt_packed_writer *writer, mt_bytes record, mt_error *err);
/* Gives name `index`, which must last until the next call. It is asked for each name twice. */
typedef const char *mt_record_namer(void *owner, int64_t index);
/* If `written` is MT_OK, adds the index and publishes the file; else removes it and returns `written`. */
mt_status mt_packed_finish(mt_packed_writer *writer, mt_status written, mt_record_namer *name_of, void *owner,
                           mt_error *err);

#endif
