/* file.h - files through descriptors. Nothing here allocates, so it may run between steps. */
#ifndef MT_FORMAT_FILE_H
#define MT_FORMAT_FILE_H

#include "base/error.h"

#define MT_PARTIAL_SUFFIX ".partial"

enum { MT_PATH_MAX = 4096 };

typedef struct mt_bytes {
    const void *data;
    size_t size;
} mt_bytes;

/* Open a regular file for reading. MT_BAD_INPUT if it is missing, a folder, a pipe or unreadable. */
mt_status mt_file_open(const char *path, int *fd, int64_t *size, mt_error *err);
mt_status mt_file_read_at(int fd, const char *path, void *out, size_t size, int64_t offset, mt_error *err);
mt_status mt_file_write_all(int fd, const char *path, const void *data, size_t size, mt_error *err);
mt_status mt_file_write_at(int fd, const char *path, const void *data, size_t size, int64_t offset,
                           mt_error *err);
/* "PATH: cannot ACTION: ...", with the way out for that errno. */
mt_status mt_fail_to_write(const char *path, const char *action, int cause, mt_error *err);

/* A file that appears whole or not at all: written to NAME.partial, synced, then renamed. One writer
 * per name at a time. Links are followed, and a replaced file keeps its permissions.
 * A name that exists and is no regular file, such as /dev/stdout, is written directly. */
typedef struct mt_new_file {
    int fd;
    char path[MT_PATH_MAX];
    char temporary[MT_PATH_MAX]; /* empty if written directly */
} mt_new_file;

mt_status mt_new_file_open(mt_new_file *file, const char *path, mt_error *err);
/* For a writer that jumps about, and so cannot serve a pipe or a device. */
mt_status mt_new_file_open_seekable(mt_new_file *file, const char *path, mt_error *err);
/* For a name that is ours alone: a link there is replaced, and what it leads to is left alone. */
mt_status mt_new_file_open_own(mt_new_file *file, const char *path, mt_error *err);
/* Publish the file if `written` is MT_OK; else remove it and return `written`. */
mt_status mt_new_file_finish(mt_new_file *file, mt_status written, mt_error *err);
mt_status mt_file_replace(const char *path, const mt_bytes *parts, int count, mt_error *err);

bool mt_file_exists(const char *path);
/* False if either is NULL or missing. */
bool mt_is_same_file(const char *path, const char *other);
/* Like `mkdir -p`. */
mt_status mt_make_folders(const char *path, mt_error *err);
/* out = folder/name, or just `name` if that is absolute. */
mt_status mt_path_join(char out[MT_PATH_MAX], const char *folder, const char *name, mt_error *err);
/* What follows its last slash. */
const char *mt_path_name(const char *path);
/* The folder that holds `path`; "." if it names none. */
mt_status mt_path_folder(char out[MT_PATH_MAX], const char *path, mt_error *err);

#endif
