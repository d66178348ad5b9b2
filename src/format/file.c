/* file.c - complete reads and writes on descriptors, atomic replacement of files, and paths.
 *
 * A new file has one fixed temporary name, so a writer that is killed leaves at most one stray file, which
 * the next write replaces. */
#include "format/file.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

mt_status mt_fail_to_write(const char *path, const char *action, int cause, mt_error *err)
{
    const char *remedy = "";
    if (cause == ENOSPC || cause == EDQUOT)
        remedy = "; free some space, or write to another disk";
    else if (cause == EFBIG)
        remedy = "; raise `ulimit -f`, or write to another disk";
    else if (cause == EACCES || cause == EROFS)
        remedy = "; choose a folder that this user can write to";
    return mt_fail(err, MT_IO_ERROR, "%s: cannot %s: %s%s", path, action, strerror(cause), remedy);
}

static mt_status format_path(char out[MT_PATH_MAX], const char *first, const char *between, const char *last,
                             mt_error *err)
{
    char path[MT_PATH_MAX]; /* `out` may be one of the parts */
    int length = snprintf(path, sizeof path, "%s%s%s", first, between, last);
    if (length < 0 || length >= MT_PATH_MAX)
        return mt_fail(err, MT_BAD_INPUT, "%.200s...: the path has %d bytes, and the limit is %d", path,
                       length, MT_PATH_MAX - 1);
    memcpy(out, path, (size_t)length + 1);
    return MT_OK;
}

mt_status mt_path_join(char out[MT_PATH_MAX], const char *folder, const char *name, mt_error *err)
{
    if (name[0] == '/' || folder[0] == '\0')
        return format_path(out, name, "", "", err);
    return format_path(out, folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name, err);
}

mt_status mt_path_folder(char out[MT_PATH_MAX], const char *path, mt_error *err)
{
    MT_TRY(format_path(out, path, "", "", err));
    return format_path(out, dirname(out), "", "", err);
}

static mt_status make_folder(const char *path, mt_error *err)
{
    if (mkdir(path, 0777) == 0)
        return MT_OK;
    /* A read-only file system may give EROFS, not EEXIST, for a folder that is there. */
    int cause = errno;
    struct stat info;
    if (stat(path, &info) != 0)
        return mt_fail_to_write(path, "create the folder", cause, err);
    if (!S_ISDIR(info.st_mode))
        return mt_fail(err, MT_BAD_INPUT, "%s: is a file, but a folder is needed; choose another name", path);
    return MT_OK;
}

mt_status mt_make_folders(const char *path, mt_error *err)
{
    if (path[0] == '\0')
        return mt_fail(err, MT_BAD_INPUT, "the folder's name is empty; use . for the working folder");
    char prefix[MT_PATH_MAX];
    MT_TRY(format_path(prefix, path, "", "", err));
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        MT_TRY(make_folder(prefix, err));
        *slash = '/';
    }
    return make_folder(prefix, err);
}

static mt_status regular_file_size(int fd, const char *path, int64_t *size, mt_error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return mt_fail(err, MT_BAD_INPUT, "%s: cannot read: %s", path, strerror(errno));
    if (S_ISDIR(info.st_mode))
        return mt_fail(err, MT_BAD_INPUT, "%s: is a folder, but a file is needed", path);
    if (!S_ISREG(info.st_mode))
        return mt_fail(err, MT_BAD_INPUT, "%s: is a pipe or a device; save its contents to a file first",
                       path);
    *size = info.st_size;
    return MT_OK;
}

mt_status mt_file_open(const char *path, int *fd, int64_t *size, mt_error *err)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. Regular files ignore the flag. */
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*fd < 0 && (errno == EMFILE || errno == ENFILE))
        return mt_fail(err, MT_IO_ERROR, "%s: cannot open: %s; raise `ulimit -n`", path, strerror(errno));
    if (*fd < 0)
        return mt_fail(err, MT_BAD_INPUT, "%.1800s: cannot open: %s", path, strerror(errno));
    mt_status status = regular_file_size(*fd, path, size, err);
    if (status != MT_OK) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

mt_status mt_file_read_at(int fd, const char *path, void *out, size_t size, int64_t offset, mt_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)out + done, size - done, offset + (int64_t)done);
        if (got == 0)
            return mt_fail(err, MT_BAD_INPUT,
                           "%s: is truncated: %zu bytes are needed at byte %" PRId64 ", and %zu are there",
                           path, size, offset, done);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return mt_fail(err, MT_BAD_INPUT, "%s: cannot read: %s", path, strerror(errno));
    }
    return MT_OK;
}

/* A negative offset means the descriptor's current position, which also works for a pipe. */
static mt_status write_whole(int fd, const char *path, const char *data, size_t size, int64_t offset,
                             mt_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = offset < 0 ? write(fd, data + done, size - done)
                                 : pwrite(fd, data + done, size - done, offset + (int64_t)done);
        if (put > 0)
            done += (size_t)put;
        else if (put == 0 || errno != EINTR)
            return mt_fail_to_write(path, "write", put == 0 ? ENOSPC : errno, err);
    }
    return MT_OK;
}

mt_status mt_file_write_all(int fd, const char *path, const void *data, size_t size, mt_error *err)
{
    return write_whole(fd, path, data, size, -1, err);
}

mt_status mt_file_write_at(int fd, const char *path, const void *data, size_t size, int64_t offset,
                           mt_error *err)
{
    return write_whole(fd, path, data, size, offset, err);
}

