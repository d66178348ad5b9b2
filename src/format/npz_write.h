/* npz_write.h - write a NumPy .npz file, one array after another, without knowing their lengths. */
#ifndef MT_FORMAT_NPZ_WRITE_H
#define MT_FORMAT_NPZ_WRITE_H

#include "format/array.h"
#include "format/file.h"

enum { MT_NPZ_MOST_ARRAYS = 32 };

typedef struct mt_npz_member {
    char name[64];
    uint64_t offset, bytes;
    uint32_t crc;
} mt_npz_member;

typedef struct mt_npz_writer {
    mt_new_file file;
    uint64_t size;
    int count;
    mt_npz_member members[MT_NPZ_MOST_ARRAYS];
} mt_npz_writer;

/* If this succeeds, mt_npz_finish must follow. */
mt_status mt_npz_start(mt_npz_writer *writer, const char *path, mt_error *err);
/* An array is begun, given its values in any number of pieces, and ended. `type` is NumPy's: "<f4". */
mt_status mt_npz_begin_array(mt_npz_writer *writer, const char *name, mt_error *err);
mt_status mt_npz_add_values(mt_npz_writer *writer, const void *values, size_t bytes, mt_error *err);
mt_status mt_npz_end_array(mt_npz_writer *writer, const char *type, mt_dims dims, mt_error *err);
/* If `written` is MT_OK, publishes the file; else removes it and returns `written`. */
mt_status mt_npz_finish(mt_npz_writer *writer, mt_status written, mt_error *err);

#endif
