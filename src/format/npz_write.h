/* npz_write.h - write an uncompressed NumPy .npz file, one array after another.
 *
 * An array's values are streamed, and its shape is given only at its end. The order of calls is mt_npz_start;
 * for each array mt_npz_begin_array, any number of mt_npz_add_values and mt_npz_end_array; and
 * mt_npz_finish. */
#ifndef MT_FORMAT_NPZ_WRITE_H
#define MT_FORMAT_NPZ_WRITE_H

#include "format/array.h"
#include "format/file.h"

/* Bytes that tell this writer's files from NumPy's: the length of an array's header, and the header's start.
 */
#define MT_NPZ_WRITER_MARK "\x36\x01{'descr'"

enum { MT_NPZ_MOST_ARRAYS = 32 };

/* What the ZIP directory needs to know about an array. */
typedef struct mt_npz_member {
    char name[64];
    uint64_t offset, bytes; /* where its ZIP header starts, and the size of its contents so far */
    uint32_t crc;
} mt_npz_member;

typedef struct mt_npz_writer {
    mt_new_file file;
    uint64_t size; /* bytes of the file so far */
    int count;     /* arrays that have been begun */
    mt_npz_member members[MT_NPZ_MOST_ARRAYS];
} mt_npz_writer;

/* Starts the file, which must not be a pipe or a device. If this succeeds, mt_npz_finish must follow. */
mt_status mt_npz_start(mt_npz_writer *writer, const char *path, mt_error *err);
/* Begins the array `name`, given without ".npy". A file holds at most MT_NPZ_MOST_ARRAYS. */
mt_status mt_npz_begin_array(mt_npz_writer *writer, const char *name, mt_error *err);
/* Appends values to the current array, in row-major order. */
mt_status mt_npz_add_values(mt_npz_writer *writer, const void *values, size_t bytes, mt_error *err);
/* Ends the current array. `type` is a NumPy dtype string such as "<f4". With `dims`, it must account for
 * exactly the bytes that were added. */
mt_status mt_npz_end_array(mt_npz_writer *writer, const char *type, mt_dims dims, mt_error *err);
/* If `written`, the status of the writes, is MT_OK, adds the ZIP directory and gives the file its final name.
 * Otherwise removes the file and returns `written`. */
mt_status mt_npz_finish(mt_npz_writer *writer, mt_status written, mt_error *err);

#endif