bool mt_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool mt_is_same_file(const char *path, const char *other)
{
    struct stat a;
    struct stat b;
    return path && other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Replaces a symbolic link in `path` with its target, since the rename would otherwise destroy the link.
 * Links in /proc, where /dev/stdout leads, stand for open descriptors and are not followed. */
static mt_status follow_links(char path[MT_PATH_MAX], mt_error *err)
{
    for (int hops = 0; hops < MAX_LINKS; hops++) {
        char target[MT_PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            return MT_OK;
        target[length] = '\0';
        char folder[MT_PATH_MAX];
        MT_TRY(mt_path_folder(folder, path, err));
        struct statfs system;
        if (statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            return MT_OK;
        MT_TRY(mt_path_join(path, folder, target, err));
    }
    return mt_fail_to_write(path, "create", ELOOP, err);
}

mt_status mt_new_file_target(char target[MT_PATH_MAX], const char *path, mt_error *err)
{
    struct stat old;
    if (path[0] == '\0')
        return mt_fail(err, MT_BAD_INPUT, "the name of the file to write is empty");
    MT_TRY(format_path(target, path, "", "", err));
    MT_TRY(follow_links(target, err));
    if (lstat(target, &old) == 0 && S_ISDIR(old.st_mode))
        return mt_fail(err, MT_BAD_INPUT, "%s: is a folder; give the name of a file to write", path);
    return MT_OK;
}

static bool is_written_directly(const char *target)
{
    struct stat old;
    return lstat(target, &old) == 0 && !S_ISREG(old.st_mode);
}

mt_status mt_new_file_check(const char *path, mt_error *err)
{
    char place[MT_PATH_MAX];
    MT_TRY(mt_new_file_target(place, path, err));
    if (!is_written_directly(place))
        MT_TRY(mt_path_folder(place, place, err));
    return faccessat(AT_FDCWD, place, W_OK, AT_EACCESS) == 0 ? MT_OK
                                                             : mt_fail_to_write(path, "create", errno, err);
}

/* One of a new file's two paths, as the calls that are relative to its folder take it. */
static const char *relative(const mt_new_file *file, const char *path)
{
    return file->folder == AT_FDCWD ? path : mt_path_name(path);
}

static mt_status open_temporary(mt_new_file *file, const char *path, mt_error *err)
{
    struct stat old;
    MT_TRY(format_path(file->temporary, file->path, "", MT_PARTIAL_SUFFIX, err));
    const char *temporary = relative(file, file->temporary);
    unlinkat(file->folder, temporary, 0);
    mt_fill_standard_descriptors();
    file->fd = openat(file->folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->fd < 0)
        return mt_fail_to_write(path, "create", errno, err);
    if (fstatat(file->folder, relative(file, file->path), &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(old.st_mode))
        fchmod(file->fd, old.st_mode & 0777); /* fails only where permissions do not exist */
    return MT_OK;
}

mt_status mt_new_file_open_own(mt_new_file *file, int folder, const char *path, mt_error *err)
{
    file->folder = folder;
    MT_TRY(format_path(file->path, path, "", "", err));
    return open_temporary(file, path, err);
}

mt_status mt_new_file_open(mt_new_file *file, const char *path, mt_error *err)
{
    file->fd = -1;
    file->folder = AT_FDCWD;
    file->temporary[0] = '\0';
    MT_TRY(mt_new_file_target(file->path, path, err));
    if (!is_written_directly(file->path))
        return open_temporary(file, path, err);
    file->fd = open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return file->fd < 0 ? mt_fail_to_write(path, "open", errno, err) : MT_OK;
}

mt_status mt_new_file_open_seekable(mt_new_file *file, const char *path, mt_error *err)
{
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode) && !S_ISDIR(old.st_mode))
        return mt_fail(err, MT_BAD_INPUT, "%s: is a pipe or a device; give the name of a file to write",
                       path);
    return mt_new_file_open(file, path, err);
}

/* Syncs the folder so that a rename survives a power cut. The file is in place either way, so a failure is
 * ignored. */
static void sync_folder_of(const mt_new_file *file)
{
    char folder[MT_PATH_MAX];
    mt_error ignored;
    if (mt_path_folder(folder, relative(file, file->path), &ignored) != MT_OK)
        return;
    int fd = openat(file->folder, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

mt_status mt_new_file_finish(mt_new_file *file, mt_status written, mt_error *err)
{
    bool direct = file->temporary[0] == '\0';
    mt_status status = written;
    /* Network file systems report a full disk as late as fsync or close. Some cannot sync at all. */
    if (status == MT_OK && !direct && fsync(file->fd) != 0 && errno != EINVAL && errno != ENOTSUP)
        status = mt_fail_to_write(file->path, "write", errno, err);
    if (close(file->fd) != 0 && errno != EINTR && status == MT_OK)
        status = mt_fail_to_write(file->path, "write", errno, err);
    file->fd = -1;
    if (direct)
        return status;

    const char *temporary = relative(file, file->temporary);
    if (status == MT_OK && renameat(file->folder, temporary, file->folder, relative(file, file->path)) != 0)
        status = mt_fail_to_write(file->path, "replace", errno, err);
    if (status == MT_OK)
        sync_folder_of(file);
    else
        unlinkat(file->folder, temporary, 0);
    return status;
}

mt_status mt_file_replace(const char *path, const mt_bytes *parts, int count, mt_error *err)
{
    mt_new_file file;
    MT_TRY(mt_new_file_open(&file, path, err));
    mt_status status = MT_OK;
    for (int i = 0; i < count && status == MT_OK; i++)
        status = mt_file_write_all(file.fd, path, parts[i].data, parts[i].size, err);
    return mt_new_file_finish(&file, status, err);
}

const char *mt_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
