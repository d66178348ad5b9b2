/* file.h - read and write files through descriptors, replace files atomically, and build paths.
 *
 * Nothing here allocates, so all of it may run between training steps. A function that takes both a
 * descriptor and a path uses the path only in messages. */
#ifndef MT_FORMAT_FILE_H
#define MT_FORMAT_FILE_H

#include "base/error.h"

#define MT_PARTIAL_SUFFIX ".partial"

enum { MT_PATH_MAX = 4096 };

typedef struct mt_bytes {
    const void *data;
    size_t size;
} mt_bytes;

/* Opens a regular file for reading, and gives its size. The caller closes *fd. Fails with MT_BAD_INPUT if the
 * file is missing, unreadable, a folder or a pipe. */
mt_status mt_file_open(const char *path, int *fd, int64_t *size, mt_error *err);
/* Reads exactly `size` bytes at `offset`. A file that ends sooner is reported as truncated. */
mt_status mt_file_read_at(int fd, const char *path, void *out, size_t size, int64_t offset, mt_error *err);
/* Writes all `size` bytes at the descriptor's current position. */
mt_status mt_file_write_all(int fd, const char *path, const void *data, size_t size, mt_error *err);
/* Writes all `size` bytes at `offset`, and leaves the descriptor's position as it is. */
mt_status mt_file_write_at(int fd, const char *path, const void *data, size_t size, int64_t offset,
                           mt_error *err);
/* Fails with MT_IO_ERROR and "PATH: cannot ACTION: ...". `cause` is an errno value; the message gives the
 * remedy for a full disk or a lack of permission. */
mt_status mt_fail_to_write(const char *path, const char *action, int cause, mt_error *err);

/* A file that appears whole or not at all: it is written to NAME.partial, synced, and then renamed. Only one
 * writer may use a name at a time. Symbolic links are followed, and a replaced file keeps its permissions. An
 * existing name that is not a regular file, such as /dev/stdout, is written directly. */
typedef struct mt_new_file {
    int fd;                      /* write the contents here */
    int folder;                  /* the open folder that holds it, or AT_FDCWD to go by `path` */
    char path[MT_PATH_MAX];      /* the final name, after following links */
    char temporary[MT_PATH_MAX]; /* NAME.partial; empty if the file is written directly */
} mt_new_file;

/* Starts a new file. If this or either variant below succeeds, mt_new_file_finish must follow. */
mt_status mt_new_file_open(mt_new_file *file, const char *path, mt_error *err);
/* Starts a new file for a writer that seeks. Refuses a pipe or a device. */
mt_status mt_new_file_open_seekable(mt_new_file *file, const char *path, mt_error *err);
/* Starts a new file under a name that the program chose, such as a checkpoint's, in the open folder `folder`.
 * The folder in `path` serves only for messages. A symbolic link of that name is replaced, and its target is
 * left alone. */
mt_status mt_new_file_open_own(mt_new_file *file, int folder, const char *path, mt_error *err);
/* Gives the name that mt_new_file_open would write or replace: `path`, after following links. */
mt_status mt_new_file_target(char target[MT_PATH_MAX], const char *path, mt_error *err);
/* Fails as mt_new_file_open would for a folder, or in a folder that is missing or read-only. Writes nothing.
 */
mt_status mt_new_file_check(const char *path, mt_error *err);
/* Closes the file. If `written`, the status of the writes, is MT_OK, gives the file its final name. Otherwise
 * removes it and returns `written`. */
mt_status mt_new_file_finish(mt_new_file *file, mt_status written, mt_error *err);
/* Writes `count` parts, one after another, as an mt_new_file. */
mt_status mt_file_replace(const char *path, const mt_bytes *parts, int count, mt_error *err);

bool mt_file_exists(const char *path);
/* Returns whether two paths lead to the same file or folder. False if either is NULL or does not exist. */
bool mt_is_same_file(const char *path, const char *other);
/* Creates a folder and any missing folders above it, like `mkdir -p`. */
mt_status mt_make_folders(const char *path, mt_error *err);
/* Writes FOLDER/NAME to `out`, or only NAME if that is absolute or `folder` is empty. `out` may be one of the
 * inputs. Fails if the path does not fit. */
mt_status mt_path_join(char out[MT_PATH_MAX], const char *folder, const char *name, mt_error *err);
/* Returns the part of `path` after its last slash, or all of it if it has none. */
const char *mt_path_name(const char *path);
/* Writes the folder that holds `path` to `out`, as dirname does: "." for a bare name. */
mt_status mt_path_folder(char out[MT_PATH_MAX], const char *path, mt_error *err);

#endif
