/* file_calls.c - the linker sends the calls here. tests/predict/local.mk has the same list. */
#include "support/file_calls.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_int_fast64_t calls;

int64_t mt_file_calls_so_far(void)
{
    return atomic_load(&calls);
}

#define COUNT(type, name, arguments, ...)          \
    __typeof__(name) __real_##name, __wrap_##name; \
    type __wrap_##name(__VA_ARGS__)                \
    {                                              \
        atomic_fetch_add(&calls, 1);               \
        return __real_##name arguments;            \
    }

COUNT(ssize_t, read, (fd, to, size), int fd, void *to, size_t size)
COUNT(ssize_t, pread, (fd, to, size, at), int fd, void *to, size_t size, off_t at)
COUNT(ssize_t, write, (fd, from, size), int fd, const void *from, size_t size)
COUNT(ssize_t, pwrite, (fd, from, size, at), int fd, const void *from, size_t size, off_t at)
COUNT(int, stat, (path, info), const char *path, struct stat *info)
COUNT(int, lstat, (path, info), const char *path, struct stat *info)
COUNT(int, fstat, (fd, info), int fd, struct stat *info)
COUNT(int, fstatat, (fd, path, info, flags), int fd, const char *path, struct stat *info, int flags)
COUNT(int, access, (path, mode), const char *path, int mode)
COUNT(int, faccessat, (fd, path, mode, flags), int fd, const char *path, int mode, int flags)
COUNT(char *, getcwd, (to, size), char *to, size_t size)
COUNT(FILE *, fopen, (path, mode), const char *path, const char *mode)
COUNT(DIR *, opendir, (path), const char *path)

__typeof__(open) __real_open, __wrap_open;
__typeof__(openat) __real_openat, __wrap_openat;

int __wrap_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    atomic_fetch_add(&calls, 1);
    return __real_open(path, flags, mode);
}

int __wrap_openat(int fd, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    atomic_fetch_add(&calls, 1);
    return __real_openat(fd, path, flags, mode);
}
