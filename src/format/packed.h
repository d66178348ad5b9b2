/* packed.h - a packed set: a data set in one file of named records, which is read through a memory map.
 *
 *   header | records | an index entry per sample | names
 *
 * A record holds one sample, in a form that the model defines; the header only names that form. docs/data.md
 * gives the layout, which every later release must still read. */
#ifndef MT_FORMAT_PACKED_H
#define MT_FORMAT_PACKED_H

#include "base/memory.h"
#include "format/file.h"

#define MT_PACKED_MAGIC "\x89MTPACK\n"

enum { MT_PACKED_VERSION = 1, MT_RECORD_ALIGNMENT = 8, MT_RECORD_KIND_BYTES = 32 };

/* The header and the index entry are stored on disk exactly as these structs. Checksums are CRC-32, as in
 * ZIP. */
typedef struct mt_packed_header {
    char magic[8];
    uint32_t version, record_version;         /* of this file format, and of the model's records */
    char record_kind[MT_RECORD_KIND_BYTES];   /* the model's name for its records, ending with a NUL */
    uint64_t count, index_offset, file_bytes; /* records; where the entries start; the file's size */
    uint32_t index_checksum;                  /* of the entries and the names */
    uint32_t checksum;                        /* of the fields above */
} mt_packed_header;

typedef struct mt_packed_entry {
    /* The record's start in the file, a multiple of MT_RECORD_ALIGNMENT, and its size. */
    uint64_t offset, bytes;
    uint64_t name_offset;    /* where the record's name starts, counted from the first name */
    uint32_t checksum, zero; /* the record's CRC-32, and padding */
} mt_packed_entry;

_Static_assert(sizeof(mt_packed_header) == 80 && sizeof(mt_packed_entry) == 32, "no padding");

/* An open packed set. */
typedef struct mt_packed {
    mt_heap heap;
    const char *path;
    mt_packed_header header;
    const mt_packed_entry *entries; /* [header.count], copied from the file and checked */
    const char *names;              /* the records' names, each ending with a NUL */
    const char *map;                /* the file up to its index, mapped read-only */
} mt_packed;

/* Returns whether the file starts like a packed set. False if it cannot be read. */
bool mt_is_packed(const char *path);
/* Opens the file and checks its header and index, but reads no record. Messages start with the path. */
mt_status mt_packed_open(mt_packed **out, const char *path, mt_error *err);
/* As mt_packed_open, but the file stays open until `heap` is freed, and is not closed by itself. */
mt_status mt_packed_open_in(mt_heap *heap, const mt_packed **out, const char *path, mt_error *err);
/* `packed` may be NULL. */
void mt_packed_close(mt_packed *packed);
/* Returns the name of record `index`, which is valid until the file is closed. */
const char *mt_packed_name(const mt_packed *packed, int64_t index);
/* Checks the CRC of record `index` and points *record at it, until the file is closed. Thread-safe, and does
 * not allocate. A message starts with a verb, as in "is corrupt ...", so the caller must put the record's
 * name before it. */
mt_status mt_packed_read(const mt_packed *packed, int64_t index, mt_bytes *record, mt_error *err);

/* To write a packed set, call mt_packed_start, then mt_packed_add or mt_packed_repeat for each of its `count`
 * samples, and then mt_packed_finish. */
typedef struct mt_packed_writer {
    mt_new_file file;
    mt_packed_header header;
    mt_packed_entry *entries;
    int64_t added; /* samples so far */
    char *pending; /* a buffer that gathers small writes */
    size_t pending_bytes;
} mt_packed_writer;

/* Starts the file, which must not be a pipe or a device. The writer's buffers are allocated in `heap`. If
 * this succeeds, mt_packed_finish must follow. */
mt_status mt_packed_start(mt_packed_writer *writer, const char *path, const char *record_kind,
                          uint32_t record_version, int64_t count, mt_heap *heap, mt_error *err);
mt_status mt_packed_add(mt_packed_writer *writer, mt_bytes record, mt_error *err);
/* Adds an index entry for the record that sample `earlier` has, without storing that again. */
void mt_packed_repeat(mt_packed_writer *writer, int64_t earlier);
/* Returns the name of record `index`, which must stay valid until the next call. Each name is asked for
 * twice. */
typedef const char *mt_record_namer(void *owner, int64_t index);
/* If `written`, the status of the writes, is MT_OK, adds the index and gives the file its final name.
 * Otherwise removes the file and returns `written`. `owner` is passed to `name_of`. */
mt_status mt_packed_finish(mt_packed_writer *writer, mt_status written, mt_record_namer *name_of, void *owner,
                           mt_error *err);

#endif
