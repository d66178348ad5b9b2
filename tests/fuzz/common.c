#include "fuzz/common.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *fuzz_as_file(const void *bytes, size_t size)
{
    static int fd = -1;
    static char path[64];
    mt_error err;
    fd = fd < 0 ? memfd_create("fuzz", 0) : fd;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    fuzz_require(ftruncate(fd, (off_t)size) == 0 &&
                 mt_file_write_at(fd, path, bytes, size, 0, &err) == MT_OK);
    return path;
}

void *fuzz_copy_of(const void *bytes, size_t size)
{
    void *copy = malloc(size ? size : 1);
    fuzz_require(copy);
    return size ? memcpy(copy, bytes, size) : copy;
}
